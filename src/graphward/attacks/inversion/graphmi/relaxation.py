"""An adjacency with entries in [0, 1], held as candidate pairs and their weights."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Relaxation:
    """Every pair that is not among `inputs.edges` has the weight zero."""

    inputs: Inputs
    weights: Array

    @classmethod
    def empty(cls, inputs: Inputs) -> "Relaxation":
        return cls(inputs.without_edges(), np.zeros(0, np.float32))

    @property
    def looped_degrees(self) -> Array:
        ends, weights = self.inputs.edges.ravel(), np.tile(self.weights, 2)
        return (1 + np.bincount(ends, weights, self.inputs.nodes)).astype(np.float32)

    def renewed(self, proposed: Array, keep: int) -> "Relaxation":
        """The `keep` heaviest pairs that are above zero, and the proposed ones at zero."""
        kept = np.flatnonzero(self.weights > 0)
        if len(kept) > keep:
            kept = kept[np.argpartition(-self.weights[kept], keep)[:keep]]
        old = self.inputs.edges[:, kept]
        inputs = self.inputs.with_edges(np.concatenate([old, proposed], axis=1))
        weights, place = np.zeros(inputs.edges.shape[1], np.float32), np.array([inputs.nodes, 1])
        weights[np.searchsorted(place @ inputs.edges, place @ old)] = self.weights[kept]
        return Relaxation(inputs, weights)

    def stepped(self, change: Array, total: float) -> "Relaxation":
        return Relaxation(self.inputs, project(self.weights + change, total))


def project(values: Array, total: float) -> Array:
    """The nearest point with entries in [0, 1] that sum to at most `total`."""
    positive = values[values > 0].astype(np.float64)

    def excess(shift: float) -> float:
        return float(np.clip(positive - shift, 0, 1).sum() - total)

    shift = brentq(excess, 0, positive.max(), xtol=1e-9, disp=False) if excess(0) > 0 else 0
    return np.clip(values - shift, 0, 1).astype(np.float32)
