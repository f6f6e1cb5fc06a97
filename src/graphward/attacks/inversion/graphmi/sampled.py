"""Scores found on a sample of nodes, under the numbers of the whole graph."""

import numpy as np
from torch import Tensor

from graphward.attacks.inversion.scores import PairScores
from graphward.core.arrays import Array


class OnSample(PairScores):
    """Claims only the pairs with both ends in `sample`."""

    def __init__(self, inner: PairScores, sample: Array, nodes: int) -> None:
        self.nodes, self.inner = nodes, inner
        self.position = np.zeros(nodes, dtype=np.int64)
        self.position[sample] = np.arange(len(sample))
        note = f"The attack worked on a random sample of {len(sample):,} of the {nodes:,} nodes."
        self.covering(sample, sample).noting(*inner.notes, note, **inner.details)

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return self.inner.tile(self.position[rows], self.position[columns])

    def pairs(self, first: Array, second: Array) -> Array:
        return self.inner.pairs(self.position[first], self.position[second])
