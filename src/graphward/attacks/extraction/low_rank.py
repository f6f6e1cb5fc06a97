"""The linear algebra of completing a matrix of nearly low rank from a few of its rows."""

import numpy as np

from graphward.core.arrays import Array

_RIDGES = 10.0 ** np.arange(-13, 0.5, 0.5)  # as shares of the largest squared singular value
_DIAGONAL_ROUNDS = 8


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


def with_diagonal(matrix: Array) -> Array:
    """A symmetric matrix whose unknown diagonal is filled in, so as to keep its rank low."""
    filled, size = matrix.copy(), len(matrix)
    np.fill_diagonal(filled, np.abs(matrix).max(axis=1))
    for round_ in range(_DIAGONAL_ROUNDS):
        values, vectors = np.linalg.eigh(filled)
        # A rank that grows keeps a wrong entry from being explained as a direction of its own.
        rank = size * (round_ + 1) // (2 * _DIAGONAL_ROUNDS)
        rest = vectors[:, np.argsort(-np.abs(values))[max(rank, 1) :]]
        outside = rest @ rest.T
        # The change of the diagonal that leaves the least outside the leading directions.
        excess = np.einsum("ij,ji->i", outside @ filled, outside)
        filled -= np.diag(np.linalg.solve(outside**2 + 1e-6 * np.eye(size), excess))
    return filled
