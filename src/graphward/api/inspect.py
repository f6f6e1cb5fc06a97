"""`graphward.inspect`."""

from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any, Unpack

from graphward.api.common import reading_of
from graphward.api.config.reading import configurable
from graphward.core.options import declared
from graphward.graph.loading import load_graph
from graphward.graph.options import GraphOptions
from graphward.graph.summary import summarise


@configurable
def inspect(
    graph: Any = "demo", *, config: str | Path | None = None, **options: Unpack[GraphOptions]
) -> dict[str, Any]:
    """Read a graph, and say what was read, symmetrised, dropped or guessed.

    Args:
        graph: A data set's name, a folder of tables, an .npz or .pt file, or a PyG `Data`.
        config: A `graphward.toml` that gives the graph and its options, unless this call does.
        {options}

    Returns:
        What `graphward inspect --json` prints: counts, `notes` and `warnings`.

    Raises:
        InputError: A file, a name or an argument cannot be used.

    Example:
        >>> summary = graphward.inspect("demo")
        >>> sum(summary["class_sizes"].values()) == summary["nodes"]
        True
    """
    return summarise(load_graph(graph, reading_of(options), needs_labels=False))


# Release 0.2 showed each option in the signature, where a program may look for it.
_OPTIONS = declared(GraphOptions)
_SHOWN = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in (*_OPTIONS, "config")]
vars(inspect)["__signature__"] = Signature([signature(inspect).parameters["graph"], *_SHOWN])
inspect.__doc__ = (inspect.__doc__ or "").format(
    options="\n        ".join(f"{name}: {flag.help}" for name, (_, flag) in _OPTIONS.items())
)
