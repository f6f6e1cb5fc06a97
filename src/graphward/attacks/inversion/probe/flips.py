"""Measure influence from labels alone, by how hard a push must be to change them.

A group of sources is pushed by a ladder of lengths. The rung at which a node's label changes bounds
the influence of each of them on it. Each round has other groups and a shifted ladder, and the
least of a pair's bounds is its estimate, as in a count-min sketch.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from graphward.attacks.inversion.influence import (
    Allowance,
    Influence,
    largest_edit,
    pilot_nodes,
    sizes,
)
from graphward.attacks.inversion.probe.boundary import Boundary
from graphward.attacks.inversion.probe.instrument import Instrument
from graphward.core import progress
from graphward.core.arrays import Array, Features

_RUNGS = 5
_ROUNDS = 3
_RUNGS_SINGLY = 8
_PILOT_RUNGS = 12
_LOAD = 0.2  # the share of all nodes that one group reaches
_LARGEST_GROUP = 64
_COMPARED = 1000  # nodes, in all their pairs


def group_size(x: Features, reach: float, probes: int) -> int:
    """For groups that cover the whole graph. Zero if that is too dear, or dearer than no groups."""
    nodes, largest = x.shape[0], min(_LARGEST_GROUP, largest_edit(x))
    size = min(int(_LOAD * nodes / reach), largest)
    affordable = ceil(nodes / max(probes // (_ROUNDS * _RUNGS), 1))
    saves = size * _RUNGS_SINGLY > _ROUNDS * _RUNGS and probes >= _ROUNDS * _RUNGS
    return max(size, affordable) if saves and affordable <= min(2 * size, largest) else 0


class Ladder(NamedTuple):
    boundary: Boundary
    shortest: float  # a push that changes few of the labels in reach
    longest: float  # one that changes nearly all
    reach: float  # the labels that one source can change
    pilot: Array
    passed: Array  # for each other node, the pushes of the pilot nodes that changed its label

    def group_size(self, probes: int) -> int:
        return group_size(self.boundary.line.like, self.reach, probes)

    def covers(self, probes: int) -> bool:
        """Whether labels can be read for every source, in groups or singly."""
        return self.group_size(probes) > 0 or probes >= _RUNGS_SINGLY * len(self.passed)

    def agrees_with(self, tool: Instrument, *, closely: bool) -> bool:
        """Whether scores move most where labels change first. A guard may falsify the scores.

        A mark that keeps every label bends them less, which only a `closely` made check shows.
        """
        moved, flipped = sizes(tool.response(self.pilot)), self.passed > 0
        if closely:
            some = np.flatnonzero(flipped)[:_COMPARED]
            pushed, rungs = moved[some] / self.boundary.margins[some], self.passed[some]
            in_order = (pushed[:, None] > pushed)[rungs[:, None] > rungs + 1]
            if in_order.sum() < 0.9 * len(in_order):
                return False
        order = np.argsort(self.passed[flipped], kind="stable")
        weak, _, strong = np.array_split(moved[flipped][order], 3)
        return len(strong) > 0 and bool(np.mean(strong > np.median(weak)) > 0.9)


def find_ladder(boundary: Boundary, rng: Generator) -> Ladder:
    pilot = pilot_nodes(boundary.line.like, rng, times=3)
    longest = 1 - boundary.place
    shortest = min(float(np.quantile(boundary.margins, 0.2)), longest / 4)
    lengths = np.geomspace(shortest, longest, _PILOT_RUNGS)
    flips = np.array(list(boundary.flips((pilot, length) for length in lengths)))
    flips[:, pilot] = False
    flipped = flips.sum(axis=1)
    first, last = ((flipped >= share * flipped.max()).argmax() for share in (0.02, 0.99))
    first, last = max(first - 1, 0), min(last + 1, _PILOT_RUNGS - 1)
    nodes = len(boundary.margins)
    # The reaches overlap, as sets drawn at random would.
    reach = -nodes * np.log1p(-min(flipped.max() / nodes, 0.99)) / len(pilot)
    return Ladder(boundary, lengths[first], lengths[last], 1 + reach, pilot, flips.sum(axis=0))


def _rungs_passed(boundary: Boundary, groups: list[Array], lengths: Array) -> Array:
    """(groups, nodes): 0 for a label that never changed, up to len(lengths) for the first rung."""
    passed = np.zeros((len(groups), len(boundary.margins)), np.uint8)
    flips = boundary.flips((group, length) for group in groups for length in lengths)
    for done, flipped in enumerate(flips):
        group, rung = divmod(done, len(lengths))
        passed[group, flipped & (passed[group] == 0)] = len(lengths) - rung
        if done % 64 == 0:
            progress.report("Probing labels", done, len(groups) * len(lengths))
    return passed


def measure(ladder: Ladder, allowance: Allowance, order: Array, rng: Generator) -> Influence:
    """Bound the influence of as long a start of `order` as the allowance covers."""
    nodes, (boundary, shortest, longest, *_) = len(order), ladder
    if size := ladder.group_size(allowance.probes):
        sources, rounds, rungs = order, _ROUNDS, _RUNGS
    else:
        sources = order[: allowance.probes // _RUNGS_SINGLY]
        size, rounds, rungs = 1, 1, _RUNGS_SINGLY
    ratio, sketches = (longest / shortest) ** (1 / rungs), []
    for shift in np.arange(rounds) / rounds:
        # The last rung is the longest in every round, so that all agree on what is out of reach.
        lengths = np.append(shortest * ratio ** (np.arange(1, rungs) - shift), longest)
        group_of = rng.permutation(len(sources)) % ceil(len(sources) / size)
        members = sources[np.argsort(group_of, kind="stable")]
        groups = np.split(members, np.cumsum(np.bincount(group_of))[:-1])
        bounds = np.array([0, *(1 / lengths[-2::-1]), ratio / lengths[0]], np.float32)
        sketches.append((group_of, _rungs_passed(boundary, groups, lengths), bounds))
    found = Influence(nodes)
    for at, source in enumerate(sources):
        rows = [passed[group_of[at]] for group_of, passed, _ in sketches]
        moved = np.flatnonzero(np.minimum.reduce(rows))
        least = np.min([s[2][row[moved]] for s, row in zip(sketches, rows, strict=True)], axis=0)
        found.add(source, moved, least * boundary.margins[moved])
    return found
