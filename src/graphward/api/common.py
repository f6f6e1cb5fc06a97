"""What the command functions share."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from graphward.core.errors import GraphwardWarning, unknown
from graphward.graph.labelled import Graph
from graphward.graph.loading import load_graph
from graphward.graph.options import GraphOptions, ReadOptions


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, GraphwardWarning, stacklevel=5)


def reading_of(options: Mapping[str, Any], accepted: type = GraphOptions) -> ReadOptions:
    """The graph's own among `options`, which may hold only the keys of `accepted`."""
    for name in options.keys() - accepted.__annotations__.keys():
        raise unknown("argument", name, accepted.__annotations__)
    return ReadOptions().changed({name: options.get(name) for name in ReadOptions.model_fields})


def open_graph(source: Any, options: Mapping[str, Any], accepted: type = GraphOptions) -> Graph:
    """Read GRAPH and pass on its warnings."""
    graph = load_graph(source, reading_of(options, accepted))
    warn(graph.warnings)
    return graph
