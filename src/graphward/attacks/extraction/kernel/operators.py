"""One round of message passing, in the ways that common layers normalise it."""

from typing import Any

import numpy as np
from scipy import sparse

from graphward.core import device
from graphward.core.arrays import scale_rows, with_values
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import SparseMatrix

# These follow the edges as the user gave them: one way only, and with or without their weights.
GIVEN_OPERATORS = (
    "given symmetric",
    "given mean",
    "given sum",
    "weighted symmetric",
    "weighted mean",
    "weighted share",
    "weighted sum",
)


def _incoming(graph: Inputs, *, weighted: bool) -> Any:
    given = graph.given
    source, target = (graph.edge_index if given is None else given.index).astype(np.int32)
    weight = given.weight if weighted and given is not None else None
    values = np.ones(len(source), np.float32) if weight is None else weight.reshape(-1)
    shape = (graph.nodes, graph.nodes)
    return sparse.csr_array((values.astype(np.float32), (target, source)), shape=shape)


def has_directions(graph: Inputs) -> bool:
    """Whether the edges as given are other than each undirected edge once in each direction."""
    return graph.derived(
        "has directions", lambda: bool((_incoming(graph, weighted=False) != graph.adjacency).nnz)
    )


def is_plain(graph: Inputs) -> bool:
    """Whether the edges as given have neither weights nor directions."""
    return graph.given is None or (graph.given.weight is None and not has_directions(graph))


def _build(graph: Inputs, name: str) -> Any:
    if name in ("symmetric", "mean"):
        return graph.normalised if name == "symmetric" else graph.mean_of_neighbours
    if name in ("sum", "walk"):
        looped, counts = graph.normalised, graph.degrees + 1
        shares = np.ones(graph.nodes) if name == "sum" else 1 / counts
        return with_values(looped, np.repeat(shares.astype(np.float32), counts))
    edges, norm = name.split()
    matrix = _incoming(graph, weighted=edges == "weighted")
    if norm == "sum":
        return matrix
    if norm == "symmetric":
        matrix = matrix + sparse.diags_array((matrix.diagonal() == 0).astype(np.float32))
    totals = abs(_incoming(graph, weighted=False) if norm == "mean" else matrix).sum(axis=1)
    totals[totals == 0] = 1
    if norm == "symmetric":
        return scale_rows(matrix, totals**-0.5) @ sparse.diags_array(totals**-0.5)
    return scale_rows(matrix, 1 / totals)


def operator(graph: Inputs, name: str) -> SparseMatrix:
    key = ("operator", name, device.current())
    return graph.derived(key, lambda: SparseMatrix(_build(graph, name)))
