"""Array types, and the few operations that must treat dense and sparse features alike."""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# A float32 matrix with one row per node: a NumPy array or a SciPy `csr_array`.
Features: TypeAlias = Any

# Above this share of non-zeros, a dense product is the quicker one.
SPARSE_BELOW = 0.4
TOO_MANY_TO_COPY = 2**24  # entries of dense features
FEW_ENTRIES = 2**16  # up to which rows are quicker dense, however empty


def as_features(matrix: Any) -> Features:
    """Any matrix as float32 features, stored sparse when most entries are zero."""
    if not sparse.issparse(matrix):
        matrix = np.ascontiguousarray(matrix, dtype=np.float32)
        if np.count_nonzero(matrix) >= SPARSE_BELOW * matrix.size:
            return matrix
    matrix = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if matrix.nnz >= SPARSE_BELOW * matrix.shape[0] * matrix.shape[1]:
        return matrix.toarray()
    return matrix


def dense(matrix: Features) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def dense_rows(matrix: Features, rows: Array) -> Array:
    """As `dense(matrix[rows])`, without the overhead that SciPy has for a few rows."""
    if not sparse.issparse(matrix) or matrix.format != "csr" or not matrix.has_canonical_format:
        return dense(matrix[rows])
    starts = matrix.indptr[:-1][rows]
    lengths = matrix.indptr[1:][rows] - starts
    found, entries = np.zeros((len(rows), matrix.shape[1]), matrix.dtype), runs(starts, lengths)
    found[np.arange(len(rows)).repeat(lengths), matrix.indices[entries]] = matrix.data[entries]
    return found


def stack_rows(blocks: Sequence[Features]) -> Features:
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def scale_rows(matrix: Features, factors: Array) -> Features:
    factors = factors.astype(matrix.dtype)
    if sparse.issparse(matrix):
        return sparse.csr_array(sparse.diags_array(factors) @ matrix)
    return matrix * factors[:, None]


def with_values(matrix: Any, values: Array) -> Any:
    """A CSR matrix with other stored values, which shares its indices."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def replace_rows(matrix: Features, rows: Array, values: Features) -> Features:
    """A copy of `matrix` whose distinct `rows` hold `values`."""
    if not sparse.issparse(matrix):
        replaced = matrix.copy()
        replaced[rows] = dense(values)
        return replaced
    source = np.arange(matrix.shape[0])
    source[rows] = matrix.shape[0] + np.arange(len(rows))
    return stack_rows([matrix, values.astype(matrix.dtype)])[source]


def column_range(matrix: Features) -> tuple[Array, Array]:
    """The least and the greatest value of each column."""
    return dense(matrix.min(axis=0)).ravel(), dense(matrix.max(axis=0)).ravel()


def row_norms(matrix: Features) -> Array:
    if sparse.issparse(matrix):
        return np.sqrt(matrix.multiply(matrix).sum(axis=1))
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))  # `norm` would square a whole copy


def unit_rows(matrix: Features) -> Features:
    """Rows scaled to length one. Zero rows stay zero."""
    norms = row_norms(matrix)
    return scale_rows(matrix, 1 / np.where(norms > 0, norms, 1))


def as_regressors(matrix: Features, most: int = 4096) -> Features:
    """The columns that vary, with equal ranges, in rows whose mean squared length is one.

    Past `most` columns, the fullest are kept.
    """
    if not matrix.shape[1]:
        return np.zeros((matrix.shape[0], 1))
    low, high = column_range(matrix)
    filled = (matrix != 0).sum(axis=0) * (high > low)
    kept = np.sort(np.argsort(-filled, kind="stable")[: np.clip(np.count_nonzero(filled), 1, most)])
    matrix, low, high = matrix[:, kept].astype(np.float64), low[kept], high[kept]
    if not sparse.issparse(matrix):
        matrix = matrix - matrix.mean(axis=0)
    matrix = matrix @ sparse.diags_array(1 / np.where(high > low, high - low, np.inf))
    return matrix / max(float(np.sqrt(np.mean(row_norms(matrix) ** 2))), 1e-12)


def centred_log(probabilities: Array, floor: float = 1e-30) -> Array:
    """The logits behind probabilities, up to the constant that softmax forgets."""
    logs = np.log(np.maximum(probabilities, floor))
    # `mean` is several times slower along a handful of classes.
    return logs - np.einsum("...c->...", logs)[..., None] / logs.shape[-1]


def margins(scores: Array) -> Array:
    """The lead of each row's top class over the next."""
    top = np.partition(scores, -2, axis=1)[:, -2:]
    return top[:, 1] - top[:, 0]


def runs(starts: Array, lengths: Array) -> Array:
    """The numbers from each start on, as many as its length, one run after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def distinct(numbers: Array) -> Array:
    """As `np.unique`, whose hashing is some fifty times slower on a million whole numbers."""
    ordered = np.sort(numbers, axis=None)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]]


def is_among(numbers: Array, others: Array) -> Array:
    """As `np.isin`, which would call `np.unique`."""
    ordered = np.sort(others, axis=None)
    if not len(ordered):
        return np.zeros(np.shape(numbers), dtype=bool)
    return ordered[np.searchsorted(ordered[:-1], numbers)] == numbers


def digest(*parts: Any) -> str:
    """A short hash of arrays, sparse matrices and plain values."""
    state = hashlib.sha256()
    for part in parts:
        if sparse.issparse(part):
            csr = sparse.csr_array(part).sorted_indices()
            indices = [csr.indptr.astype(np.int64), csr.indices.astype(np.int64)]
            state.update(digest(csr.shape, csr.data, *indices).encode())
        elif isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(repr(part.tolist() if isinstance(part, np.ndarray) else part).encode())
    return state.hexdigest()[:16]
