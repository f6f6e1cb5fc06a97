"""The demo graph, a seeded, degree-corrected block model.

Classes divide into small communities, whose members link to each other most and resemble each
other most, as in citation and social graphs.
"""

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.core.arrays import Array
from graphward.core.seeds import stream
from graphward.graph.catalogue import DEMO
from graphward.graph.draft import Draft
from graphward.graph.inputs import GivenEdges, undirected

_CLASS_SHARES = (0.28, 0.24, 0.2, 0.16, 0.12)
CLASSES = len(_CLASS_SHARES)
_REACH = (0.5, 0.28, 0.22)  # shares of edges drawn within a community, within a class, anywhere


def draw_blocks(nodes: int, community_size: int, rng: Generator) -> tuple[Array, Array]:
    """The class and the community of each node."""
    y = rng.choice(CLASSES, nodes, p=_CLASS_SHARES)
    per_class = max(nodes // (community_size * CLASSES), 1)
    return y, y * per_class + rng.integers(per_class, size=nodes)


def _pairs_within(groups: Array, weights: Array, count: int, rng: Generator) -> Array:
    """Pairs of nodes of one group, with both ends drawn in proportion to their weight."""
    order = np.argsort(groups, kind="stable")
    ends, masses = np.cumsum(weights[order]), np.bincount(groups, weights)

    def node_at(points: Array) -> Array:
        return order[np.minimum(np.searchsorted(ends, points), len(order) - 1)]

    first = node_at(np.sort(rng.random(count)) * ends[-1])
    group = groups[first]
    return np.stack([first, node_at(np.cumsum(masses)[group] - rng.random(count) * masses[group])])


def draw_edges(y: Array, communities: Array, count: int, rng: Generator) -> GivenEdges:
    """Exactly `count` distinct edges, in both directions. Degrees have a Pareto tail."""
    nodes = len(y)
    weights = np.minimum(1 + rng.pareto(2.0, nodes), np.sqrt(nodes))
    edges = np.empty((2, 0), dtype=np.int64)
    while (missing := count - edges.shape[1]) > 0:
        levels = zip((communities, y, y * 0), rng.multinomial(missing, _REACH), strict=True)
        drawn = [_pairs_within(groups, weights, share, rng) for groups, share in levels]
        edges = undirected(np.concatenate([edges, *drawn], axis=1), nodes)
    return GivenEdges(np.concatenate([edges, edges[::-1]], axis=1))


def demo_draft() -> Draft:
    """1,200 papers in five fields, each a bag of words from its community, field or anywhere."""
    nodes, vocabulary, words = 1200, 400, 18
    rng = stream(0, DEMO)
    y, communities = draw_blocks(nodes, 30, rng)
    field_words = rng.integers(vocabulary, size=(CLASSES, 30))
    community_words = rng.integers(vocabulary, size=(communities.max() + 1, 12))
    sources = [
        field_words[y[:, None], rng.integers(30, size=(nodes, words))],
        community_words[communities[:, None], rng.integers(12, size=(nodes, words))],
        rng.integers(vocabulary, size=(nodes, words)),
    ]
    chosen = np.choose(rng.choice(3, (nodes, words), p=(0.17, 0.15, 0.68)), sources)
    entries = np.ones(chosen.size), (np.repeat(np.arange(nodes), words), chosen.ravel())
    return Draft(
        name=DEMO,
        x=sparse.csr_array(entries, shape=(nodes, vocabulary)).sign(),
        edges=draw_edges(y, communities, 3000, rng),
        y=y,
        class_names=("astronomy", "biology", "chemistry", "economics", "geology"),
    )
