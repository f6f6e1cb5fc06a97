"""`graphward protect`."""

from typing import Annotated, Any

import typer

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running, show


@flags.with_flags(flags.SUBJECT_FLAGS)
def command(
    graph: flags.GraphArgument,
    defense: Annotated[str, typer.Option(help="An ownership method from `list`, round or top1.")],
    out: flags.RequiredOutFlag,
    model: flags.ModelFlag = None,
    overwrite: flags.OverwriteFlag = False,
    seed: flags.SeedFlag = None,
    assignments: flags.SetFlag = None,
    device: flags.DeviceFlag = "cpu",
    as_json: flags.JsonFlag = False,
    **options: Any,
) -> None:
    """Mark a model, and write it apart from its secret key."""
    with running():
        record = graphward.protect(
            graph,
            model,
            defense=defense,
            out=out,
            overwrite=overwrite,
            seed=seed,
            settings=flags.settings(assignments),
            device=device,
            **options,
        )
    show(record, as_json)
    if commitment := record.details.get("commitment"):
        advice = "Publish it now, where it gets a date. Keep key/ secret, and back it up."
        typer.echo(f"Commitment: {commitment}\n{advice}", err=as_json)
