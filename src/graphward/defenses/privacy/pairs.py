"""Number the pairs of nodes, and draw from them without listing them."""

import numpy as np
from numpy.random import Generator

from graphward.core.arrays import Array
from graphward.graph.links.pairs import Pairs


def pair_count(nodes: int) -> int:
    return nodes * (nodes - 1) // 2


def _first_numbers(nodes: int) -> Array:
    low = np.arange(nodes, dtype=np.int64)
    return low * (2 * nodes - low - 1) // 2


def numbers_of(pairs: Array, nodes: int) -> Array:
    """Each pair's place in the sorted list of all pairs. The lower node comes first."""
    return _first_numbers(nodes)[pairs[0]] + pairs[1] - pairs[0] - 1


def pairs_of(numbers: Array, nodes: int) -> Array:
    first = _first_numbers(nodes)
    low = np.searchsorted(first, numbers, side="right") - 1
    return np.stack([low, numbers - first[low] + low + 1])


def _skipping(ranks: Array, taken: Array) -> Array:
    """The whole numbers of these ranks among those not in the sorted `taken`."""
    return ranks + np.searchsorted(taken - np.arange(len(taken)), ranks, side="right")


def draw_distinct(total: int, count: int, rng: Generator, taken: Array | None = None) -> Array:
    """A uniform, sorted set of `count` numbers below `total`, none of them in the sorted `taken`.

    Its memory follows `count`, where `Generator.choice` may list all of `total`.
    """
    if taken is not None:
        return _skipping(draw_distinct(total - len(taken), count, rng), taken)
    drawn = np.zeros(0, dtype=np.int64)
    while len(drawn) < count:
        ranks = np.sort(rng.integers(total - len(drawn), size=count - len(drawn)))
        new = _skipping(ranks[np.diff(ranks, prepend=-1) > 0], drawn)
        drawn = np.sort(np.concatenate([drawn, new]), kind="stable")
    return drawn


def link_numbers(links: Array, pairs: Pairs) -> Array:
    """Each canonical link's place among the pairs that its relation allows."""
    ends = np.stack(pairs.ends(links)) - [[pairs.sources.start], [pairs.destinations.start]]
    if pairs.is_one_kind:
        return numbers_of(ends, len(pairs.sources))
    return ends[0] * len(pairs.destinations) + ends[1]


def numbered_links(numbers: Array, pairs: Pairs) -> Array:
    """The (2, E) edges that have these `link_numbers`."""
    if pairs.is_one_kind:
        ends = pairs_of(numbers, len(pairs.sources))
    else:
        ends = np.stack(np.divmod(numbers, len(pairs.destinations)))
    return ends + np.array([[pairs.sources.start], [pairs.destinations.start]])
