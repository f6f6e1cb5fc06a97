"""Seeded synthetic graphs: the demo, and one of any size for measuring scale.

Both are degree-corrected block models. Classes divide into small communities, whose members link
to each other most and resemble each other most, as in citation and social graphs.
"""

from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.core.arrays import Array, dense
from graphward.core.errors import InputError
from graphward.core.files import output_folder
from graphward.core.memory import require
from graphward.core.seeds import stream
from graphward.graph.catalogue import DEMO
from graphward.graph.draft import Draft, finish
from graphward.graph.inputs import GivenEdges, undirected
from graphward.graph.labelled import Graph

_CLASS_SHARES = (0.28, 0.24, 0.2, 0.16, 0.12)
_CLASSES = len(_CLASS_SHARES)
_REACH = (0.5, 0.28, 0.22)  # shares of edges drawn within a community, within a class, anywhere
_MEAN_DEGREE = 10
_FEATURES = 128


def _blocks(nodes: int, community_size: int, rng: Generator) -> tuple[Array, Array]:
    """The class and the community of each node."""
    y = rng.choice(_CLASSES, nodes, p=_CLASS_SHARES)
    per_class = max(nodes // (community_size * _CLASSES), 1)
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


def _edges(y: Array, communities: Array, count: int, rng: Generator) -> GivenEdges:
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
    y, communities = _blocks(nodes, 30, rng)
    field_words = rng.integers(vocabulary, size=(_CLASSES, 30))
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
        edges=_edges(y, communities, 3000, rng),
        y=y,
        class_names=("astronomy", "biology", "chemistry", "economics", "geology"),
    )


def synthetic_graph(nodes: int, seed: int = 0) -> Graph:
    """A graph with mean degree 10, 128 dense features and five homophilous classes."""
    if nodes < 50:
        raise InputError(f"A synthetic graph of {nodes} nodes is too small. Ask for 50 or more.")
    require(2000 * nodes, f"A synthetic graph of {nodes:,} nodes", "Ask for fewer nodes.")
    rng = stream(seed, "synthetic")
    y, communities = _blocks(nodes, 100, rng)
    centres = 0.2 * rng.standard_normal((communities.max() + 1, _FEATURES), dtype=np.float32)
    x = rng.standard_normal((nodes, _FEATURES), dtype=np.float32)
    x += centres[communities]
    x += (0.08 * rng.standard_normal((_CLASSES, _FEATURES), dtype=np.float32))[y]
    draft = Draft(
        name=f"synthetic-{nodes}",
        x=x,
        edges=_edges(y, communities, nodes * _MEAN_DEGREE // 2, rng),
        y=y,
        feature_names=tuple(f"f{column}" for column in range(_FEATURES)),
        keeps_edges=False,
    )
    return finish(draft)


def write_parquet(graph: Graph, folder: Path | str) -> None:
    """Write `nodes.parquet` and `edges.parquet`, with each edge once, into a new folder."""
    import pandas as pd

    inputs = graph.inputs
    require(8 * inputs.nodes * inputs.features, "A table of these features", "Use a smaller graph.")
    names = graph.feature_names or [f"f{column}" for column in range(inputs.features)]
    numbered = np.array_equal(graph.ids, np.arange(inputs.nodes).astype(str))
    ids = np.arange(inputs.nodes) if numbered else graph.ids
    table = pd.DataFrame(dense(inputs.x), columns=list(names), copy=False)
    table.insert(0, "id", ids)
    table.insert(1, "label", np.array([*graph.class_names, ""])[graph.y])
    edges = pd.DataFrame({"source": ids[inputs.edges[0]], "target": ids[inputs.edges[1]]})
    with output_folder(folder) as staging:
        table.to_parquet(staging / "nodes.parquet", index=False, use_dictionary=False)
        edges.to_parquet(staging / "edges.parquet", index=False)
