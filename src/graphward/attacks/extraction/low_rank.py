"""The linear algebra of completing a matrix of nearly low rank from a few of its rows."""

import numpy as np
from numpy.random import Generator

from graphward.core.arrays import Array

_RIDGES = 10.0 ** np.arange(-13, 0.5, 0.5)  # as shares of the largest squared singular value
_SPLITS, _FOLDS = 5, 10


def spanning_rows(matrix: Array, count: int) -> Array:
    """Rows chosen one by one, each to explain the most of what the earlier ones leave."""
    gram = matrix @ matrix.T
    floor = 1e-14 * np.trace(gram) + np.finfo(float).eps
    chosen: list[int] = []
    for _ in range(count):
        lengths = np.maximum(np.diag(gram), 0) + floor
        gains = np.einsum("ij,ij->i", gram, gram) / lengths
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        gram -= np.outer(gram[best], gram[best] / lengths[best])
    return np.array(chosen)


def ridge_inverse(known: Array, wanted: Array) -> Array:
    """The P for which `known @ P @ wanted` best predicts a row of `wanted` that is left out."""
    u, values, vt = np.linalg.svd(known, full_matrices=False)
    projected, scale = u.T @ wanted, max(values[0] ** 2, np.finfo(float).eps)
    outside = ((wanted - u @ projected) ** 2).sum()
    inside = (projected**2).sum(axis=1)

    def cross_validated(ridge: float) -> float:
        """Generalised cross-validation (Golub, Heath and Wahba 1979)."""
        lost = ridge / (values**2 + ridge)
        return (outside + lost**2 @ inside) / (len(known) - len(values) + lost.sum()) ** 2

    ridge = min(_RIDGES * scale, key=cross_validated)
    return (vt.T * (values / (values**2 + ridge))) @ u.T


def with_diagonal(matrix: Array, rng: Generator) -> Array:
    """A symmetric matrix of nearly low rank, with its unknown diagonal filled in.

    An entry follows from its row and column, through a block that holds no diagonal entry.
    """
    size = len(matrix)
    if size < 4:
        return matrix + np.diag(matrix.max(axis=1))
    estimates = np.zeros((_SPLITS, size))
    for estimate in estimates:
        for fold in np.array_split(rng.permutation(size), min(_FOLDS, size)):
            rows, columns = np.array_split(rng.permutation(np.setdiff1d(range(size), fold)), 2)
            own = matrix[np.ix_(rows, fold)]
            weights = ridge_inverse(matrix[np.ix_(rows, columns)], own) @ own
            estimate[fold] = (matrix[np.ix_(columns, fold)] * weights).sum(axis=0)
    return matrix + np.diag(np.median(estimates, axis=0))
