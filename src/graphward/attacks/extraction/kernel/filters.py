"""Graph filters: the linear part of what message passing does to features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.attacks.extraction.kernel.operators import GIVEN_OPERATORS, is_plain, operator
from graphward.core import device
from graphward.core.arrays import Array, Features, dense, digest
from graphward.graph.inputs import Inputs
from graphward.models.engine.plan import blocks_for
from graphward.models.engine.scaling import Scaling, scaled_parts, scaled_product
from graphward.models.engine.sparse import SparseMatrix, array, tensor

T = TypeVar("T")
Polynomials: TypeAlias = dict[str, tuple[float, ...]]  # the coefficients of filters, by name
_TILE_ENTRIES = 2**24
_FEW = 2  # nodes of the graph for each one that is worth filtering ahead


class Filter(NamedTuple):
    operator: str
    coefficients: tuple[float, ...]  # of the operator's powers, from the zeroth


# Stored surrogates name these, so an entry never changes its meaning.
FILTERS = {
    "own": Filter("symmetric", (1,)),
    "gcn1": Filter("symmetric", (0, 1)),
    "gcn2": Filter("symmetric", (0, 0, 1)),
    "gcn3": Filter("symmetric", (0, 0, 0, 1)),
    "diffused": Filter("symmetric", (*(0.1 * 0.9**hop for hop in range(6)), 0.9**6)),
    "mean1": Filter("mean", (0, 1)),
    "mean2": Filter("mean", (0, 0, 1)),
    "sage2": Filter("mean", (0.25, 0.5, 0.25)),
    "gat1": Filter("walk", (0, 1)),
    "gat2": Filter("walk", (0, 0, 1)),
    "gin2": Filter("sum", (0, 0, 1)),
    **{
        f"{kind.replace(' ', '-')}{hops}": Filter(kind, (*[0] * hops, 1))
        for kind in GIVEN_OPERATORS
        for hops in (1, 2)
    },
}
USUAL = "gcn2"  # what is assumed until answers say otherwise


def filters_for(graph: Inputs) -> list[str]:
    """The filters that could differ on this graph."""
    given = graph.given
    useless = {"given", "weighted"}
    if given is not None and not is_plain(graph):
        useless = {"weighted"} if given.weight is None else set()
    return [name for name, (kind, _) in FILTERS.items() if kind.split()[0] not in useless]


def times(matrix: SparseMatrix | Array, signal: Array) -> Array:
    if isinstance(matrix, SparseMatrix):
        return array(matrix.times(tensor(signal, np.float32)))
    return matrix @ signal.astype(np.float32, copy=False)


def _by_operator(names: Sequence[str]) -> dict[str, Polynomials]:
    groups: dict[str, Polynomials] = {}
    for name in names:
        groups.setdefault(FILTERS[name].operator, {})[name] = FILTERS[name].coefficients
    return groups


def _hops(wanted: Polynomials) -> int:
    return max(map(len, wanted.values())) - 1


def _summed(
    wanted: Polynomials, rounds: Sequence[Any], signal: Array, rows: int | None = None
) -> Iterator[tuple[str, Array]]:
    """The first `rows` of each filter of one operator. They share its powers."""
    sums: dict[str, Array] = {}
    for hop in range(len(rounds) + 1):
        signal = times(rounds[hop - 1], signal) if hop else signal
        for name, coefficients in wanted.items():
            if hop < len(coefficients) and (weight := coefficients[hop]):
                term = signal[:rows] if weight == 1 else np.float32(weight) * signal[:rows]
                sums[name] = sums[name] + term if name in sums else term
            if hop == len(coefficients) - 1:
                yield name, sums.pop(name)


def filtered(
    graph: Inputs, names: Sequence[str], signal: Array, *, transposed: bool = False
) -> Iterator[tuple[str, Array]]:
    """Each named filter applied to `signal`."""
    for kind, wanted in _by_operator(names).items():
        flips = transposed and kind not in ("symmetric", "sum")
        rounds = (operator(graph, kind) for _ in range(_hops(wanted)))
        yield from _summed(wanted, [own.transposed if flips else own for own in rounds], signal)


def filtered_sum(graph: Inputs, signals: Mapping[str, Array], nodes: Array | None) -> Array:
    """The sum of each named filter of its own signal, at `nodes` or everywhere.

    By Horner's rule, the filters of one operator share its products.
    """
    rows, sums = slice(None) if nodes is None else nodes, list[Any]()
    for kind, wanted in _by_operator(list(signals)).items():
        inner = None
        for hop in range(_hops(wanted), -1, -1):
            terms = [
                np.float32(own[hop]) * signals[name][slice(None) if hop else rows]
                for name, own in wanted.items()
                if hop < len(own) and own[hop]
            ]
            if inner is not None:
                step = operator(graph, kind)
                is_whole = hop or nodes is None
                terms.append(times(step if is_whole else SparseMatrix(step.scipy[nodes]), inner))
            inner = reduce(np.add, terms)
        sums.append(inner)
    return reduce(np.add, sums)


def tile_width(rows: int) -> int:
    return int(np.clip(2 * _TILE_ENTRIES // max(rows, 1), 16, 128))


class Smoothed:
    """A graph's filtered features, known only through products and through chosen rows.

    With a `scaling`, the features are `x` under it. Large dense ones are never scaled all at once.
    """

    def __init__(self, graph: Inputs, x: Features, scaling: Scaling | None = None) -> None:
        self.graph, self.features = graph, x.shape[1]
        is_put_off = scaling is not None and not sparse.issparse(x) and x.size > _TILE_ENTRIES
        self._given = scaling(x) if scaling and not is_put_off else x
        self._scaling = scaling if is_put_off else None
        self._shortlist: tuple[Array, dict[str, Array]] | None = None
        # What follows from the features alone is kept with the graph, for every budget and guard.
        is_own = scaling is not None and x is graph.x
        self._identity = digest(scaling.shift, scaling.scale) if scaling and is_own else None

    @cached_property
    def x(self) -> Features:
        return self._scaling(self._given) if self._scaling else self._given

    @cached_property
    def _matrix(self) -> SparseMatrix | Array:
        return SparseMatrix(self.x) if sparse.issparse(self.x) else self.x

    def once(self, name: str, sources: Sequence[Array], build: Callable[[], T]) -> T:
        """What `build` makes of `sources` and these features. The last of each name is kept."""
        if self._identity is None:
            return build()
        kept: dict[str, tuple[Any, Any]] = self.graph.derived("smoothed", dict)
        key = self._identity, digest(*sources), device.current()
        if name not in kept or kept[name][0] != key:
            kept[name] = key, build()
        return cast(T, kept[name][1])

    def expect(self, nodes: Array) -> None:
        """Filter these nodes ahead, where that is less than later calls of `rows` would filter."""
        names = filters_for(self.graph)
        is_few = _FEW * len(nodes) < self.graph.nodes
        if is_few and len(names) * len(nodes) * self.features <= 2 * _TILE_ENTRIES:
            nodes = np.sort(nodes)
            rows = self.once("rows", [nodes], lambda: self._gathered(names, nodes))
            self._shortlist = nodes, rows

    def hashed(self, width: int, rng: Generator) -> "Smoothed":
        """The same graph with at most `width` features, whose inner products are about the same."""
        if self.features <= width:
            return self
        signs = rng.choice(np.array([-1, 1], dtype=np.float32), self.features)
        buckets = (np.arange(self.features), rng.permutation(self.features) % width)
        return Smoothed(self.graph, self.x @ sparse.csr_array((signs, buckets)))

    def features_times(self, weights: Array) -> Array:
        if self._scaling is None or "x" in vars(self):
            return times(self._matrix, weights)
        return scaled_product(self._scaling, self._given, weights)

    def _transposed_features_times(self, signal: Array) -> Array:
        if self._scaling and "x" not in vars(self):
            product, done = np.zeros((self.features, signal.shape[1])), 0
            for part in scaled_parts(self._scaling, self._given):
                product += times(part.T, signal[done : done + len(part)])
                done += len(part)
            return product.astype(np.float32)
        matrix = self._matrix
        return times(matrix.transposed if isinstance(matrix, SparseMatrix) else matrix.T, signal)

    def apply(self, name: str, signal: Array, *, transposed: bool = False) -> Array:
        return next(filtered(self.graph, [name], signal, transposed=transposed))[1]

    def times(self, name: str, weights: Array) -> Array:
        return self.apply(name, self.features_times(weights))

    def transposed_times(self, name: str, signal: Array) -> Array:
        return self._transposed_features_times(self.apply(name, signal, transposed=True))

    def rows(self, names: Sequence[str], nodes: Array) -> dict[str, Array]:
        """Dense rows of the filtered features."""
        if self._shortlist is None:
            is_narrow = self.features <= 2 * len(nodes)
            return (self._gathered if is_narrow else self._spread)(names, nodes)
        listed, known = self._shortlist
        at = np.searchsorted(listed[:-1], nodes)
        rows, is_missing = {name: known[name][at] for name in names}, listed[at] != nodes
        if is_missing.any():
            for name, found in self._gathered(names, nodes[is_missing]).items():
                rows[name][is_missing] = found
        return rows

    def _tiles(self, nodes: Array) -> Iterator[tuple[slice, Array]]:
        """The features of some nodes, a few columns at a time."""
        x, step = self._given, tile_width(len(nodes))
        x = sparse.csc_array(x[nodes]) if sparse.issparse(x) else x
        for start in range(0, self.features, step):
            part = slice(start, start + step)
            tile = dense(x[:, part]) if sparse.issparse(x) else x[nodes, part]
            if self._scaling:
                tile -= self._scaling.shift[part]
                tile *= self._scaling.scale[part]
            yield part, np.ascontiguousarray(tile)

    def _gathered(self, names: Sequence[str], nodes: Array) -> dict[str, Array]:
        """By passing features inwards, from no more nodes than the filters reach."""
        rows = {name: np.empty((len(nodes), self.features), dtype=np.float32) for name in names}
        asked, order = np.unique(nodes, return_inverse=True)
        for kind, wanted in _by_operator(names).items():
            needed, blocks = blocks_for(operator(self.graph, kind).scipy, asked, _hops(wanted))
            rounds = [block.matrix for block in blocks]
            for columns, tile in self._tiles(needed):
                for name, smooth in _summed(wanted, rounds, tile, len(asked)):
                    rows[name][:, columns] = smooth[order]
        return rows

    def _spread(self, names: Sequence[str], nodes: Array) -> dict[str, Array]:
        """By passing each node's weights outwards, which is less where features outnumber nodes."""
        rows = {name: np.empty((len(nodes), self.features), dtype=np.float32) for name in names}
        step = tile_width(self.graph.nodes)
        for start in range(0, len(nodes), step):
            some = nodes[start : start + step]
            tile = np.zeros((self.graph.nodes, len(some)), dtype=np.float32)
            tile[some, np.arange(len(some))] = 1
            for name, reach in filtered(self.graph, names, tile, transposed=True):
                rows[name][start : start + step] = self._transposed_features_times(reach).T
        return rows
