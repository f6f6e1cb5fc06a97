"""`graphward verify`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running, show

_SUSPECT_FLAGS = {name: flag for name, flag in flags.MODEL_FLAGS.items() if name != "expect"}


@flags.with_flags(flags.GRAPH_FLAGS | _SUSPECT_FLAGS)
def command(
    graph: flags.GraphArgument,
    owner: Annotated[Path, Option(metavar="DIR", help="The folder that protect wrote.")],
    suspect: Annotated[
        str, Option(metavar="MODEL", help="A model folder, FILE.py:FACTORY or a URL.")
    ],
    commitment: Annotated[
        str | None, Option(metavar="HASH", help="Stop unless the key has this commitment.")
    ] = None,
    send_real_rows: Annotated[
        bool, Option("--send-real-rows", help="Let your graph's rows go to the suspect's server.")
    ] = False,
    defense: Annotated[
        str | None, Option(metavar="FILE.py:CLASS", help="Your own method, if it made the key.")
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, help="Labels the record. The key fixes the test.")
    ] = None,
    device: flags.DeviceFlag = "cpu",
    as_json: flags.JsonFlag = False,
    **options: Any,
) -> None:
    """Test whether a model is a copy of yours, with a p-value."""
    with running():
        record = graphward.verify(
            graph,
            owner=owner,
            suspect=suspect,
            commitment=commitment,
            send_real_rows=send_real_rows,
            defense=defense,
            seed=seed,
            device=device,
            **options,
        )
    show(record, as_json)
    if record.status == "ok" and not as_json:
        if hypothesis := record.details.get("null_hypothesis"):
            typer.echo(f"Null hypothesis: {hypothesis}")
        typer.echo(f"Verdict: {record.details['verdict']}.")
