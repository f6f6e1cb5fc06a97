"""`graphward protect`."""

from typing import Any

import typer

from graphward.cli import options as shared
from graphward.cli.options import Option, flags_of, required, with_flags
from graphward.cli.running import call, show
from graphward.targets.options import SubjectOptions

EXAMPLE = "graphward protect demo --defense keyed --out owner"


@with_flags(
    graph=required(shared.GRAPH),
    defense=required(Option(str, "A mark, or clip, round or top1.", methods=("ownership",))),
    out=required(shared.OUT),
    model=shared.MODEL,
    **shared.RUN_FLAGS,
    **flags_of(SubjectOptions),
)
def command(as_json: bool, **flags: Any) -> None:
    """Mark a model, and write it apart from its secret key."""
    record = call("protect", flags)
    show(record, as_json)
    if commitment := record.details.get("commitment"):
        advice = "Publish it now, where it gets a date. Keep key/ secret, and back it up."
        typer.echo(f"Commitment: {commitment}\n{advice}", err=as_json)
