"""Read served links from the factors of a link predictor's scores, or from its embeddings."""

import numpy as np
from numpy.random import Generator
from torch import Tensor

from graphward.attacks.inversion.scores import PairScores, Product, Sum
from graphward.core.arrays import Array, unit_rows

_SOFTENING = 1.001  # keeps the closeness of equal rows finite
_SCORE_WEIGHT, _CROWD_WEIGHT = 1.2, 0.4
_NEIGHBOURS, _CROWD_PAIRS, _TILE_ENTRIES = 10, 2**26, 2**22


class _Closeness(Product):
    """Minus the logarithm of the squared distance between unit rows."""

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return super().tile(rows, columns).neg_().add_(_SOFTENING).log_().neg_()

    def pairs(self, first: Array, second: Array) -> Array:
        return -np.log(_SOFTENING - super().pairs(first, second))


class _Damped(Product):
    """A product whose tails are drawn in, so that a few long rows do not fill the top."""

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return super().tile(rows, columns).asinh_()

    def pairs(self, first: Array, second: Array) -> Array:
        return np.arcsinh(super().pairs(first, second))


def _whitened(factors: Array, sides: tuple[Array, Array], cutoff: float) -> Array:
    """Unit rows from the singular vectors of the centred scores, which no linear map changes."""
    (left, first), (right, second) = (
        np.linalg.qr(factors[side] - factors[side].mean(axis=0, dtype=np.float64)) for side in sides
    )
    u, values, vt = np.linalg.svd(first @ second.T, full_matrices=False)
    kept = values >= cutoff**2 * values[0]
    rows = np.zeros((len(factors), kept.sum()), np.float32)
    if values[0] > 0:
        rows[sides[0]], rows[sides[1]] = left @ u[:, kept], right @ vt[kept].T
    return unit_rows(rows)


def _crowding(rows: Array, nodes: Array, rng: Generator) -> Array:
    """Each node's mean closeness to its nearest others: in a large graph, those of a sample."""
    others = rng.permutation(nodes)[: max(_CROWD_PAIRS // len(nodes), 256)]
    count, crowding = min(_NEIGHBOURS, len(others) - 1), np.zeros(len(rows))
    for own in np.array_split(nodes, len(nodes) * len(others) // _TILE_ENTRIES + 1):
        cosines = np.where(own[:, None] == others, -1, rows[own] @ rows[others].T)
        nearest = np.partition(cosines, -count, axis=1)[:, -count:]
        crowding[own] = -np.log(_SOFTENING - nearest).mean(axis=1)
    return crowding


def served_links(
    left: Array, right: Array, sides: tuple[Array, Array], cutoff: float, rng: Generator
) -> PairScores:
    """Scores that are high for the links that a model was served on, more than for likely ones.

    They add the model's own score to the closeness of the whitened factors. On one kind of node,
    closeness counts for less in a crowd (after Conneau et al. 2018).

    Args:
        left: A row for each node.
        right: The same, up to the signs of columns. The model's score is their product.
        sides: The sources and the destinations whose rows are known.
        cutoff: Directions with less than this share of the largest spread are dropped.
        rng: The source of every random choice.
    """
    spread = Product(left, right).pairs(*(rng.choice(side, 20_000) for side in sides)).std()
    scale = float(spread) ** -0.5 if spread > 0 else 0.0
    # A direction along which alike nodes score low is noise, or the decoder's own.
    rows = _whitened(left * ((left * right).sum(axis=0) > 0), sides, cutoff)
    parts: list[tuple[float, PairScores]] = [
        (1.0, _Closeness(rows)),
        (_SCORE_WEIGHT, _Damped(left * scale, right * scale)),
    ]
    if np.array_equal(*sides):
        both = np.column_stack([_crowding(rows, sides[0], rng), np.ones(len(rows))])
        parts.append((-_CROWD_WEIGHT, Product(both, both[:, ::-1])))
    return Sum(*parts)
