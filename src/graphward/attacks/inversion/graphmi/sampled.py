"""Scores found on a sample of nodes, under the numbers of the whole graph."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from torch import Tensor

from graphward.access.view import InversionView
from graphward.attacks.inversion.scores import PairScores
from graphward.core.arrays import Array


def sampled(view: InversionView, limit: int, rng: Generator) -> tuple[InversionView, Array]:
    """The view itself, or one of `limit` random nodes; and the nodes that it holds."""
    if view.nodes <= limit:
        return view, np.arange(view.nodes)
    assert view.x is not None and view.y is not None
    nodes = np.sort(rng.choice(view.nodes, limit, replace=False))
    return replace(view, nodes=limit, x=view.x[nodes], y=view.y[nodes], release=None), nodes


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
