"""`graphward bench`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import printable, running

if TYPE_CHECKING:
    from graphward.sweep.run import Sweep

_MOST_FAILURES_SHOWN = 10


def _counts(sweep: "Sweep", dry_run: bool) -> dict[str, int]:
    counts = {"cells": sweep.cells, "trials": sweep.trials, "reused": sweep.reused}
    if dry_run:
        return counts
    statuses = [record.status for record in sweep.records]
    ended = {status: statuses.count(status) for status in ("ok", "not_applicable")}
    return {**counts, **ended, "failed": len(sweep.failed)}


def _sentence(counts: dict[str, int]) -> str:
    words = {
        "trials": "trials in the search",
        "reused": "already done",
        "ok": "ok",
        "not_applicable": "not applicable",
        "failed": "failed",
    }
    parts = [f"{counts[key]} {text}" for key, text in words.items() if counts.get(key)]
    return ", ".join([f"{counts['cells']} cell{'s' * (counts['cells'] != 1)}", *parts]) + "."


def command(
    spec: Annotated[
        str, Argument(metavar="SPEC", help="A .toml file, or quick, graphip or graphmi.")
    ],
    out: flags.OutFlag = None,
    executor: Annotated[str, Option(help="processes or ray.")] = "processes",
    workers: Annotated[int | None, Option(min=1, help="By default, as many as fit.")] = None,
    threads: Annotated[int, Option(min=1, help="Threads of each worker.")] = 1,
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The head of a Ray cluster.")
    ] = None,
    gpu_share: Annotated[
        float | None, Option(help="With Ray, the share of a GPU that each worker takes.")
    ] = None,
    device: flags.DeviceFlag = "cpu",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the spec and count its cells.")
    ] = False,
    report: Annotated[bool, Option(help="Write the tables and figures at the end.")] = True,
    as_json: flags.JsonFlag = False,
) -> None:
    """Run a spec's cells. The same command goes on where it stopped."""
    with running():
        sweep = graphward.bench(
            spec,
            out=out,
            executor=executor,
            workers=workers,
            threads=threads,
            address=address,
            gpu_share=gpu_share,
            device=device,
            dry_run=dry_run,
            report=report,
        )
    counts = _counts(sweep, dry_run)
    typer.echo(json.dumps(counts) if as_json else _sentence(counts))
    if out is not None and report and not dry_run and not as_json:
        typer.echo(f"Open {out / 'leaderboard.html'}")
    for record in sweep.failed[:_MOST_FAILURES_SHOWN]:
        where = f"{record.method} on {record.dataset}, seed {record.seed}"
        typer.echo(printable(f"Failed: {where}: {record.reason}"), err=True)
    if sweep.failed:
        typer.echo("The same command tries the failed cells again.", err=True)
        raise typer.Exit(1)
