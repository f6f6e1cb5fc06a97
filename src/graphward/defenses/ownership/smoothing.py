"""The rows that a keyed signal is linear in: Â²X, centred and scaled to about unit length."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, digest
from graphward.defenses.ownership.pooling import Pooling
from graphward.defenses.ownership.secret import PUBLIC
from graphward.defenses.ownership.whitening import WhitenedRows, Whitening
from graphward.graph.inputs import Inputs

_SKETCH_WIDTH = 32
_NARROW = 512  # features


@dataclass(frozen=True, eq=False)
class Smoothing:
    """How features become those rows. Nothing here depends on a key."""

    hops: int
    offset: Array  # features become (x - offset) * scale
    scale: Array
    mean: Array  # of the smoothed rows of the owner's graph

    @property
    def features(self) -> int:
        return len(self.offset)

    def rows(self, inputs: Inputs, nodes: Array | None = None) -> "SmoothRows":
        return SmoothRows(self, inputs, nodes)

    def arrays(self) -> dict[str, Array]:
        return {**vars(self), "hops": np.array([self.hops])}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> "Smoothing":
        return cls(int(arrays["hops"][0]), arrays["offset"], arrays["scale"], arrays["mean"])


class SmoothRows:
    """The (nodes, features) matrix of some nodes' rows, as products.

    Only the nodes' receptive field is read, and the matrix is formed only where it is narrow and
    dense. A row's length is measured in a public random projection, since the exact one would need
    the filled-in Â²X.
    """

    def __init__(self, smoothing: Smoothing, inputs: Inputs, nodes: Array | None = None) -> None:
        self.smoothing, self.width = smoothing, inputs.features
        self.steps, self.x = [inputs.normalised] * smoothing.hops, inputs.x
        self.offset = smoothing.offset
        if nodes is None:  # every key of one graph has the same lengths
            key = "smooth lengths", digest(*smoothing.arrays().values())
            self.weights = inputs.derived(key, self._inverse_lengths)
            return
        is_formed = bool(self.steps) and not sparse.issparse(self.x) and self.width <= _NARROW
        self.steps = self.steps[is_formed:]
        for hop, whole in enumerate(self.steps):
            step = whole[nodes]
            nodes, columns = np.unique(step.indices, return_inverse=True)
            shape = step.shape[0], len(nodes)
            self.steps[hop] = sparse.csr_array((step.data, columns, step.indptr), shape)
        if is_formed:  # the widest step reads the features where they are
            widest = inputs.normalised[nodes]
            self.x = widest @ inputs.x
            self.x -= np.outer(widest.sum(axis=1), self.offset.astype(np.float32))
            while self.steps:
                self.x = self.steps.pop() @ self.x
            self.offset = np.zeros_like(self.offset)
        else:
            self.x = inputs.x[nodes]
        self.weights = self._inverse_lengths()

    def _inverse_lengths(self) -> Array:
        sketch = PUBLIC.normal("sketch", self.width, _SKETCH_WIDTH) / np.sqrt(_SKETCH_WIDTH)
        lengths = np.linalg.norm(self._centred_times(sketch), axis=1, keepdims=True)
        return 1 / np.maximum(lengths, 1e-6)

    def _centred_times(self, matrix: Array) -> Array:
        scaled = (matrix * self.smoothing.scale[:, None]).astype(np.float32)
        product = self.x @ scaled
        product -= (self.offset @ scaled).astype(np.float32)
        for step in reversed(self.steps):
            product = step @ product
        product -= (self.smoothing.mean @ matrix).astype(np.float32)
        return product

    def times(self, matrix: Array) -> Array:
        return self._centred_times(matrix) * self.weights

    def transposed_times(self, matrix: Array) -> Array:
        spread = weighted = (matrix * self.weights).astype(np.float32)
        for step in self.steps:
            spread = step.T @ spread
        product = self.x.T @ spread - np.outer(self.offset, spread.sum(axis=0))
        centring = np.outer(self.smoothing.mean, weighted.sum(axis=0))
        return product * self.smoothing.scale[:, None] - centring


Rows = SmoothRows | WhitenedRows
RowSource = Smoothing | Whitening | Pooling


def restore_rows(arrays: Mapping[str, Array]) -> RowSource:
    if "pooled_basis" in arrays:
        return Pooling.restore(arrays)
    return (Whitening if "basis" in arrays else Smoothing).restore(arrays)


def smoothing_for(inputs: Inputs, hops: int, offset: Array, scale: Array) -> Smoothing:
    shares = np.full(inputs.nodes, 1 / inputs.nodes, dtype=np.float32)
    for _ in range(hops):
        shares = inputs.normalised @ shares
    mean = (inputs.x.T @ shares - offset * shares.sum(dtype=np.float64)) * scale
    return Smoothing(hops, offset, scale, mean)
