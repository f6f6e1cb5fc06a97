"""Count the non-edges that score above, and level with, each edge. Every metric follows from that.

A tile is sorted and the edges' scores are looked up in it, so P pairs cost O(P log tile) time and
the memory of a few tiles. Where anything is sampled, counts are kept in groups for a jackknife.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from graphward.attacks.inversion.scores import Listed, PairScores, SameGroup
from graphward.core.arrays import Array, is_among
from graphward.graph.labelled import Graph
from graphward.tracks.inversion.pairs.space import (
    TILE_SIDE,
    Limits,
    PairSpace,
    read_pairs,
)
from graphward.tracks.inversion.pairs.tally import Tally

GROUPS = 16
NO_GROUP = -1  # of an edge that no sampling chose, and that every replicate therefore keeps
_TAIL = 0.003  # the share of pairs, past the top |E|, that is never thinned


@dataclass(frozen=True, eq=False)
class Counts:
    edges: Array  # the edges that were scored: all in the space, or a sample
    level: Array  # each one's place among the tallies' levels
    group: Array
    is_same_class: Array
    everything: Tally
    same_class: Tally
    edges_in_space: int
    non_edges_in_space: int
    is_sampled: bool  # some of the space was left unread


def _source_groups(space: PairSpace, order: Array) -> Array:
    groups = np.full(space.nodes, NO_GROUP)
    groups[order[: space.sources]] = np.arange(space.sources) % GROUPS if space.is_partial else 0
    return groups


def _pair_groups(pairs: Array, order: Array, groups: Array) -> Array:
    """The group of each pair's end that comes first in `order`, which is its row in a tile."""
    place = np.zeros(len(groups), np.int64)
    place[order] = np.arange(len(order))
    return groups[order[place[pairs].min(axis=0)]]


def _partners_after(space: PairSpace, order: Array, classes: Array) -> Array:
    """For each node of `order`, the later ones of its class that it may be joined to."""
    by_class = np.argsort(classes[order], kind="stable")
    ranked, types = classes[order][by_class], space.allowed.type_of[order][by_class]
    last, later = np.searchsorted(ranked, ranked, "right") - 1, np.zeros(len(order))
    for kind, is_partner in enumerate(space.allowed.joined):
        so_far = np.cumsum(types == kind)
        later[by_class] += is_partner[types] * (so_far[last] - so_far)
    return later


def _count_listed(
    scores: Listed, graph: Graph, space: PairSpace, order: Array, tallies: tuple[Tally, Tally]
) -> None:
    """Only the listed pairs are read. The rest all score zero, and are counted by formula."""
    groups, count = _source_groups(space, order), len(tallies[0].total)
    pairs, values = scores.entries()
    edges = graph.inputs.edges
    is_non_edge = space.holds(pairs)
    is_non_edge &= ~is_among(pairs[0] * space.nodes + pairs[1], edges[0] * space.nodes + edges[1])
    pairs, values = pairs[:, is_non_edge], values[is_non_edge]
    accounted = np.concatenate([pairs, edges[:, space.holds(edges)], space.excluded], axis=1)
    of_accounted = _pair_groups(accounted, order, groups)
    for tally, classes in zip(
        tallies, (np.zeros_like(graph.groups[0]), graph.groups[0]), strict=True
    ):
        classes = SameGroup(classes).groups
        inside = classes[accounted[0]] == classes[accounted[1]]
        listed, of_listed = inside[: len(values)], of_accounted[: len(values)]
        for group in range(count):
            tally.add(group, values[listed & (of_listed == group)])
        later, rows = _partners_after(space, order, classes), slice(space.sources)
        spanned = np.bincount(groups[order[rows]], later[rows], count)
        tally.add_zeros(spanned - np.bincount(of_accounted[inside], minlength=count))


def _count_tiles(
    scores: PairScores,
    graph: Graph,
    space: PairSpace,
    order: Array,
    tallies: tuple[Tally, Tally],
    sample: tuple[int, Generator] | None,
) -> tuple[Array, Array]:
    """Also returns the edges that the tiles held, as codes, and their scores there."""
    everything, same_class = tallies
    classes = SameGroup(graph.groups[0]).groups.astype(np.int32)
    by_row = space.is_partial and (sample is None or space.sources <= TILE_SIDE)
    codes, found = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
    for number, tile in enumerate(space.tiles(order, sample)):
        rows, columns = tile.rows, tile.columns
        values = space.read(scores, rows, columns)
        corner, repeats = tile.repeats()
        values[corner][repeats] = -np.inf
        at = graph.inputs.adjacency[rows][:, columns].nonzero()
        ends = np.sort([rows[at[0]], columns[at[1]]], axis=0)[:, values[at] > -np.inf]
        codes.append(ends[0] * space.nodes + ends[1])
        found.append(values[at][values[at] > -np.inf])
        values[at] = -np.inf
        has_same = np.isin(classes[rows], classes[columns]).any()
        for offset in range(GROUPS if by_row else 1):
            part = slice(offset, None, GROUPS if by_row else 1)
            group = (tile.first_row + offset if by_row else number) % len(everything.total)
            everything.add(group, values[part])
            if has_same:
                same_class.add(group, values[part][classes[rows[part], None] == classes[columns]])
    return np.concatenate(codes), np.concatenate(found)


def count_pairs(
    scores: PairScores, graph: Graph, space: PairSpace, limits: Limits, rng: Generator
) -> Counts:
    edges = graph.inputs.edges[:, space.holds(graph.inputs.edges)]
    in_space = edges.shape[1]
    is_listed = type(scores) is Listed
    is_sampled = space.size > limits.exact_pairs and not is_listed
    is_exact = not (is_sampled or space.is_partial)
    # With nodes in class order, most tiles hold no pair of one class.
    order = space.order(rng, graph.groups[0] if is_exact else None)
    if is_sampled and in_space > limits.sampled_edges:
        edges = edges[:, np.sort(rng.choice(in_space, limits.sampled_edges, replace=False))]
    if space.is_partial:
        group = _pair_groups(edges, order, _source_groups(space, order))
    elif edges.shape[1] < in_space:
        group = rng.permutation(edges.shape[1]) % GROUPS
    else:
        group = np.full(in_space, NO_GROUP)

    values, cut = read_pairs(scores, edges), None
    read = limits.sampled_pairs if is_sampled else space.size
    if read > limits.unthinned_pairs and not is_listed:
        ends = np.stack([rng.choice(order[: space.sources], 50_000), rng.choice(order, 50_000)])
        if len(pilot := read_pairs(scores, ends[:, space.allows(ends)])):
            cut = np.quantile(pilot, max(1 - _TAIL - 2 * in_space / space.size, 0), method="lower")
    for _ in range(2):
        levels, level = np.unique(values, return_inverse=True)
        groups = 1 if is_exact else GROUPS
        tallies = Tally(levels, groups, cut), Tally(levels, groups, cut)
        if isinstance(scores, Listed) and is_listed:
            _count_listed(scores, graph, space, order, tallies)
            break
        sample = (limits.sampled_pairs, rng) if is_sampled else None
        codes, found = _count_tiles(scores, graph, space, order, tallies, sample)
        if is_sampled:
            break
        # Where `pairs` rounds otherwise than `tile`, ties would all break one way. Count again.
        from_tiles = found[np.argsort(codes)][
            np.searchsorted(np.sort(codes), edges[0] * space.nodes + edges[1])
        ]
        is_consistent, values = np.array_equal(from_tiles, values), from_tiles
        if is_consistent:
            break
    for tally in tallies:
        tally.finish()
    same = SameGroup(graph.groups[0]).pairs(*edges) > 0
    return Counts(edges, level, group, same, *tallies, in_space, space.size - in_space, is_sampled)
