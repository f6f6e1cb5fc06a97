"""`graphward report`."""

import json
from pathlib import Path
from typing import Any

import typer

from graphward.cli import options as shared
from graphward.cli.options import Argument, Option, required, with_flags
from graphward.cli.running import call

EXAMPLE = "graphward report sweep --out tables"


@with_flags(
    folder=required(Argument(Path, "A folder with records.jsonl.", "DIR")),
    out=shared.OUT,
    overwrite=shared.OVERWRITE,
    price_per_hour=Option(float, "The price of an hour's work."),
    price_per_query=Option(float, "The price of one query."),
)
def command(as_json: bool, **flags: Any) -> None:
    """Write a sweep's leaderboard, tables and figures."""
    page = call("report", flags)
    typer.echo(json.dumps({"page": str(page)}) if as_json else f"Open {page}")
