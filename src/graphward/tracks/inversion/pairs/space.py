"""The pairs that a run is scored on, cut into tiles that hold each of them once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from graphward.attacks.inversion.scores import Listed, PairScores
from graphward.core.arrays import Array, digest
from graphward.core.errors import NotApplicableError, RunError
from graphward.graph.labelled import Graph

TILE_SIDE = 1024
_FEWEST_SAMPLED_TILES = 64
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much work a run may take before it samples."""

    exact_pairs: int = 600_000_000  # up to here, about 34,000 nodes, every pair is scored
    unthinned_pairs: int = 50_000_000  # past this, the AUCs read a sample of the low scores
    sampled_pairs: int = 100_000_000
    sampled_edges: int = 200_000
    queries: int | None = None  # a cap on the attack's queries, on top of the service's own


DEFAULT = Limits()
QUICK = Limits(
    exact_pairs=20_000_000, sampled_pairs=20_000_000, sampled_edges=50_000, queries=30_000_000
)


def _checked(values: Array, shape: tuple[int, ...]) -> Array:
    # A NaN fails both comparisons.
    if values.shape != shape or not (
        values.min(initial=0) >= -_LARGEST and values.max(initial=0) <= _LARGEST
    ):
        raise RunError(
            "The attack's scores are not one finite number for each pair. Make `tile` return a "
            "(rows, columns) tensor without NaN or infinity."
        )
    return values


def read_tile(scores: PairScores, rows: Array, columns: Array) -> Array:
    """A tile in single precision, which the caller may overwrite."""
    tile = torch.as_tensor(scores.tile(rows, columns)).detach().to("cpu", torch.float32, copy=True)
    values = tile.contiguous().numpy()
    if not np.isfinite(values).all() and values.shape == (len(rows), len(columns)):
        values[rows[:, None] == columns] = 0
    return _checked(values, (len(rows), len(columns)))


def read_pairs(scores: PairScores, pairs: Array) -> Array:
    return _checked(np.asarray(scores.pairs(*pairs), dtype=np.float32), pairs[0].shape)


@dataclass(frozen=True)
class Tile:
    rows: Array
    columns: Array
    first_row: int  # the row's place among the sources
    on_diagonal: bool  # then the columns begin with the rows

    def repeats(self) -> tuple[tuple[slice, slice], Array]:
        """The corner that holds self-pairs and mirrored pairs, and a mask of them within it."""
        side = len(self.rows) if self.on_diagonal else 0
        return np.s_[:side, :side], np.tri(side, dtype=bool)


@dataclass(frozen=True, eq=False)
class Allowed:
    """The pairs that could be edges."""

    type_of: Array  # for each node
    joined: Array  # for each two types, whether a relation runs between them

    def size(self, is_source: Array, is_target: Array) -> int:
        own, others = (
            np.bincount(self.type_of[mask], minlength=len(self.joined))
            for mask in (is_source, is_target & ~is_source)
        )
        reached = own @ self.joined
        return int((reached @ own - own @ self.joined.diagonal()) // 2 + reached @ others)

    def any_between(self, rows: Array, columns: Array) -> bool:
        present = (np.unique(self.type_of[nodes]) for nodes in (rows, columns))
        return bool(self.joined[np.ix_(*present)].any())


class PairSpace:
    """Unordered pairs with one end among the sources and the other among the targets."""

    def __init__(
        self, scores: PairScores, excluded: Array | None = None, allowed: Allowed | None = None
    ) -> None:
        """`excluded` holds edges that are not scored. By default, any pair is `allowed`."""
        self.is_restricted = allowed is not None
        self.allowed = allowed or Allowed(np.zeros(scores.nodes, np.int64), np.ones((1, 1), bool))
        self._can_link = (self.allowed.joined.sum(axis=1) > 0)[self.allowed.type_of]
        self.nodes = scores.nodes
        self.is_source, self.is_target = self._mask(scores.sources), self._mask(scores.targets)
        self.is_target |= self.is_source
        self.sources, self.targets = int(self.is_source.sum()), int(self.is_target.sum())
        excluded = np.empty((2, 0), np.int64) if excluded is None else excluded
        self.excluded = excluded[:, self._spans(excluded)]

    @classmethod
    def on(cls, graph: Graph, scores: PairScores, known: Array | None = None) -> "PairSpace":
        """The pairs that the graph's private relations allow, less the attacker's `known` edges."""
        if (kinds := graph.inputs.kinds) is None:
            return cls(scores, known)
        private, edges, nodes = graph.private_relations, graph.inputs.edges, graph.inputs.nodes
        if scores.relations is not None:
            private = tuple(relation for relation in private if relation.key in scores.relations)
        if not private:
            reached = "; ".join(map(",".join, scores.relations or ()))
            raise NotApplicableError(f"The method can measure no private relation, only {reached}.")
        # An edge of another relation between the same types is neither a hit nor a miss.
        excluded = edges[:, ~np.any([relation.holds(edges, nodes) for relation in private], axis=0)]
        if known is not None:
            excluded = np.unique(np.concatenate([excluded, known], axis=1), axis=1)
        return cls(scores, excluded, Allowed(kinds.type_of, kinds.joined(private)))

    def _mask(self, chosen: Array | None) -> Array:
        mask = np.zeros(self.nodes, dtype=bool)
        mask[slice(None) if chosen is None else chosen] = True
        return mask & self._can_link

    def allows(self, pairs: Array) -> Array:
        """Whether each pair could be an edge."""
        if not self.is_restricted:
            return np.asarray(pairs[0] != pairs[1])
        first, second = self.allowed.type_of[pairs]
        return self.allowed.joined[first, second] & (pairs[0] != pairs[1])

    def read(self, scores: PairScores, rows: Array, columns: Array) -> Array:
        """A tile, with minus infinity for the pairs that no relation allows."""
        values, type_of = read_tile(scores, rows, columns), self.allowed.type_of
        if self.is_restricted:
            values[~self.allowed.joined[type_of[rows]][:, type_of[columns]]] = -np.inf
        return values

    def _spans(self, pairs: Array) -> Array:
        inside = self.is_source[pairs].any(axis=0) & self.is_target[pairs].all(axis=0)
        return inside & self.allows(pairs)

    @cached_property
    def excluded_pairs(self) -> Listed:
        return Listed(self.nodes, self.excluded, np.ones(self.excluded.shape[1]))

    def holds(self, pairs: Array) -> Array:
        inside = self._spans(pairs)
        return inside & (self.excluded_pairs.pairs(*pairs) == 0) if self.excluded.size else inside

    def is_within(self, other: "PairSpace") -> bool:
        return bool(other.is_source[self.is_source].all() and other.is_target[self.is_target].all())

    @cached_property
    def is_partial(self) -> bool:
        if not self.is_restricted:
            return self.sources < self.nodes
        whole = self.allowed.size(self._can_link, self._can_link)
        return self.size + self.excluded.shape[1] < whole

    @cached_property
    def size(self) -> int:
        return self.allowed.size(self.is_source, self.is_target) - self.excluded.shape[1]

    @property
    def fingerprint(self) -> str:
        return digest(self.is_source, self.is_target, self.excluded, self.allowed.joined)

    def order(self, rng: Generator, by: Array | None = None) -> Array:
        """The sources, then the other targets: each type shuffled, or else sorted by `by`."""
        nodes = rng.permutation(np.flatnonzero(self.is_target))
        keys = (self.allowed.type_of[nodes], ~self.is_source[nodes])
        return nodes[np.lexsort(keys if by is None else (by[nodes], *keys))]

    def tiles(self, order: Array, sample: tuple[int, Generator] | None = None) -> Iterator[Tile]:
        """Every tile; or a uniform sample of tiles that holds about so many pairs."""
        area = TILE_SIDE**2
        if sample:
            area = min(area, max(sample[0] // _FEWEST_SAMPLED_TILES, 1))
        height = max(min(isqrt(area), self.sources), 1)
        width = min(area // height, 8 * TILE_SIDE)
        starts = np.arange(0, self.sources, height)
        ends = np.cumsum(-((starts - self.targets) // width))
        count = int(ends[-1]) if len(ends) else 0
        numbers: Any = range(count)
        if sample:
            wanted = max(round(count * sample[0] / max(self.size, 1)), _FEWEST_SAMPLED_TILES)
            if self.is_restricted:  # then only some of the tiles hold an allowed pair
                spanned = self.sources * (self.targets - (self.sources + 1) / 2)
                wanted = max(wanted, round(_FEWEST_SAMPLED_TILES * spanned / max(self.size, 1)))
            numbers = sample[1].choice(count, min(wanted, count), replace=False)
        for number in numbers:
            band = int(np.searchsorted(ends, number, side="right"))
            top, step = int(starts[band]), int(number - (ends[band - 1] if band else 0))
            rows, left = order[top : min(top + height, self.sources)], top + step * width
            columns = order[left : left + width]
            if not self.is_restricted or self.allowed.any_between(rows, columns):
                yield Tile(rows, columns, top, step == 0)
