"""The rows that each layer needs in order to answer for some nodes, and no others."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphward.core.arrays import TOO_MANY_TO_COPY, Array, Features
from graphward.graph.inputs import Inputs
from graphward.models.engine.scaling import Scaling, scaled_parts
from graphward.models.engine.sparse import SparseMatrix, array, tensor
from graphward.models.recipe import Recipe

_MANY_ENTRIES = 2**19


class Rows:
    """Constant feature rows, dense or sparse, that are only ever multiplied by weights."""

    def __init__(self, x: Features) -> None:
        self.x = x
        self.matrix = SparseMatrix(x) if sparse.issparse(x) else tensor(x, np.float32)
        self._derived: dict[Any, Rows] = {}

    def times(self, weight: Tensor) -> Tensor:
        """(rows, features) × (features, models, width)."""
        flat = weight.flatten(1)
        matrix = self.matrix
        product = matrix @ flat if isinstance(matrix, Tensor) else matrix.times(flat)
        return product.view(len(product), *weight.shape[1:])

    def first(self, count: int) -> "Rows":
        if count < self.x.shape[0] and count not in self._derived:
            self._derived[count] = Rows(self.x[:count])
        return self._derived.get(count, self)

    def aggregated(self, matrix: SparseMatrix) -> "Rows | None":
        """Dense rows are aggregated once, not every epoch. Sparse ones would fill in."""
        if sparse.issparse(self.x):
            return None
        if matrix not in self._derived:
            self._derived[matrix] = Rows(array(matrix.times(tensor(self.x, np.float32))))
        return self._derived[matrix]


class UnscaledRows(Rows):
    """Many dense rows for a single pass, which is not worth a scaled or an aggregated copy."""

    def __init__(self, x: Array, scaling: Scaling) -> None:
        self.x, self.scaling = x, scaling

    def times(self, weight: Tensor) -> Tensor:
        return torch.cat([Rows(part).times(weight) for part in scaled_parts(self.scaling, self.x)])

    def first(self, count: int) -> Rows:
        return UnscaledRows(self.x[:count], self.scaling)

    def aggregated(self, matrix: SparseMatrix) -> None:
        return None


class GatheredRows(Rows):
    """Some of many dense rows, which are never copied whole if their aggregate is enough."""

    def __init__(self, x: Array, nodes: Array, scaling: Scaling) -> None:
        self.given, self.nodes, self.scaling, self._derived = x, nodes, scaling, {}

    @cached_property
    def _whole(self) -> Rows:
        return Rows(self.scaling(self.given[self.nodes]))

    def times(self, weight: Tensor) -> Tensor:
        return self._whole.times(weight)

    def first(self, count: int) -> Rows:
        if count < len(self.nodes) and count not in self._derived:
            self._derived[count] = Rows(self.scaling(self.given[self.nodes[:count]]))
        return self._derived.get(count, self)

    def aggregated(self, matrix: SparseMatrix) -> Rows:
        if matrix not in self._derived:
            own = matrix.scipy
            entries = own.data, self.nodes.astype(own.indptr.dtype)[own.indices], own.indptr
            reading = SparseMatrix(sparse.csr_array(entries, (own.shape[0], len(self.given))))
            sums = reading.times(tensor(self.given, np.float32))
            parts = own.sum(axis=1), self.scaling.shift, self.scaling.scale
            totals, shift, scale = (tensor(part, np.float32) for part in parts)
            self._derived[matrix] = Rows(array(sums.addr_(totals, shift, alpha=-1).mul_(scale)))
        return self._derived[matrix]


class ShiftedRows(Rows):
    """Rows with a tensor added to some of them, which costs no new product over the others."""

    def __init__(
        self,
        base: Rows,
        at: Tensor,
        added: Tensor | Rows,
        products: dict[int, Tensor] | None = None,
    ) -> None:
        """`products` keeps the base's products between calls, for weights that do not change."""
        self.base, self.at, self.added, self.products = base, at, added, products
        self.count: int | None = None

    def times(self, weight: Tensor) -> Tensor:
        products = {} if self.products is None else self.products
        if id(weight) not in products:
            products[id(weight)] = self.base.times(weight)
        added = self.added
        change = (
            added.times(weight) if isinstance(added, Rows) else torch.tensordot(added, weight, 1)
        )
        return products[id(weight)].index_add(0, self.at, change)[: self.count]

    def first(self, count: int) -> Rows:
        shorter = ShiftedRows(self.base, self.at, self.added, self.products)
        shorter.count = count
        return shorter

    def aggregated(self, matrix: SparseMatrix) -> None:
        return None


@dataclass(frozen=True)
class Block:
    """One layer's edges, from its input rows to its output rows, which are the first of them."""

    outputs: int
    matrix: SparseMatrix | None = None
    values: Tensor | None = None  # differentiable stand-ins for the matrix's entries


@dataclass(frozen=True)
class ForwardPlan:
    rows: Rows
    nodes: Array  # the node behind each of `rows`
    blocks: list[Block]
    answer_rows: Tensor | None  # the output row of each node asked for, unless they are in order

    @cached_property
    def _sorting(self) -> Array:
        return np.argsort(self.nodes, kind="stable")

    def shifted(
        self, nodes: Array, added: Tensor | Rows, products: dict[int, Tensor] | None = None
    ) -> "ForwardPlan":
        """This plan with `added`, already scaled, on top of the features of `nodes`."""
        order = self._sorting
        found = np.searchsorted(self.nodes, nodes, sorter=order).clip(max=len(order) - 1)
        at = order[found]
        needed = np.flatnonzero(self.nodes[at] == nodes)
        if len(needed) < len(nodes):
            added = Rows(added.x[needed]) if isinstance(added, Rows) else added[tensor(needed)]
        rows = ShiftedRows(self.rows, tensor(at[needed]), added, products)
        return replace(self, rows=rows)


def _operator(recipe: Recipe, inputs: Inputs) -> Any:
    if recipe.arch == "gcn":
        return inputs.normalised
    if recipe.arch == "sage":
        return inputs.mean_of_neighbours
    loops = sparse.eye_array(inputs.nodes, dtype=np.float32, format="csr")
    return inputs.derived("looped", lambda: inputs.adjacency + loops)


def blocks_for(operator: Any, needed: Array, layers: int) -> tuple[Array, list[Block]]:
    """The nodes that some rounds of a CSR `operator` read for distinct nodes, and each round."""
    position = np.full(operator.shape[0], -1, dtype=np.int32)
    position[needed] = np.arange(len(needed))
    blocks: list[Block] = []
    for _ in range(layers):
        outputs, edges = len(needed), operator[needed]
        is_new = np.zeros(len(position), dtype=bool)
        is_new[edges.indices] = True
        new = np.flatnonzero(is_new & (position < 0))
        position[new] = outputs + np.arange(len(new))
        needed = np.concatenate([needed, new])
        renumbered = (edges.data, position[edges.indices], edges.indptr)
        matrix = SparseMatrix(sparse.csr_array(renumbered, shape=(outputs, len(needed))))
        blocks.insert(0, Block(outputs, matrix))
    return needed, blocks


def plan_for(
    recipe: Recipe, inputs: Inputs, nodes: Array | None, scaling: Scaling, *, once: bool = False
) -> ForwardPlan:
    """The plan that answers for `nodes`, in their order, or for every node.

    `once` says that the features will be multiplied once, and not in every epoch.
    """

    def rows(x: Features) -> Rows:
        is_large = not sparse.issparse(x) and x.size >= _MANY_ENTRIES
        return UnscaledRows(x, scaling) if once and is_large else Rows(scaling(x))

    if nodes is None:
        matrix = SparseMatrix(_operator(recipe, inputs)) if recipe.hops else None
        blocks = [Block(inputs.nodes, matrix)] * recipe.layers
        return ForwardPlan(rows(inputs.x), np.arange(inputs.nodes), blocks, None)
    needed, answer_rows = np.unique(nodes, return_inverse=True)
    blocks = [Block(len(needed))] * recipe.layers
    if recipe.hops:
        needed, blocks = blocks_for(_operator(recipe, inputs), needed, recipe.layers)
    in_order = np.array_equal(answer_rows, np.arange(len(nodes)))
    order = None if in_order else tensor(answer_rows)
    if not once and not sparse.issparse(inputs.x) and inputs.x.size >= TOO_MANY_TO_COPY:
        return ForwardPlan(GatheredRows(inputs.x, needed, scaling), needed, blocks, order)
    return ForwardPlan(rows(inputs.x[needed]), needed, blocks, order)


def relaxed_block(recipe: Recipe, inputs: Inputs, weight: Tensor) -> Block:
    """A block over all nodes in which each of `inputs.edges` counts by its weight.

    Weights of 0 and 1 give exactly the subgraph of the ones.
    """
    count = inputs.nodes
    if recipe.arch == "mlp":
        return Block(count)
    loops = np.arange(0 if recipe.arch == "sage" else count)
    rows, columns = (np.concatenate([ends, loops]) for ends in inputs.edge_index)
    # Stored entries number the edges from one, which tells where each lands in CSR order.
    numbers = sparse.csr_array((np.arange(1, len(rows) + 1), (rows, columns)), (count, count))
    matrix = SparseMatrix(numbers)
    values = torch.cat([weight, weight, weight.new_ones(len(loops))])
    values = values.index_select(0, tensor(numbers.data - 1))
    degrees = weight.new_zeros(count).index_add(0, matrix.rows, values)
    if recipe.arch == "gcn":
        scale = degrees.rsqrt()
        values = values * scale.index_select(0, matrix.rows) * scale.index_select(0, matrix.columns)
    elif recipe.arch == "sage":
        values = values / degrees.clamp(min=1).index_select(0, matrix.rows)
    return Block(count, matrix, values)
