"""What the watermarks that train have in common."""

import numpy as np
import torch
from numpy.random import Generator
from scipy import sparse
from torch import Tensor

from graphward.core.arrays import Array, dense, stack_rows
from graphward.defenses.ownership.base import Owner
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.models.base import Training
from graphward.models.fitting import balanced, cross_entropy, loss_weights, one_hot


def beside(inputs: Inputs, extra: Inputs) -> Inputs:
    """The graph with a separate component after it. The user's own edges stay as given."""
    rows = extra.x if sparse.issparse(inputs.x) else dense(extra.x)
    given = inputs.given
    if given is not None:
        index = extra.edge_index + inputs.nodes

        def padded(values: Array | None) -> Array | None:
            # A submitted graph has no edge values, and a model is then given ones.
            if values is None:
                return None
            ones = np.ones((index.shape[1], *values.shape[1:]), values.dtype)
            return np.concatenate([values, ones])

        both = np.concatenate([given.index, index], axis=1)
        given = GivenEdges(both, padded(given.weight), padded(given.attributes))
    edges = np.concatenate([inputs.edges, extra.edges + inputs.nodes], axis=1)
    return Inputs(stack_rows([inputs.x, rows]), edges, given)


class Loss:
    """Mean cross-entropy against fixed answers, in which a row's sum is its weight."""

    def __init__(self, answers: Array) -> None:
        self.weights = loss_weights(answers[:, None])

    @classmethod
    def of_task(cls, owner: Owner) -> "Loss":
        graph = owner.graph
        return cls(balanced(graph.y[graph.split.train], graph.classes))

    @classmethod
    def of_labels(cls, labels: Array, classes: int) -> "Loss":
        return cls(one_hot(labels, classes))

    def __call__(self, logits: Tensor) -> Tensor:
        return cross_entropy(logits.unsqueeze(1), self.weights)


def training_beside(owner: Owner, extra: Inputs, rng: Generator) -> Training:
    """Go on training the owner's model, with outputs on its training nodes and then on `extra`."""
    inputs = owner.graph.inputs
    nodes = np.concatenate([owner.graph.split.train, inputs.nodes + np.arange(extra.nodes)])
    return owner.white_box.training(beside(inputs, extra), nodes, rng, fresh=False)


def unit_length(vectors: Tensor) -> Tensor:
    return torch.nn.functional.normalize(vectors, dim=1, eps=1e-6)
