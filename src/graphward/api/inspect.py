"""`graphward.inspect`."""

from collections.abc import Callable
from typing import Any

from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions
from graphward.graph.summary import summarise


def inspect(
    graph: Any = "demo",
    *,
    id_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    preprocess: str | Callable[..., Any] | None = None,
) -> dict[str, Any]:
    """Read a graph, and say what was read, symmetrised, dropped or guessed.

    The result is what `graphward inspect --json` prints. Warnings are under its key `warnings`.
    """
    options = ReadOptions(
        id_column=id_column,
        label_column=label_column,
        split_column=split_column,
        preprocess=preprocess,
    )
    return summarise(load_graph(graph, options))
