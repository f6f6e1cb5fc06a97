"""Group unit vectors into cells by spherical k-means."""

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.core.arrays import Array, unit_rows

_SAMPLE_PER_CELL = 40
_ROUNDS = 8
_BLOCK_SCORES = 2**19  # stays in the processor's cache


def _nearest(vectors: Array, centres: Array, count: int) -> Array:
    nearest = np.empty((len(vectors), count), np.int64)
    step = max(_BLOCK_SCORES // len(centres), 1)
    for top in range(0, len(vectors), step):
        scores = vectors[top : top + step] @ centres.T
        for rank in range(count):
            nearest[top : top + step, rank] = best = scores.argmax(axis=1)
            scores[np.arange(len(scores)), best] = -np.inf
    return nearest


def nearest_cells(vectors: Array, cells: int, count: int, rng: Generator) -> Array:
    """(vectors, count): the cells nearest to each vector, its own first."""
    size = min(len(vectors), _SAMPLE_PER_CELL * cells)
    sample = vectors[rng.choice(len(vectors), size, replace=False)]
    centres = sample[:cells]
    for _ in range(_ROUNDS):
        homes = _nearest(sample, centres, 1)[:, 0]
        members = (np.ones(size, np.float32), (homes, np.arange(size)))
        sums = sparse.csr_array(members, (cells, size)) @ sample
        is_empty = np.bincount(homes, minlength=cells) == 0
        sums[is_empty] = sample[rng.integers(size, size=is_empty.sum())]
        centres = unit_rows(sums)
    return _nearest(vectors, centres, count)
