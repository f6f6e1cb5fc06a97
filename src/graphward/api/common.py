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
        warnings.warn(message, GraphwardWarning, stacklevel=4)


def open_graph(source: Any, options: Mapping[str, Any], accepted: type = GraphOptions) -> Graph:
    """Read GRAPH and pass on its warnings. `options` may hold only the keys of `accepted`."""
    for name in options.keys() - accepted.__annotations__.keys():
        raise unknown("argument", name, accepted.__annotations__)
    reading = {name: options.get(name) for name in GraphOptions.__annotations__}
    graph = load_graph(source, ReadOptions(**reading))
    warn(graph.warnings)
    return graph
