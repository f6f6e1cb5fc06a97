"""What an inversion attack returns: a score for any pair of nodes, computed when it is asked for.

The ready-made forms compute in double precision and the scorer rounds to single, so that scores
which are equal on paper tie, in whatever order their terms were summed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphward.core import device
from graphward.core.arrays import TOO_MANY_TO_COPY, Array, Features, dense, distinct, unit_rows
from graphward.models.engine.sparse import tensor

_CHUNK_ENTRIES = 2**21


class PairScores(ABC):
    """A score for any pair of nodes: finite, symmetric, and higher for a likelier edge.

    A subclass need only set `nodes` and define `tile`.

    Attributes:
        nodes: The count of nodes in the graph.
        sources: With `targets`, the pairs that are claimed, as `covering` sets them.
        targets: None, here as in `sources`, means every node.
        relations: On several kinds of node, those that it could measure. None means all.
        notes: Sentences for the record, as `noting` adds them. They must name no pair.
        details: Figures for the record, which must name no pair either.
    """

    nodes: int
    sources: Array | None = None
    targets: Array | None = None
    relations: tuple[tuple[str, str, str], ...] | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = MappingProxyType({})

    @abstractmethod
    def tile(self, rows: Array, columns: Array) -> Tensor:
        """Score a block of pairs. Self-pairs are never read.

        Args:
            rows: Nodes at one end.
            columns: Nodes at the other.

        Returns:
            A (rows, columns) tensor.
        """

    def pairs(self, first: Array, second: Array) -> Array:
        """The score of each (first[i], second[i])."""
        found = np.empty(len(first))
        for start in range(0, len(first), 256):
            part = slice(start, start + 256)
            found[part] = self.tile(first[part], second[part]).diagonal().detach().cpu().numpy()
        return found

    def terms(self) -> Iterator[tuple[float, "PairScores"]]:
        """The weighted parts whose sum this is, which guide the search for top pairs."""
        yield 1.0, self

    def covering(self, sources: Array, targets: Array | None = None) -> Self:
        """Claim only the pairs with one end in `sources` and the other in `targets`.

        `targets` is every node by default, and always includes the sources. Draw both at random.
        """
        sources = distinct(sources)
        targets = np.arange(self.nodes) if targets is None else distinct(np.r_[targets, sources])
        self.sources = None if len(sources) == self.nodes else sources
        self.targets = None if len(targets) == self.nodes else targets
        return self

    def noting(self, *notes: str, **details: Any) -> Self:
        self.notes, self.details = (*self.notes, *notes), {**self.details, **details}
        return self


class Product(PairScores):
    """Scores a pair (u, v) by left[u] · right[v], which must be symmetric.

    Args:
        left: A dense or sparse row for each node.
        right: The same. By default, `left`.
    """

    def __init__(self, left: Features, right: Features | None = None) -> None:
        self.nodes = left.shape[0]
        self.left, self.right = left, left if right is None else right

    def tile(self, rows: Array, columns: Array) -> Tensor:
        left, right = self.left[rows].astype(np.float64), self.right[columns].astype(np.float64)
        if sparse.issparse(left) and sparse.issparse(right):
            in_left, in_right = (
                np.bincount(part.indices, minlength=left.shape[1]) for part in (left, right)
            )
            # A sparse product pays about ten times as much for each multiplication.
            if 10 * (in_left @ in_right) < left.nnz * len(columns):
                return tensor((left @ right.T).toarray())
            shared = np.flatnonzero(in_left * in_right)
            return tensor(left[:, shared] @ right[:, shared].T.toarray(order="C"))
        return tensor(dense(left)) @ tensor(dense(right)).T

    def pairs(self, first: Array, second: Array) -> Array:
        width = self.left.nnz // self.nodes if sparse.issparse(self.left) else self.left.shape[1]
        found, step = np.empty(len(first)), max(1, _CHUNK_ENTRIES // (width + 1))
        for start in range(0, len(first), step):
            part = slice(start, start + step)
            left, right = self.left[first[part]], self.right[second[part]]
            found[part] = (left.astype(np.float64) * right).sum(axis=1)
        return found


class _RowsOnDemand:
    def __init__(self, x: Features, change: Callable[[Features], Features]) -> None:
        self.x, self.change, self.shape, self.size = x, change, x.shape, x.size

    def __getitem__(self, rows: Array | slice) -> Features:
        return self.change(self.x[rows])


def each_row(x: Features, change: Callable[[Features], Features]) -> Features:
    """Rows for a `Product`, each changed alone. Many dense ones are changed only when read."""
    is_large = not sparse.issparse(x) and x.size >= TOO_MANY_TO_COPY
    return _RowsOnDemand(x, change) if is_large else change(x)


def cosine(rows: Features) -> Product:
    """Score pairs by cosine similarity.

    Args:
        rows: A dense or sparse row for each node.

    Returns:
        The scores. A zero row scores zero with every other.
    """
    return Product(each_row(rows, unit_rows))


class SameGroup(PairScores):
    """Scores one for two nodes of the same group, and zero otherwise.

    Args:
        groups: A whole number for each node. A negative one means unknown.
    """

    def __init__(self, groups: Array) -> None:
        self.nodes = len(groups)
        self.groups = np.where(groups >= 0, groups, -1 - np.arange(self.nodes))

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return tensor(self.groups[rows, None] == self.groups[columns]).double()

    def pairs(self, first: Array, second: Array) -> Array:
        return (self.groups[first] == self.groups[second]).astype(np.float64)


class Listed(PairScores):
    """Scores for some pairs, and zero for the rest.

    Args:
        nodes: The count of nodes in the graph.
        pairs: A (2, K) array. Repeats add up, in either direction.
        values: The K scores.
    """

    def __init__(self, nodes: int, pairs: Array, values: Array) -> None:
        first, second = np.asarray(pairs, dtype=np.int64).reshape(2, -1)
        values = np.where(first != second, values, 0).astype(np.float32)
        one_way = sparse.csr_array((values, (first, second)), shape=(nodes, nodes))
        self.nodes, self.matrix = nodes, sparse.csr_array(one_way + one_way.T)
        self.matrix.eliminate_zeros()
        self.matrix.sort_indices()

    def entries(self) -> tuple[Array, Array]:
        """The pairs whose score is not zero, as (2, K) with the lower node first; their scores."""
        upper = sparse.triu(self.matrix, k=1, format="coo")
        return np.stack([upper.row, upper.col]).astype(np.int64), upper.data

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return tensor(self.matrix[rows][:, columns].toarray())

    def pairs(self, first: Array, second: Array) -> Array:
        return dense(self.matrix[first, second]).astype(np.float64) if len(first) else np.zeros(0)


class Sum(PairScores):
    """A weighted sum, as in `Sum((1, cosine(x)), (0.5, SameGroup(y)))`.

    Args:
        *parts: Each a weight and the scores that it multiplies.
    """

    def __init__(self, *parts: tuple[float, PairScores]) -> None:
        self.nodes, self.parts = parts[0][1].nodes, parts

    def terms(self) -> Iterator[tuple[float, PairScores]]:
        for weight, part in self.parts:
            yield from ((float(weight * inner), term) for inner, term in part.terms())

    def tile(self, rows: Array, columns: Array) -> Tensor:
        (weight, term), *others = self.terms()
        total = term.tile(rows, columns).to(device.current(), torch.float64) * weight
        for weight, term in others:
            total.add_(term.tile(rows, columns).to(total.device), alpha=weight)
        return total

    def pairs(self, first: Array, second: Array) -> Array:
        total = np.zeros(len(first))
        for weight, term in self.terms():
            total += weight * term.pairs(first, second)
        return total


def random_pairs(nodes: int, count: int, rng: np.random.Generator) -> Array:
    """Uniform pairs of different nodes, with replacement, as (2, count)."""
    first = rng.integers(nodes, size=count)
    return np.stack([first, (first + rng.integers(1, nodes, size=count)) % nodes])


def standardised(scores: PairScores, weight: float = 1.0) -> tuple[float, PairScores]:
    """A term of a `Sum` whose spread over pairs is `weight`. A constant one gets no weight."""
    # The same pairs whatever the seed, so that a formula stays one fixed formula.
    sample = scores.pairs(*random_pairs(scores.nodes, 20_000, np.random.default_rng(0)))
    varies = sample.std() > 1e-6 * np.abs(sample).max()
    return (weight / float(sample.std()) if varies else 0.0), scores
