"""`graphward audit`."""

import json
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import printable, running

_RUN_FAILED, _GATE_FAILED = 1, 3


def _free_folder() -> Path:
    """The first of graphward-audit, graphward-audit-2 and so on that holds no results."""
    from graphward.auditing.checkpoint import holds_no_results

    names = ("graphward-audit" + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(folder for folder in map(Path, names) if holds_no_results(folder))


@flags.with_flags(flags.SUBJECT_FLAGS)
def command(
    graph: flags.GraphArgument = "demo",
    model: flags.ModelFlag = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder to write. By default, a new graphward-audit."),
    ] = None,
    effort: Annotated[str, Option(help="quick, standard or thorough.")] = "standard",
    questions: Annotated[
        str | None,
        Option(metavar="LIST", help="Some of theft,leakage,defenses,ownership. By default, all."),
    ] = None,
    max_accuracy_drop: Annotated[
        float, Option(help="The accuracy that a recommended defense may cost, as a fraction.")
    ] = 0.02,
    fail_if: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help="Exit 3 if, say, 'theft.kappa>0.85'. Repeatable."),
    ] = None,
    show_edges: Annotated[
        bool, Option("--show-edges", help="Name some exposed edges in the report and the summary.")
    ] = False,
    workers: Annotated[
        int | None, Option(min=1, help="Runs side by side. By default, one a core.")
    ] = None,
    overwrite: flags.OverwriteFlag = False,
    seed: flags.SeedFlag = None,
    device: flags.DeviceFlag = "cpu",
    as_json: flags.JsonFlag = False,
    **options: Any,
) -> None:
    """Ask whether a model can be stolen or leaks its edges, and what to do about it."""
    with running():
        out = out or _free_folder()
        audit = graphward.audit(
            graph,
            model,
            out=out,
            overwrite=overwrite,
            effort=effort,
            questions=questions,
            max_accuracy_drop=max_accuracy_drop,
            fail_if=fail_if or (),
            show_edges=show_edges,
            workers=workers,
            seed=seed,
            device=device,
            **options,
        )
    summary = audit.summary
    typer.echo(json.dumps(summary) if as_json else printable(f"{audit}\n"))
    typer.echo(printable(f"The full report is {out / 'report.html'}"), err=as_json)
    if failed := summary["failed"]:
        typer.echo(
            printable(
                f"Error: the run “{failed[0]['run']}” failed. {failed[0]['reason']} To repeat only "
                f"what failed, give the same command with --out {out} --overwrite."
            ),
            err=True,
        )
    gates = [gate for gate in summary["gates"] if gate["failed"]]
    for gate in gates:
        typer.echo(printable(f"Gate failed: {gate['condition']}. {gate['reason']}"), err=True)
    if gates or failed:
        raise typer.Exit(_GATE_FAILED if gates else _RUN_FAILED)
