"""The one rule that rescales features, for every graph. A model keeps the scaling it learned with.

Adam moves every weight by about the learning rate, so a step moves a hidden unit by about the
learning rate times the row's sum. Rows that sum to hundreds (Amazon's bags of words, columns in
dollars) push every ReLU below zero within a few steps, and training stalls.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, Features, dense

LARGEST_ROW_SUM = 64.0
LARGEST_ENTRY = 4.0  # of a mostly-zero column, as the root mean square of its non-zero entries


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
        """Standardise continuous columns, shrink huge sparse ones, then cap the mean row sum.

        A column is continuous if it is not 0/1 and most of its entries are not zero. All-zero
        rows are ignored, since they stand for rows that a view hides.
        """
        rows, filled, total, squares, absolute = _column_sums(x)
        mean = total / rows
        spread = np.sqrt(np.maximum(squares / rows - mean**2, 0))
        is_binary = (squares == filled) & (total == filled)
        is_continuous = (filled > rows / 2) & ~is_binary
        varies = spread > 1e-7 * np.abs(mean)
        entry = np.sqrt(squares / np.maximum(filled, 1))
        divisor = np.where(entry > LARGEST_ENTRY, entry, 1)
        divisor = np.where(is_continuous & varies, spread, divisor)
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


def _column_sums(x: Features) -> tuple[int, Array, Array, Array, Array]:
    """The count of non-zero rows; and per column of non-zeros, values, squares and magnitudes."""
    if sparse.issparse(x):
        values = x.data.astype(np.float64)
        parts = (values != 0, values, values**2, np.abs(values))
        sums = np.stack([np.bincount(x.indices, part, x.shape[1]) for part in parts])
        rows = np.count_nonzero(np.diff(x.indptr))
    else:
        sums, rows = np.zeros((4, x.shape[1])), 0
        step = max(1, 2**22 // max(x.shape[1], 1))
        for start in range(0, len(x), step):
            values = x[start : start + step].astype(np.float64)
            sums += [part.sum(0) for part in (values != 0, values, values**2, np.abs(values))]
            rows += np.count_nonzero(values.any(axis=1))
    return max(int(rows), 1), sums[0], sums[1], sums[2], sums[3]
