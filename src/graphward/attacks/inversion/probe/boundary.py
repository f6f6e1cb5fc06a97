"""Find features on which every node's label is about to change.

All nodes are given one row, on a line from a row of one class to a row of another. Just short of
the place where the labels change, the model is linear over the little that is left to go. The push
on one node that changes another's label is then inversely proportional to its influence there.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.access.endpoint import Endpoint
from graphward.attacks.inversion.influence import (
    Allowance,
    Meter,
    answers_to,
    pilot_nodes,
    repeated,
    unless_refused,
)
from graphward.attacks.inversion.probe.instrument import Instrument
from graphward.core.arrays import FEW_ENTRIES, Array, Features, column_range, dense
from graphward.models.base import Edit

_COLUMNS = 128  # that a line through sparse features changes, so that its rows stay sparse
_LINES = 6
_FINEST = 2.0**-15  # of the line. Single precision blurs anything finer.
_SWEEP = 40  # probes that place the nodes along a line
_STRETCH = 1e4  # at which biases and noise no longer count
_STRETCH_FOR_SCORES = 10.0  # further out, probabilities round to zero
_STEP_FOR_SCORES = 0.05
_SHARED = 0.1  # the share of nodes from which one place counts as common to them
_UNSTEADY = 0.002  # the share of labels that may change unpushed


@dataclass(frozen=True, eq=False)
class Line:
    """Rows from `start`, at place 0, to `end`, at place 1."""

    endpoint: Endpoint
    like: Features  # the real features
    start: Array
    end: Array
    stretch: float = 1.0  # above one, the rows lie outside the real range

    def row(self, place: float) -> Array:
        return (self.stretch * (self.start + place * (self.end - self.start))).astype(np.float32)

    def rows(self, place: float, count: int) -> Features:
        is_sparse = sparse.issparse(self.like) and count * self.like.shape[1] > FEW_ENTRIES
        return repeated(self.row(place), np.ones(count), is_sparse)

    def everyone_at(self, place: float) -> Features:
        return repeated(self.row(place), np.ones(self.like.shape[0]), sparse.issparse(self.like))

    def labels(self, place: float) -> Array:
        return self.endpoint.labels(answers_to(self.endpoint, self.everyone_at(place)))

    @cached_property
    def first_labels(self) -> Array:
        return self.labels(0)

    @cached_property
    def changing(self) -> Array:
        """The nodes whose labels differ between the two ends."""
        return self.first_labels != self.labels(1)


@dataclass(frozen=True, eq=False)
class Boundary:
    """Every node holds the row at `place`, and would change its label `margins` further on."""

    line: Line
    place: float
    margins: Array

    @cached_property
    def x(self) -> Features:
        return self.line.everyone_at(self.place)

    @cached_property
    def answers(self) -> Array:
        return answers_to(self.line.endpoint, self.x)

    def flips(self, pushes: Iterable[tuple[Array, float]]) -> Iterator[Array]:
        """For each push of some nodes along the line, which nodes change their label."""
        endpoint = self.line.endpoint
        before = endpoint.labels(self.answers)
        edits = (
            Edit(nodes, self.line.rows(self.place + length, len(nodes))) for nodes, length in pushes
        )
        for nodes in endpoint.probe_flips(self.x, edits, before):
            flipped = np.zeros(len(before), dtype=bool)
            flipped[nodes] = True
            yield flipped

    def instrument(self) -> Instrument:
        """For exact scores, which show in one probe what takes labels a ladder of them."""
        line = replace(self.line, stretch=min(self.line.stretch, _STRETCH_FOR_SCORES))
        row, meter = line.row(self.place), Meter(line.endpoint, line.everyone_at(self.place))
        return Instrument(meter, row, line.row(self.place + _STEP_FOR_SCORES) - row)


def _ends(x: Features, labels: Array, rng: Generator) -> Iterator[tuple[Array, Array]]:
    """Pairs of rows within the real range that may get different labels, the likeliest first."""
    low, high = (bound.astype(np.float64) for bound in column_range(x))
    counts, rest = np.bincount(labels), np.clip(0, low, high)
    most = _COLUMNS if sparse.issparse(x) else x.shape[1]

    def corners(leaning: Array) -> tuple[Array, Array]:
        is_used = np.isin(np.arange(len(low)), np.argsort(-np.abs(leaning), kind="stable")[:most])
        start, end = np.where(leaning > 0, low, high), np.where(leaning > 0, high, low)
        return np.where(is_used, start, rest), np.where(is_used, end, rest)

    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), 2)]
    members = [np.flatnonzero(labels == label) for label in common]
    if len(members) == 2:
        first, second = (np.asarray(x[nodes].mean(axis=0), np.float64) for nodes in members)
        yield corners((second - first) / np.where(high > low, high - low, 1))
        if not sparse.issparse(x):
            yield first, second
    while True:
        if len(members) == 2:
            start, end = dense(x[[rng.choice(nodes) for nodes in members]]).astype(np.float64)
            yield start, end
        yield corners(rng.standard_normal(len(low)))


def _places(line: Line, probes: int) -> tuple[Array, Array]:
    """For each node, bounds on the place where its label changes, by halving crowded stretches."""
    low, high = np.zeros(len(line.changing)), np.ones(len(line.changing))
    for _ in range(probes):
        starts, first, counts = np.unique(
            low[is_open := line.changing & (high - low > _FINEST)],
            return_index=True,
            return_counts=True,
        )
        if not len(counts) or counts.max() < 0.02 * len(low):
            break
        start, end = starts[counts.argmax()], high[is_open][first[counts.argmax()]]
        middle, within = (start + end) / 2, is_open & (low == start)
        has_changed = line.labels(middle) != line.first_labels
        high[within & has_changed], low[within & ~has_changed] = middle, middle
    return low, high


def _boundaries(line: Line, probes: int) -> tuple[list[Boundary], bool]:
    """Places to push from, and whether most nodes change at the very same place as others."""
    low, high = _places(line, probes)
    middle, is_fine = np.where(line.changing, (low + high) / 2, 1), high - low <= _FINEST
    starts, counts = np.unique(low[is_fine], return_counts=True)
    # Nodes with no edge may share a place of their own.
    places = list(starts[counts >= _SHARED * len(low)] - 4 * _FINEST)
    is_sharp = counts[counts >= _SHARED * len(low)].sum() > 0.9 * line.changing.sum()
    if not is_sharp:
        early, late = np.quantile(middle[line.changing], [0.03, 0.5])
        places.append(max(early - max(0.3 * (late - early), 4 * _FINEST), 0))
    return [Boundary(line, at, np.abs(middle - at).clip(min=_FINEST)) for at in places], is_sharp


def _reach(boundary: Boundary, pilot: Array) -> int:
    flips = boundary.flips([(pilot, 0), (pilot, 1 - boundary.place)])
    unpushed, pushed = (int(flipped.sum() - flipped[pilot].sum()) for flipped in flips)
    return 0 if unpushed > _UNSTEADY * len(boundary.margins) else pushed - 3 * unpushed


def find_boundary(
    allowance: Allowance, x: Features, labels: Array, rng: Generator
) -> Boundary | None:
    """The boundary from which a push reaches furthest, or None if no push changes another's label.

    `labels` are those served for `x`. The real range is tried first, so a service that clips or
    refuses other features gives a boundary too.
    """
    pilot, sweep = pilot_nodes(x, rng, times=3), min(_SWEEP, allowance.probes // 6)
    shares: dict[Line, float] = {}
    for ends in islice(_ends(x, labels, rng), _LINES):
        line = Line(allowance.endpoint, x, *ends)
        with unless_refused():
            shares[line] = line.changing.mean()
        if shares.get(line, 0) > 0.9:
            break
    if not shares:
        return None
    real, reaches = max(shares, key=shares.__getitem__), dict[Boundary, float]()
    # Far from the real range the response is nearer to linear, so a like reach is worth more.
    for line, worth in ((real, 1.0), (replace(real, stretch=_STRETCH), 1.2)):
        with unless_refused():
            if line.changing.mean() >= _SHARED:
                found, is_sharp = _boundaries(line, sweep)
                reaches |= {at: worth * reach for at in found if (reach := _reach(at, pilot)) > 0}
                if is_sharp and reaches:
                    break
    return max(reaches, key=reaches.__getitem__, default=None)
