"""Options that hold for one kind of node, or only for several."""

from dataclasses import replace

from graphward.core.errors import InputError
from graphward.graph.draft import Draft
from graphward.graph.labelled import Graph
from graphward.graph.options import ReadOptions
from graphward.graph.typed.joining import labelled_type, named_relation

_PER_TABLE = {
    "node_tables": ("id_column", "label_column", "split_column", "drop_column", "nodes_file"),
    "edge_tables": ("source_column", "target_column", "edges_file"),
}


def check_typed_options(draft: Draft, options: ReadOptions) -> None:
    """Refuse an option that would be ignored, and name the one to use."""
    if (kinds := draft.kinds) is None:
        for name in ("node_type", "relation"):
            if getattr(options, name) is not None:
                raise InputError(
                    f"--{name.replace('_', '-')} chooses among several kinds of node, and this "
                    "graph has one. Leave it out, or give a HeteroData or edge_tables."
                )
        return
    if options.preprocess is not None:
        raise InputError(
            "--preprocess takes a graph with one kind of node. Apply your transforms to the "
            "HeteroData, and give the result."
        )
    if options.node_type is not None:
        labelled_type([*kinds.names], [*filter(None, [kinds.labelled])], options.node_type)
    for group, names in _PER_TABLE.items() if options.edge_tables else ():
        for name in (*names, "features_file"):
            if getattr(options, name) is not None:
                raise InputError(
                    f"--{name.replace('_', '-')} does not say which type it is for. Put it in "
                    f"that table's entry of {group}."
                )


def with_relation(graph: Graph, text: str | None) -> Graph:
    """With the one private relation that `--relation` names, if it names any."""
    kinds = graph.inputs.kinds
    return (
        graph if text is None or not kinds else replace(graph, relation=named_relation(kinds, text))
    )
