"""Tell which of a graph's unread attributes belong to its nodes, its edges or the whole."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, dense
from graphward.core.errors import InputError
from graphward.graph.extras import Extras, Layout, layout_of
from graphward.graph.saved import as_array


def _numbers(value: Any) -> Any:
    """A copy of a tensor, an array or a matrix of numbers. None for anything else."""
    try:
        array = as_array(value, "") if hasattr(value, "shape") else None
    except InputError:
        return None
    if array is None or array.dtype.kind not in "biuf":
        return None
    return sparse.csr_array(array, copy=True) if sparse.issparse(array) else array.copy()


def sorted_by_level(
    values: Mapping[str, Any], nodes: int, edges: int
) -> tuple[Extras, dict[str, Array]]:
    """Those of the nodes and the graph, and those of the edges. Lengths decide, then names."""
    of_nodes, of_edges, of_graph = {}, {}, {}
    layouts: dict[str, Layout] = {}
    for name, value in values.items():
        if isinstance(value, int | float | str) and not isinstance(value, np.generic):
            of_graph[name] = value
        elif (array := _numbers(value)) is None:
            continue
        elif array.shape == (nodes, nodes):
            of_graph[name], layouts[name] = array, layout_of(value)
        elif array.shape[:1] == (edges,) and (edges != nodes or "edge" in name):
            of_edges[name] = dense(array)
        elif array.shape[:1] == (nodes,):
            of_nodes[name] = dense(array)
        elif not sparse.issparse(array):
            of_graph[name] = array
    return Extras(of_nodes, of_graph, layouts), of_edges
