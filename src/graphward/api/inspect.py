"""`graphward.inspect`."""

from typing import Any, Unpack

from graphward.api.common import reading_of
from graphward.graph.loading import load_graph
from graphward.graph.options import GraphOptions
from graphward.graph.summary import summarise


def inspect(graph: Any = "demo", **options: Unpack[GraphOptions]) -> dict[str, Any]:
    """Read a graph, and say what was read, symmetrised, dropped or guessed.

    Args:
        graph: A data set's name, a folder of tables, an .npz or .pt file, or a PyG `Data`.
        **options: How to read the graph, such as `label_column` and `preprocess`. `graphward
            inspect --help` describes each.

    Returns:
        What `graphward inspect --json` prints: counts, `notes` and `warnings`.

    Raises:
        InputError: A file, a name or an argument cannot be used.

    Example:
        >>> summary = graphward.inspect("demo")
        >>> sum(summary["class_sizes"].values()) == summary["nodes"]
        True
    """
    return summarise(load_graph(graph, reading_of(options)))
