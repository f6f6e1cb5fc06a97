"""Adjacency matrices, built from any edges in the way that the graph's own was built."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch_geometric.utils import add_remaining_self_loops

from graphward.core.memory import require
from graphward.core.settings import Settings
from graphward.graph.extras import Layout
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.models.engine.sparse import tensor

Scaling = Literal["none", "symmetric", "rows", "columns"]
_NORMALISED: tuple[Scaling, ...] = ("symmetric", "rows", "columns")


def _assembled(cells: Tensor, values: Tensor, nodes: int, layout: Layout, flip: bool) -> Tensor:
    """Both ways of adding up cells are ones that `WeightedEdges` sees into."""
    if layout == "dense":
        what = f"Your model takes a dense matrix, and running it on {nodes:,} nodes"
        require(3 * 4 * nodes**2, what, "Give it a sparse one, or audit a part of the graph.")
        flat = values.new_zeros(nodes**2).index_add(0, cells[0] * nodes + cells[1], values)
        return flat.view(nodes, nodes).T.contiguous() if flip else flat.view(nodes, nodes)
    cells, shape = cells.flip(0) if flip else cells, (nodes, nodes)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # that its support is in beta
        matrix = torch.sparse_coo_tensor(cells, values, shape, check_invariants=False).coalesce()
        if layout == "coo":
            return matrix
        return matrix.to_sparse_csr() if layout == "csr" else matrix.to_sparse_csc()


def stored_matrix(values: Any, layout: Layout) -> Tensor:
    entries = sparse.coo_array(values)
    cells = tensor(np.stack(entries.coords), np.int64)
    return _assembled(cells, tensor(entries.data, np.float32), values.shape[0], layout, False)


class Matrix(Settings):
    """How to turn a list of edges into the matrix that a model takes."""

    layout: Layout = "csr"
    is_transposed: bool = True  # a row holds a node's incoming edges, as in PyG's `adj_t`
    is_weighted: bool = False
    loop: float | None = None  # the value of the self-loop that each node gets if it has none
    scaling: Scaling = "none"

    @property
    def is_plain(self) -> bool:
        return self.loop is None and self.scaling == "none"

    def __str__(self) -> str:
        parts = [f"a {self.layout} matrix of {'edge weights' if self.is_weighted else 'ones'}"]
        parts += ["with self-loops"] * (self.loop is not None)
        parts += [f"normalised ({self.scaling})"] * (self.scaling != "none")
        return ", ".join(parts)

    def entries(self, edges: Tensor, values: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
        """The sources and targets of the matrix's cells, and their values."""
        if self.loop is not None:
            edges, values = add_remaining_self_loops(edges, values, self.loop, nodes)
        if self.scaling == "none":
            return edges, values
        ends = edges[int(self.is_transposed != (self.scaling == "columns"))]
        sums = values.new_zeros(nodes).index_add(0, ends, values)
        sums = torch.where(sums == 0, torch.inf, sums)
        if self.scaling == "symmetric":
            return edges, values * sums[edges[0]].rsqrt() * sums[edges[1]].rsqrt()
        return edges, values / sums[ends]

    def built(self, edges: Tensor, weight: Tensor | None, x: Tensor) -> Tensor:
        if weight is None or not self.is_weighted:
            weight = x.new_ones(edges.shape[1])
        entries = self.entries(edges, weight.to(x).flatten(), len(x))
        return _assembled(*entries, len(x), self.layout, self.is_transposed)


def _ways(name: str, layout: Layout, diagonal: Any, has_weights: bool) -> Iterator[Matrix]:
    """The usual ways. Weights as they stand come last, since a graph's only matrix always fits."""
    loops: list[Any] = [1.0, 2.0, float(np.median(diagonal))] if diagonal.all() else [None]
    scalings: list[Any] = [
        *product([False], ("none", *_NORMALISED), loops[:2]),
        *product([True] * has_weights, (*_NORMALISED, "none"), loops[::-1]),
    ]
    for flip, (is_weighted, scaling, loop) in product((name == "adj_t", name != "adj_t"), scalings):
        yield Matrix(
            layout=layout, is_transposed=flip, is_weighted=is_weighted, loop=loop, scaling=scaling
        )


def matrices_of(inputs: Inputs) -> dict[str, Matrix]:
    """By name, each of the graph's matrices that one of the usual ways rebuilds from its edges."""
    given, nodes = inputs.given or GivenEdges(inputs.edge_index), inputs.nodes
    if inputs.extras is None or not (given.matrix or inputs.extras.layouts):
        return {}
    edges, ones = torch.tensor(given.index), torch.ones(given.index.shape[1])
    has_weights = given.weight is not None and given.weight.size == len(ones)
    weight = torch.tensor(given.weight).float().flatten() if has_weights else ones

    def as_csr(cells: Tensor, values: Tensor, flip: bool) -> Any:
        cells = cells.flip(0) if flip else cells
        return sparse.csr_array((values.numpy(), tuple(cells.numpy())), shape=(nodes, nodes))

    layouts = dict(inputs.extras.layouts)
    saved = {name: sparse.csr_array(inputs.extras.of_graph[name]) for name in layouts}
    if given.matrix and given.matrix[0] not in saved:
        name, layouts[given.matrix[0]] = given.matrix
        saved[name] = as_csr(edges, weight, name == "adj_t")
    found = {}
    for name, matrix in saved.items():
        for way in _ways(name, layouts[name], matrix.diagonal(), has_weights):
            entries = way.entries(edges, weight if way.is_weighted else ones, nodes)
            error = abs(as_csr(*entries, way.is_transposed) - matrix) - 1e-5 * abs(matrix)
            if (error.data <= 0).all():
                found[name] = way
                break
    return found
