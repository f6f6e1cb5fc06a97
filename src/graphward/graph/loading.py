"""The one way in: whatever names or holds a graph becomes a `Graph`."""

from typing import Any

from graphward.core.errors import unknown
from graphward.graph.catalogue import DEMO, NAMES, canonical_name
from graphward.graph.draft import finish
from graphward.graph.labelled import Graph
from graphward.graph.named.store import read_named
from graphward.graph.options import ReadOptions
from graphward.graph.synthetic import demo_draft


def load_graph(source: Any = None, options: ReadOptions | None = None) -> Graph:
    """Read a data set's name, a folder of tables, an .npz, a .pt or a PyG `Data`."""
    if isinstance(source, Graph):
        return source
    name = DEMO if source is None else canonical_name(str(source))
    if name is None:
        raise unknown("graph", str(source), NAMES)
    return finish(demo_draft() if name == DEMO else read_named(name))
