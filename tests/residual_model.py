"""A model that probe cannot solve."""

import numpy as np
from scipy import sparse

from graphward.models.base import Model


class Residual(Model):
    """Untrained residual layers with shifted units, which no row turns into a linear filter."""

    classes, fingerprint = 2, "residual"

    def __init__(self, inputs, messages, layers, seed):
        rng, adjacency = np.random.default_rng(seed), inputs.adjacency
        means = sparse.diags_array(1 / inputs.degrees.clip(min=1)) @ adjacency
        self.spread = {"mean": means, "gcn": inputs.normalised, "sum": adjacency / 3}[messages]
        self.first, self.last = rng.normal(0, 0.4, (inputs.features, 16)), rng.normal(0, 1, 16)
        self.layers = rng.normal(0, 0.25, (layers, 2, 17, 16))
        self.middle = np.median(self.score(inputs.x))

    def score(self, x):
        hidden = np.maximum(x @ self.first, 0)
        for own, heard in self.layers:
            total = hidden @ own[1:] + self.spread @ hidden @ heard[1:] + own[0]
            hidden = hidden + np.maximum(total, 0)
        return hidden @ self.last

    def logits(self, inputs, nodes=None):
        score = np.outer(self.score(inputs.x) - self.middle, [0, 1]).astype(np.float32)
        return score if nodes is None else score[nodes]
