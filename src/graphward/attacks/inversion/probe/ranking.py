"""Normalised influence: the ranking of pairs where the graph itself cannot be solved for."""

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.attacks.inversion.probe.instrument import Instrument
from graphward.core.arrays import Array, Features

_SETTLED = 1e-4
_NEARLY_SETTLED = 3e-3


def _off_diagonal(matrix: Features) -> tuple[Array, Array, Array]:
    entries = sparse.coo_array(matrix)
    kept = entries.row != entries.col
    return entries.row[kept], entries.col[kept], entries.data[kept].astype(np.float64)


def by_own_response(matrix: Features) -> Features:
    """Each source's influence as a share of its influence on itself, or else of its largest."""
    sources, moved, amounts = _off_diagonal(matrix)
    own = np.maximum(matrix.diagonal(), matrix.max(axis=1).toarray().ravel())
    return sparse.csr_array((amounts / own[sources], (sources, moved)), shape=matrix.shape)


def typical_influence(tool: Instrument, nodes: int, probes: int, rng: Generator) -> Array:
    """For each node, the size of the influences on it, where each counts by its own size.

    When random sets of other nodes are pushed, its movement has a variance of Σ M² and a mean of
    Σ M, up to constants. A hub hears many small influences, and so barely varies.
    """
    counts, sums, squares = np.zeros((3, nodes))
    for _ in range(probes):
        is_still = rng.random(nodes) > 0.3
        moved = tool.everywhere(1.0 * ~is_still) * is_still
        counts, sums, squares = counts + is_still, sums + moved, squares + moved**2
    means = sums / counts.clip(min=1)
    typical = (squares / counts.clip(min=1) - means**2) / (means + 1e-30)
    is_known = typical > 0
    return np.where(is_known, typical, typical[is_known].mean() if is_known.any() else 1)


def by_typical(matrix: Features, typical: Array) -> Features:
    """Influence over the root of what is typical for the moved node, which lifts a hub's edges."""
    return sparse.csr_array(matrix @ sparse.diags_array(typical**-0.5))


def by_degree(matrix: Features, degrees: Array, *, two_layers: bool = False) -> Features:
    """Rank each source's pairs, so that the best d - 1 of them score above one half.

    `matrix` is a power of Â. With two layers, an edge that is in no triangle has an exact total,
    and no edge has a smaller one.
    """
    sources, moved, amounts = _off_diagonal(matrix)
    totals = amounts * np.sqrt(degrees[sources] * degrees[moved])
    ratio = totals / (1 / degrees[sources] + 1 / degrees[moved])
    is_exact, is_short = two_layers & (np.abs(ratio - 1) < 2e-3), two_layers & (ratio < 0.97)
    order = np.lexsort((-totals, is_short, ~is_exact, sources))
    place = np.empty(len(order))
    place[order] = np.arange(len(order)) - np.searchsorted(sources[order], sources[order])
    scores = 1 / (1 + (place + 0.5) / np.maximum(degrees[sources] - 1, 0.5))
    scores = np.where(is_exact, 1, np.where(is_short, scores / 2, scores))
    return sparse.csr_array((scores, (sources, moved)), shape=matrix.shape)


def top_eigenvector(tool: Instrument, nodes: int, probes: int) -> tuple[Array, float]:
    """By Lanczos steps, each of which is one probe of every node at once. Also its eigenvalue."""
    level = tool.everywhere(np.ones(nodes))
    basis, images = [np.full(nodes, nodes**-0.5)], [level * nodes**-0.5]
    vector, value = level / np.linalg.norm(level), float(level.mean())
    best: tuple[float, Array, float] = np.inf, vector, value
    for _ in range(probes - 1):
        fresh = images[-1] - sum(known * (known @ images[-1]) for known in basis)
        if np.linalg.norm(fresh) < _SETTLED * value:
            break
        basis.append(fresh / np.linalg.norm(fresh))
        # Only sizes are read, so the shares must stay positive: lift them, and take the lift off.
        low, span = basis[-1].min(), np.ptp(basis[-1])
        images.append(span * tool.everywhere((basis[-1] - low) / span) + low * level)
        small = np.array([[known @ image for image in images] for known in basis])
        values, vectors = np.linalg.eigh((small + small.T) / 2)
        value, weights = float(values[-1]), vectors[:, -1]
        vector, image = (sum(map(np.multiply, weights, parts)) for parts in (basis, images))
        residual = float(np.linalg.norm(image - value * vector)) / value
        if residual < best[0]:
            # The image is one product further on than the vector, and costs no probe.
            best = residual, image / np.linalg.norm(image), value
        # Once the residual is down to the rounding of the answers, more steps would fit that.
        if residual < _SETTLED or (best[0] < _NEARLY_SETTLED and residual > best[0]):
            break
    return np.abs(best[1]), best[2]


def sampled_degrees(vector: Array, returns: Array, sources: Array) -> tuple[Array, bool]:
    """Degrees from the top eigenvector, and whether they came out as whole numbers.

    `returns` is the diagonal of Â^L, whose mean product with the degrees is one for two layers.
    """
    shape = np.maximum(vector**2, 1e-30)
    degrees = shape / max(np.mean(shape[sources] * returns[sources]), 1e-30)
    low = np.sort(degrees[:100_000])[: max(min(len(degrees), 100_000) // 2, 1)][::-1][::5]
    scales = np.geomspace(0.6, 1.4, 800)
    misses = np.abs((scaled := np.outer(scales, low[low > 1.4])) - scaled.round())
    if misses.size and (typical := misses.mean(axis=1)).min() < 0.08:
        return (degrees * scales[typical.argmin()]).round().clip(min=1), True
    return degrees.clip(min=1), False
