"""The one rule that rescales features, for every graph. A model keeps the scaling it learned with.

Adam moves every weight by about the learning rate, so a step moves a hidden unit by about the
learning rate times the row's sum. Rows that sum to hundreds (Amazon's bags of words, columns in
dollars) push every ReLU below zero within a few steps, and training stalls.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, Features, dense

LARGEST_ROW_SUM = 64.0
BAG_COLUMNS = 64  # fewer mostly-zero columns than this are a table's, not a vocabulary's
LARGEST_ENTRY = 16.0  # in a bag of words, as the root mean square of a column's non-zero entries
_CACHED_ENTRIES = 2**17
_MILD_SHIFT = 4.0  # in spreads. A larger one, taken off after a product, would cost it digits.


@dataclass(frozen=True, eq=False)
class Scaling:
    """Features become (x - shift) * scale."""

    shift: Array
    scale: Array

    @classmethod
    def none(cls, features: int) -> "Scaling":
        return cls(np.zeros(features, np.float32), np.ones(features, np.float32))

    @classmethod
    def fit(cls, x: Features) -> "Scaling":
        """Standardise continuous columns, rescale mostly-zero ones, then cap the mean row sum.

        0/1 columns are left alone, and so are word counts and the like: where most other columns
        are mostly zero, only those with large entries change. All-zero rows are ignored, since
        they stand for rows that a view hides.
        """
        rows, filled, total, squares, absolute = _column_sums(x)
        mean = total / rows
        spread = np.sqrt(np.maximum(squares / rows - mean**2, 0))
        entry = np.sqrt(squares / np.maximum(filled, 1))
        has_values, is_filled = (squares != filled) | (total != filled), filled > rows / 2
        is_bag_of_words = (has_values & ~is_filled).sum() > max(BAG_COLUMNS, is_filled.sum())
        changes = has_values & (entry > (LARGEST_ENTRY if is_bag_of_words else 0))
        is_continuous, varies = changes & is_filled, spread > 1e-7 * np.abs(mean)
        divisor = np.where(is_continuous & varies, spread, np.where(changes, entry, 1))
        row_sum = np.where(is_continuous, varies, absolute / rows / divisor).sum()
        if row_sum > LARGEST_ROW_SUM:
            divisor = divisor * row_sum / (LARGEST_ROW_SUM / 4)
        return cls((mean * is_continuous).astype(np.float32), (1 / divisor).astype(np.float32))

    def __call__(self, x: Features) -> Features:
        shifted = np.flatnonzero(self.shift)
        if not len(shifted) and (self.scale == 1).all():
            return x
        if not sparse.issparse(x) or 2 * len(shifted) > len(self.shift):
            scaled = dense(x) - self.shift
            scaled *= self.scale
            return scaled
        everywhere = sparse.csr_array(np.ones((x.shape[0], 1), np.float32))
        x = sparse.csr_array(x - everywhere @ sparse.csr_array(self.shift[None]))
        x.data *= self.scale[x.indices]
        return x


def scaled_product(scaling: Scaling, x: Array, weights: Array) -> Array:
    """`scaling(x) @ weights` for dense features, with no scaled copy of them all."""
    weights = weights.astype(np.float32, copy=False)
    if abs(scaling.shift * scaling.scale).max() > _MILD_SHIFT:
        return np.concatenate([part @ weights for part in scaled_parts(scaling, x)])
    folded = weights * scaling.scale[:, None]
    product = x @ folded
    product -= scaling.shift @ folded
    return product


def scaled_parts(scaling: Scaling, x: Array) -> Iterator[Array]:
    """Dense features under a scaling, in runs of rows that stay in the processor's cache."""
    step = max(_CACHED_ENTRIES // max(x.shape[1], 1), 64)
    return (scaling(x[start : start + step]) for start in range(0, max(len(x), 1), step))


def _column_sums(x: Features) -> tuple[int, Array, Array, Array, Array]:
    """The count of non-zero rows; and per column of non-zeros, values, squares and magnitudes."""
    if sparse.issparse(x):
        values = x.data.astype(np.float64)
        parts = (values != 0, values, values**2, np.abs(values))
        sums = np.stack([np.bincount(x.indices, part, x.shape[1]) for part in parts])
        rows = int(np.count_nonzero(np.diff(x.indptr)))
    else:
        sums, rows = np.zeros((4, x.shape[1])), 0
        step = max(1, _CACHED_ENTRIES // max(x.shape[1], 1))
        for start in range(0, len(x), step):
            values = x[start : start + step].astype(np.float64)
            sums += [part.sum(0) for part in (values != 0, values, values**2, np.abs(values))]
            rows += int(np.count_nonzero(values.any(axis=1)))
    return max(rows, 1), sums[0], sums[1], sums[2], sums[3]
