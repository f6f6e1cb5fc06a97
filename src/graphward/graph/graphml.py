"""GraphML, as NetworkX, Gephi and igraph write it. Its attributes are read as table columns."""

from io import BytesIO
from pathlib import Path
from typing import Any

import networkx

from graphward.core.errors import InputError
from graphward.graph.draft import Draft
from graphward.graph.limits import reading, unpacked
from graphward.graph.notes import Notes
from graphward.graph.options import ReadOptions
from graphward.graph.tables.folder import join_tables
from graphward.graph.tables.formats import table_of


def _record(ends: dict[str, str], defaults: dict[str, Any], values: dict[str, Any]) -> Any:
    """An attribute that has the name of an id or an end is kept under another."""
    named = {f"{key}_value" if key in ends else key: v for key, v in (defaults | values).items()}
    return ends | named


def read_graphml(path: Path, options: ReadOptions) -> Draft:
    # A damaged file raises whatever the XML parser or NetworkX happens to meet.
    with reading(path, "GraphML", Exception):
        graph = networkx.read_graphml(BytesIO(unpacked(path)), force_multigraph=True)
    notes, pairs = Notes(), list(graph.edges(data=True))
    if not pairs:
        raise InputError(f"{path} lists no edge, so the graph is empty. Add at least one.")
    if not graph.is_directed():
        pairs += [(target, source, values) for source, target, values in pairs if source != target]
        notes.say("The graph is undirected, so your own model receives both directions.")
    defaults = {kind: graph.graph.get(f"{kind}_default", {}) for kind in ("node", "edge")}
    nodes = [_record({"id": n}, defaults["node"], values) for n, values in graph.nodes(data=True)]
    edges = [_record({"source": s, "target": t}, defaults["edge"], v) for s, t, v in pairs]
    tables = table_of(path, nodes, "node"), table_of(path, edges, "edge")
    return join_tables(path.name.partition(".")[0], *tables, None, options, notes)
