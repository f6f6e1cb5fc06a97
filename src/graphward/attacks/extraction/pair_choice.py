"""Ways to choose which pairs a thief asks about, after GraphIP-Bench's attacks on links."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.graph.links.pairs import Pairs
from graphward.models.links.network import has_features

Priority = Callable[[Array, Array], Array]  # of sources with their destinations

_CANDIDATES_PER_QUERY, _MOST_SPARE_CANDIDATES = 16, 2**20
_PAIRS_AT_ONCE, _CENTRES = 2**13, 10


def first_by(
    priority: Priority, pairs: Pairs, count: int, rng: Generator, without: Array | None = None
) -> Array:
    """The `count` pairs of highest priority, among a random sample that is many times larger."""
    size = min(count * _CANDIDATES_PER_QUERY, count + _MOST_SPARE_CANDIDATES)
    drawn = pairs.sample(size, rng, without)
    parts = np.array_split(drawn, len(drawn) // _PAIRS_AT_ONCE + 1)
    priorities = np.concatenate([priority(*pairs.ends(part)) for part in parts])
    return drawn[np.argsort(-priorities, kind="stable")[:count]]


def _linked_nodes(known: Inputs) -> Array:
    if not known.edges.size:
        raise NotApplicableError(
            "This way to choose pairs needs some of the edges. Pass --a-ratio, or --regime both."
        )
    return np.flatnonzero(known.degrees)


def by_degree(known: Inputs, pairs: Pairs, rng: Generator) -> Priority:
    _linked_nodes(known)
    return lambda sources, ends: (known.degrees[sources] + 1.0) * (known.degrees[ends] + 1.0)


def by_nearness(known: Inputs, pairs: Pairs, rng: Generator) -> Priority:
    """Pairs whose ends are both few hops from one of a few random nodes."""
    centres = rng.permutation(_linked_nodes(known))[:_CENTRES]
    hops = dijkstra(known.adjacency, indices=centres, unweighted=True, min_only=True)
    return lambda sources, ends: -np.maximum(hops[sources], hops[ends])


def by_similarity(known: Inputs, pairs: Pairs, rng: Generator) -> Priority:
    if not (pairs.is_one_kind and has_features(known)):
        raise NotApplicableError(
            "This way to choose pairs needs features that both ends of a link have. Use another."
        )
    x = sparse.csr_array(known.x)
    lengths = np.maximum(np.sqrt(x.multiply(x).sum(axis=1)), np.finfo(np.float32).eps)
    unit = sparse.csr_array(sparse.diags_array(1 / lengths) @ x)
    return lambda sources, ends: unit[sources].multiply(unit[ends]).sum(axis=1)


PRIORITIES = {"degree": by_degree, "nearby": by_nearness, "similar": by_similarity}
