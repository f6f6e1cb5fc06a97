"""`graphward list`."""

import json
from itertools import groupby
from typing import Annotated

import typer

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running


def command(
    kind: Annotated[
        str | None, typer.Argument(help="extraction, inversion, guards, ownership or privacy.")
    ] = None,
    as_json: flags.JsonFlag = False,
) -> None:
    """List the attacks and defenses."""
    with running():
        methods = graphward.methods(kind)
    if as_json:
        typer.echo(json.dumps(methods))
        return
    for heading, group in groupby(methods, key=lambda method: method["kind"]):
        typer.echo(heading)
        for method in group:
            typer.echo(f"  {method['name']:<20}{method['summary']}")
