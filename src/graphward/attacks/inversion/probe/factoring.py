"""Rank pairs by a non-negative square root of a rough influence matrix.

One layer's weights W give two layers' influence W². A pair that is not an edge can have no weight
in W without putting influence where none was measured, so fitting W² wears its weight away. This
needs neither exact sizes nor the kind of layer, which `roots` does.
"""

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, Features

_STEPS = 12
_STRIDE = 1.7  # times the multiplicative step that is sure to lower the KL divergence
_PRODUCT_TERMS = 10_000_000  # in one step
_WEAKEST_START = 0.15  # of the typical entries at a pair's two ends
_WORN_AWAY = 0.01
_TINY = 1e-30


def _without_diagonal(matrix: Features) -> Features:
    return sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))


def _relative(matrix: Features, units: Array) -> Features:
    """Each entry over the geometric mean of the units at its two ends."""
    scaling = sparse.diags_array((units + _TINY) ** -0.5)
    return sparse.csr_array(scaling @ matrix @ scaling)


def _typical(matrix: Features) -> Array:
    """The mean entry of each row, where each counts by its own size."""
    return matrix.power(2).sum(axis=1) / (matrix.sum(axis=1) + _TINY)


def _against_largest(matrix: Features) -> Features:
    return _relative(matrix, matrix.max(axis=1).toarray().ravel())


def _step(root: Features, square: Features) -> Features:
    totals = square.sum(axis=1) + _TINY
    for _ in range(4):
        root = _relative(root, np.sqrt(root @ root.sum(axis=1) / totals))
    made, sums = root @ root, root.sum(axis=1)
    made.data = 1 / made.data
    wanted = (square.multiply(made) @ root).multiply(root > 0)
    gains = sparse.coo_array(wanted + wanted.T)
    gains.data = (gains.data / (sums[gains.row] + sums[gains.col])) ** _STRIDE
    root = sparse.csr_array(root.multiply(gains))
    return sparse.csr_array(root.multiply(_against_largest(root) > _WORN_AWAY))


def by_square_root(influence: Features) -> Features:
    """Symmetric scores in (0, 1] for each pair of which either end moved the other."""
    influence = influence.astype(np.float64)
    square = sparse.csr_array(influence.multiply(influence.T).sqrt())
    between = _without_diagonal(square)
    either = _against_largest(_without_diagonal(influence + influence.T))
    if not between.nnz:
        return either
    strengths = _relative(between, _typical(between))
    entries = sparse.coo_array(strengths)
    order = np.argsort(-entries.data, kind="stable")
    terms = np.cumsum(np.diff(square.indptr)[entries.row[order]])
    weakest = max(entries.data[order[terms <= _PRODUCT_TERMS][-1]], _WEAKEST_START)
    root = between.multiply(strengths.multiply(strengths >= weakest))
    root = sparse.csr_array(root + sparse.diags_array(_typical(root)))
    for _ in range(_STEPS):
        root = _step(root, square)
    # The pairs that wore away still rank above those that never moved each other.
    return 0.95 * _against_largest(_without_diagonal(root)) + 0.05 * either
