"""`graphward inspect`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import typer

import graphward
from graphward.cli import options as flags
from graphward.cli.running import printable, running

_MOST_LISTED = 20


@flags.with_flags(flags.GRAPH_FLAGS)
def command(
    graph: flags.GraphArgument = "demo", as_json: flags.JsonFlag = False, **options: Any
) -> None:
    """Say what was read, symmetrised, dropped or guessed."""
    with running():
        summary = graphward.inspect(graph, **options)
    typer.echo(json.dumps(summary) if as_json else printable("\n".join(_lines(summary))))
    for warning in summary["warnings"]:
        typer.echo(f"Warning: {printable(warning)}", err=True)


def _first(items: Sequence[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    storage = "sparse" if summary["sparse_features"] else "dense"
    names, homophily = summary["feature_names"], summary["homophily"]
    edges = f"undirected; degree {summary['mean_degree']:.1f} on average"
    edges += f", {summary['max_degree']:,} at most"
    details = {
        "nodes": ", ".join(f"{part} {size:,}" for part, size in summary["split"].items()),
        "edges": edges + ("" if homophily is None else f"; {homophily:.0%} within a class"),
        "features": f"{storage}: {_first(names)}" if names else storage,
        "classes": _first([f"{name} ({size:,})" for name, size in summary["class_sizes"].items()]),
    }
    yield summary["dataset"]
    for count, detail in details.items():
        yield f"  {count:<9}{summary[count]:>10,}  {detail}"
    if summary["notes"]:
        yield ""
    yield from (f"- {note}" for note in summary["notes"])
