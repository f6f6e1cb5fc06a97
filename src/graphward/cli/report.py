"""`graphward report`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder with records.jsonl.")],
    out: flags.OutFlag = None,
    overwrite: flags.OverwriteFlag = False,
    price_per_hour: Annotated[float | None, Option(help="The price of an hour's work.")] = None,
    price_per_query: Annotated[float | None, Option(help="The price of one query.")] = None,
    as_json: flags.JsonFlag = False,
) -> None:
    """Write a sweep's leaderboard, tables and figures."""
    with running():
        page = graphward.report(
            folder,
            out=out,
            overwrite=overwrite,
            price_per_hour=price_per_hour,
            price_per_query=price_per_query,
        )
    typer.echo(json.dumps({"page": str(page)}) if as_json else f"Open {page}")
