"""Graph filters: the linear part of what message passing does to features."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.attacks.extraction.kernel.operators import GIVEN_OPERATORS, has_directions, operator
from graphward.core.arrays import Array, Features, dense
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import SparseMatrix, array, tensor

_TILE_ENTRIES = 2**24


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
    if given is not None and (given.weight is not None or has_directions(graph)):
        useless = {"weighted"} if given.weight is None else set()
    return [name for name, (kind, _) in FILTERS.items() if kind.split()[0] not in useless]


def times(matrix: SparseMatrix | Array, signal: Array) -> Array:
    if isinstance(matrix, SparseMatrix):
        return array(matrix.times(tensor(signal, np.float32)))
    return matrix @ signal.astype(np.float32, copy=False)


def filtered(
    graph: Inputs, names: Sequence[str], signal: Array, *, transposed: bool = False
) -> Iterator[tuple[str, Array]]:
    """Each named filter applied to `signal`. Filters of one operator share its powers."""
    for kind in dict.fromkeys(FILTERS[name].operator for name in names):
        wanted = {name: FILTERS[name].coefficients for name in names if FILTERS[name][0] == kind}
        sums: dict[str, Array] = {}
        power = signal
        for hop in range(max(map(len, wanted.values()))):
            if hop:
                matrix = operator(graph, kind)
                flips = transposed and kind not in ("symmetric", "sum")
                power = times(matrix.transposed if flips else matrix, power)
            for name, coefficients in wanted.items():
                if hop < len(coefficients) and (weight := coefficients[hop]):
                    term = power if weight == 1 else np.float32(weight) * power
                    sums[name] = sums[name] + term if name in sums else term
                if hop == len(coefficients) - 1:
                    yield name, sums.pop(name)


class Smoothed:
    """A graph's filtered features, known only through products and through chosen rows."""

    def __init__(self, graph: Inputs, x: Features) -> None:
        self.graph, self.x = graph, x
        self._matrix = SparseMatrix(x) if sparse.issparse(x) else x

    def hashed(self, width: int, rng: Generator) -> "Smoothed":
        """The same graph with at most `width` features, whose inner products are about the same."""
        features = self.x.shape[1]
        if features <= width:
            return self
        signs = rng.choice(np.array([-1, 1], dtype=np.float32), features)
        buckets = (np.arange(features), rng.permutation(features) % width)
        return Smoothed(self.graph, self.x @ sparse.csr_array((signs, buckets)))

    def features_times(self, weights: Array) -> Array:
        return times(self._matrix, weights)

    def _transposed_features_times(self, signal: Array) -> Array:
        matrix = self._matrix
        return times(matrix.transposed if isinstance(matrix, SparseMatrix) else matrix.T, signal)

    def apply(self, name: str, signal: Array, *, transposed: bool = False) -> Array:
        return next(filtered(self.graph, [name], signal, transposed=transposed))[1]

    def times(self, name: str, weights: Array) -> Array:
        return self.apply(name, self.features_times(weights))

    def transposed_times(self, name: str, signal: Array) -> Array:
        return self._transposed_features_times(self.apply(name, signal, transposed=True))

    def rows(self, names: Sequence[str], nodes: Array) -> dict[str, Array]:
        """Dense rows of the filtered features, a tile of features or of nodes at a time."""
        count, features = self.x.shape
        rows = {name: np.empty((len(nodes), features), dtype=np.float32) for name in names}
        step = int(np.clip(_TILE_ENTRIES // count, 16, 128))
        if features <= 2 * len(nodes):
            columns = sparse.csc_array(self.x) if sparse.issparse(self.x) else self.x
            for start in range(0, features, step):
                tile = np.ascontiguousarray(dense(columns[:, start : start + step]))
                for name, smooth in filtered(self.graph, names, tile):
                    rows[name][:, start : start + step] = smooth[nodes]
            return rows
        for start in range(0, len(nodes), step):
            some = nodes[start : start + step]
            tile = np.zeros((count, len(some)), dtype=np.float32)
            tile[some, np.arange(len(some))] = 1
            for name, reach in filtered(self.graph, names, tile, transposed=True):
                rows[name][start : start + step] = self._transposed_features_times(reach).T
        return rows
