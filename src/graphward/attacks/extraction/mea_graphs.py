"""The attack graphs of Wu, Yang, Pan and Yuan (AsiaCCS 2022)."""

from typing import Any

import numpy as np
from scipy import sparse

from graphward.access.view import ExtractionView
from graphward.attacks.extraction.steps import most_similar
from graphward.core.arrays import Array, Features, replace_rows, scale_rows
from graphward.graph.inputs import Inputs

_ROWS_AT_ONCE = 4096


def _two_hops_from(graph: Inputs, nodes: Array) -> Any:
    """A 0/1 row for each of `nodes`, marking those exactly two edges away."""
    near = graph.adjacency[nodes]
    own = sparse.eye_array(graph.nodes, dtype=np.float32, format="csr")[nodes]
    return ((near @ graph.adjacency > 0) > (near + own > 0)).astype(np.float32)


def _pooled(links: Any, spread: Array, view: ExtractionView) -> Features:
    """For each row u, the sum of x_v / √(n_u · spread_v) over its n_u linked, granted nodes v."""
    weights = view.has_features / np.sqrt(np.maximum(spread, 1))
    granted = np.maximum(links @ view.has_features.astype(np.float32), 1)
    mixing = scale_rows(links @ sparse.diags_array(weights.astype(np.float32)), granted**-0.5)
    return mixing @ view.graph.x


def synthesised_graph(view: ExtractionView, queried: Array, alpha: float) -> Inputs:
    """The granted graph, with features made up for the queried nodes' neighbours that lack any."""
    graph = view.graph
    missing = graph.within(queried, 1)
    missing = missing[~view.has_features[missing]]
    if not len(missing):
        return graph
    far = _two_hops_from(graph, missing)
    sources = np.unique(far.indices)
    sources = sources[view.has_features[sources]]
    two_hop_counts = np.zeros(graph.nodes)
    for start in range(0, len(sources), _ROWS_AT_ONCE):
        some = sources[start : start + _ROWS_AT_ONCE]
        two_hop_counts[some] = _two_hops_from(graph, some).sum(axis=1)
    near = _pooled(graph.adjacency[missing], graph.degrees, view)
    made_up = alpha * near + (1 - alpha) * _pooled(far, two_hop_counts, view)
    return graph.with_features(replace_rows(graph.x, missing, made_up))


def similarity_graph(x: Features, neighbours: int) -> Inputs:
    """Each row linked to its most cosine-similar ones, in both directions."""
    nearest, cosines = most_similar(x, x, neighbours + 1)  # one of them is the row itself
    pairs = np.stack([np.repeat(np.arange(x.shape[0]), nearest.shape[1]), nearest.ravel()])
    return Inputs(x).with_edges(pairs[:, cosines.ravel() > 0])


def shadow_nodes(graph: Inputs, pool: Array, count: int, patch: int) -> Array:
    """`count` nodes of the pool in small connected patches, so that their subgraph has edges.

    Each node joins the earliest node, in the pool's order, among itself and its neighbours.
    """
    centre = np.arange(len(pool))
    early, late = graph.subgraph(pool).edges
    np.minimum.at(centre, late, early)
    order = np.argsort(centre, kind="stable")
    place_in_patch = np.arange(len(pool)) - np.searchsorted(centre[order], centre[order])
    return pool[order[np.argsort(place_in_patch >= patch, kind="stable")][:count]]
