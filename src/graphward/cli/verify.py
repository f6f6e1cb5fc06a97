"""`graphward verify`."""

from pathlib import Path
from typing import Any

import typer

from graphward.cli import options as shared
from graphward.cli.options import Option, flags_of, required, switch, with_flags
from graphward.cli.running import call, show
from graphward.targets.options import SuspectOptions

EXAMPLE = "graphward verify demo --owner owner --suspect owner/model"


@with_flags(
    graph=required(shared.GRAPH),
    owner=required(Option(Path, "The folder that protect wrote.", "DIR")),
    suspect=required(shared.MODEL),
    commitment=Option(str, "Stop unless the key has this commitment.", "HASH"),
    as_arbiter=switch("Do not trust the owner: compare with models trained here."),
    send_real_rows=switch("Let your graph's rows go to the suspect's server."),
    defense=Option(str, "Your own method, if it made the key.", "FILE.py:CLASS"),
    seed=Option(int, "The seed that the owner trained from, if not 0.", min=0),
    device=shared.DEVICE,
    **flags_of(SuspectOptions),
)
def command(as_json: bool, **flags: Any) -> None:
    """Test whether a model is a copy of yours, with a p-value."""
    record = call("verify", flags)
    show(record, as_json)
    if record.status == "ok" and not as_json:
        if hypothesis := record.details.get("null_hypothesis"):
            typer.echo(f"Null hypothesis: {hypothesis}")
        typer.echo(f"Verdict: {record.details['verdict']}.")
