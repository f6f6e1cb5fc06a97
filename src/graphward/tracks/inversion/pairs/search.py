"""Find the pairs that an attack ranks highest. Nothing here reads the truth."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.attacks.inversion.scores import Listed, PairScores, Product, SameGroup
from graphward.core.arrays import Array, Features, unit_rows
from graphward.tracks.inversion.pairs.cells import nearest_cells
from graphward.tracks.inversion.pairs.space import (
    TILE_SIDE,
    Limits,
    PairSpace,
    read_pairs,
)

_SKETCH_WIDTH = 128
_CELL_NODES = 700
_CELLS_SEARCHED = 3


class TopPairs(NamedTuple):
    pairs: Array  # (2, K), best first, with the lower node first
    scores: Array
    is_exact: bool


class _Best:
    """The best pairs so far. A hash breaks ties, so that the order of the search does not."""

    def __init__(self, space: PairSpace, count: int, rng: Generator) -> None:
        self.space, self.count, self.salt = space, count, rng.integers(2**63, dtype=np.uint64)
        self.codes, self.values = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        self.floor, self.floor_key = np.float32(-np.inf), np.uint64(0)

    def _keys(self, codes: Array) -> Array:
        mixed = (codes.astype(np.uint64) + self.salt) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)

    def add(self, pairs: Array, values: Array) -> None:
        codes = pairs.min(axis=0) * self.space.nodes + pairs.max(axis=0)
        wins_tie = (values == self.floor) & (self._keys(codes) >= self.floor_key)
        kept = np.flatnonzero((values > self.floor) | wins_tie)
        kept = kept[self.space.holds(pairs[:, kept])]
        self.codes.append(codes[kept])
        self.values.append(values[kept])
        if sum(map(len, self.codes)) > 3 * self.count:
            self.settle()

    def add_tile(self, scores: PairScores, rows: Array, columns: Array) -> None:
        values, floor = self.space.read(scores, rows, columns).ravel(), self.floor
        # A tile can hold a pair twice, self-pairs, and pairs that are not scored.
        enough = 2 * (self.count + self.space.excluded.shape[1]) + len(rows)
        if floor == -np.inf and len(values) > enough and not self.space.is_partial:
            floor = np.partition(values, -enough)[-enough]
        at = np.flatnonzero(values >= floor)
        self.add(np.stack([rows[at // len(columns)], columns[at % len(columns)]]), values[at])

    def settle(self) -> tuple[Array, Array]:
        codes, values = np.concatenate(self.codes), np.concatenate(self.values)
        codes, first = np.unique(codes, return_index=True)
        values = values[first]
        if len(values) > self.count:
            kept = values >= np.partition(values, -self.count)[-self.count]
            codes, values = codes[kept], values[kept]
        keys = self._keys(codes)
        best = np.lexsort((keys, values))[::-1][: self.count]
        self.codes, self.values = [codes[best]], [values[best]]
        if len(best) == self.count:
            self.floor, self.floor_key = self.values[0][-1], keys[best[-1]]
        return self.codes[0], self.values[0]


def _sketch(scores: PairScores, rng: Generator) -> Array | None:
    """Short unit vectors that lie close where the products and groups in `scores` are high."""
    parts: list[Features] = []
    for weight, term in scores.terms():
        if weight > 0 and isinstance(term, Product):
            parts.append(term.left[:] * np.float32(weight**0.5))
        elif weight > 0 and isinstance(term, SameGroup):
            known = np.flatnonzero(term.groups >= 0)
            entries = (np.full(len(known), weight**0.5), (known, term.groups[known]))
            parts.append(sparse.csr_array(entries, (term.nodes, max(term.groups.max(), 0) + 1)))
    if not parts:
        return None
    widths = [part.shape[1] for part in parts]
    if sum(widths) <= 2 * _SKETCH_WIDTH:
        mixing = np.eye(sum(widths), dtype=np.float32)
    else:
        mixing = rng.standard_normal((sum(widths), _SKETCH_WIDTH), dtype=np.float32)
    sketch = np.zeros((scores.nodes, mixing.shape[1]), np.float32)
    for part, block in zip(parts, np.split(mixing, np.cumsum(widths)), strict=False):
        sketch += part.astype(np.float32, copy=False) @ block
    return unit_rows(sketch)


def _nearby_tiles(sketch: Array, space: PairSpace, rng: Generator) -> Iterator[tuple[Array, Array]]:
    """An inverted file: each source meets the targets in the few cells nearest to it."""
    targets = np.flatnonzero(space.is_target)
    vectors = sketch[targets] if len(targets) < len(sketch) else sketch
    cells = max(len(targets) // _CELL_NODES, 1)
    nearest = nearest_cells(vectors, cells, min(_CELLS_SEARCHED, cells), rng)

    def by_cell(nodes: Array, homes: Array) -> list[Array]:
        order = np.lexsort((rng.random(len(nodes)), homes))
        return np.split(nodes[order], np.searchsorted(homes[order], np.arange(1, cells)))

    asks = space.is_source[targets]
    visitors = by_cell(np.repeat(targets[asks], nearest.shape[1]), nearest[asks].ravel())
    for rows, columns in zip(visitors, by_cell(targets, nearest[:, 0]), strict=True):
        # Equal vectors can crowd one cell. Its nodes then meet only a part of it each.
        bands = np.array_split(columns, len(columns) // (4 * TILE_SIDE) + 1)
        for number, top in enumerate(range(0, len(rows) if len(columns) else 0, TILE_SIDE)):
            yield rows[top : top + TILE_SIDE], bands[number % len(bands)]


def top_pairs(
    scores: PairScores, space: PairSpace, count: int, limits: Limits, rng: Generator
) -> TopPairs:
    """The `count` best pairs: exactly on a small graph, by nearest neighbours on a large one."""
    count = min(count, space.size)
    if count <= 0:
        return TopPairs(np.zeros((2, 0), np.int64), np.zeros(0, np.float32), True)
    best, is_exact = _Best(space, count, rng), space.size <= limits.exact_pairs
    if not is_exact or type(scores) is Listed:
        lists = [term.entries()[0] for _, term in scores.terms() if isinstance(term, Listed)]
        if lists:
            listed = np.unique(np.concatenate(lists, axis=1), axis=1) if lists[1:] else lists[0]
            best.add(listed, read_pairs(scores, listed))
    if type(scores) is Listed:
        # The rest tie at zero, so any of them will do to fill the list.
        for tile in space.tiles(space.order(rng)):
            best.settle()
            if best.floor >= 0:
                break
            best.add_tile(scores, tile.rows, tile.columns)
        is_exact = True
    else:
        if not is_exact and (sketch := _sketch(scores, rng)) is not None:
            for rows, columns in _nearby_tiles(sketch, space, rng):
                best.add_tile(scores, rows, columns)
        sample = None if is_exact else (max(limits.sampled_pairs, 4 * count), rng)
        for tile in space.tiles(space.order(rng), sample):
            best.add_tile(scores, tile.rows, tile.columns)
    codes, values = best.settle()
    return TopPairs(np.stack(np.divmod(codes, space.nodes)), values, is_exact)
