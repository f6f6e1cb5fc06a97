"""Solve two layers by deduction, which stays sparse.

A pair's total is A_uv (c_u + c_v) + Σ_w c_w, where w runs over its common neighbours. A node's
share c is one over its degree, or one where messages are summed. Degrees count the self-loop. Sure
edges bound the sum from below and possible ones from above, and each pair that is decided tightens
the bounds of the others.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.core.arrays import Array, Features, dense
from graphward.graph.inputs import Inputs

_PRODUCT_TERMS = 1_000_000_000  # in all rounds together
_ROUNDS = 40
_WITNESSES = 3
_NOISE = 0.004  # of a measured total
_ROOM = 0.97  # of a term that has to fit into a total


class Bounds(NamedTuple):
    sure: Array
    possible: Array  # the sure edges included


def structure(edges: Array, nodes: int) -> Inputs:
    return Inputs(np.zeros((nodes, 0), np.float32)).with_edges(edges)


def _through_neighbours(adjacency: Features, shares: Array, asked: Array) -> Array:
    """For each asked pair, Σ c_w over its common neighbours w."""
    weighted = sparse.csr_array(sparse.diags_array(shares) @ adjacency)
    sums = np.zeros(asked.shape[1])
    for top in range(0, len(shares), 2000):
        part = np.flatnonzero((asked[0] >= top) & (asked[0] < top + 2000))
        if len(part):
            product = adjacency[top : top + 2000] @ weighted
            product.sort_indices()
            sums[part] = product[asked[0, part] - top, asked[1, part]]
    return sums


def _leaves_no_trace(
    asked: Array, sure: Features, spare: Features, shares: Array, rng: Generator
) -> Array:
    """An edge (u, w) would add c_w between u and each neighbour of w. Try a few of those."""
    refuted = np.zeros(asked.shape[1], dtype=bool)
    for u, w in (asked, asked[::-1]) * _WITNESSES:
        counts = np.diff(sure.indptr)[w]
        if len(at := np.flatnonzero((counts > 0) & ~refuted)):
            witness = sure.indices[sure.indptr[w[at]] + rng.integers(counts[at])]
            refuted[at] = dense(spare[u[at], witness]) < 0.7 * shares[w[at]]
    return refuted


def eliminate(totals: Features, shares: Array, degrees: Array, rng: Generator) -> Bounds:
    nodes, upper = len(degrees), sparse.triu(totals, k=1, format="coo")
    pairs, total = np.stack([upper.row, upper.col]).astype(np.int64), upper.data
    direct = shares[pairs].sum(axis=0)
    plausible = total * (1 + _NOISE) > _ROOM * direct
    pairs, total, direct = pairs[:, plausible], total[plausible], direct[plausible]
    is_sure, is_open, work = np.zeros(len(total), bool), np.ones(len(total), bool), 0
    for _ in range(_ROUNDS):
        sure, possible = (structure(pairs[:, kept], nodes) for kept in (is_sure, is_sure | is_open))
        work += (possible.degrees**2).sum()
        if not is_open.any() or work > _PRODUCT_TERMS:
            break
        at = np.flatnonzero(is_open)
        asked, looped = pairs[:, at], sure.adjacency + sparse.eye_array(nodes)
        spare = sparse.csr_array((1 + _NOISE) * totals - looped @ (looped * shares[:, None]))
        spare.sort_indices()
        reachable = _through_neighbours(possible.adjacency, shares, asked)
        is_edge = (1 - _NOISE) * total[at] > reachable
        is_edge |= (possible.degrees <= degrees - 1)[asked].any(axis=0)
        is_not = dense(spare[asked[0], asked[1]]) < _ROOM * direct[at]
        is_not |= (sure.degrees >= degrees - 1)[asked].any(axis=0)
        is_not |= _leaves_no_trace(asked, sure.adjacency, spare, shares, rng)
        if not (is_edge | is_not).any():
            break
        is_sure[at[is_edge & ~is_not]] = True
        is_open[at[is_edge | is_not]] = False
    return Bounds(pairs[:, is_sure], pairs[:, is_sure | is_open])
