"""GraphMI without the weights: gradients from finite differences of the answers."""

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.special import log_softmax
from torch import Tensor

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import Knowledge
from graphward.attacks.inversion.graphmi.attack import decoded
from graphward.attacks.inversion.graphmi.descent import Descent
from graphward.attacks.inversion.graphmi.objective import Objective
from graphward.attacks.inversion.graphmi.relaxation import Relaxation
from graphward.attacks.inversion.scores import PairScores, Product
from graphward.core.arrays import Array, centred_log
from graphward.core.errors import NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import array, tensor

_FLOOR = 1e-6  # a rounded answer of zero must not outweigh every other node
_FEWEST_NODES = 50


class QueriedObjective(Objective):
    """A service takes binary graphs only, so each weight is the chance that its pair is an edge."""

    is_noisy = True

    def __init__(
        self, attack: "GraphMiBlackBox", view: InversionView, endpoint: Endpoint, rng: Generator
    ) -> None:
        assert view.y is not None
        super().__init__(view.x, view.y, attack.alpha, attack.beta)
        self.directions, self.endpoint, self.rng = attack.directions, endpoint, rng

    def _draw(self, graph: Relaxation) -> Array:
        return self.rng.random(len(graph.weights)) < graph.weights

    def _ask(self, graph: Relaxation, present: Array) -> Array:
        inputs = Inputs(graph.inputs.x, graph.inputs.edges[:, present])
        return centred_log(self.endpoint.submit(inputs), _FLOOR)

    def _node_losses(self, graph: Relaxation, present: Array) -> Array:
        logs = log_softmax(self._ask(graph, present)[self.known], axis=1)
        losses = np.zeros(graph.inputs.nodes)
        losses[self.known] = -logs[np.arange(len(logs)), self.y[self.known]] / max(len(logs), 1)
        return losses

    def logits(self, graph: Relaxation) -> Tensor:
        return tensor(self._ask(graph, self._draw(graph)), np.float32)

    def gradient(self, graph: Relaxation) -> tuple[float, Array]:
        """A direction flips a random part of the candidates.

        Each flip is credited with its share of the change in loss at its own two ends. The change
        in the total would bury it under the noise of all other flips.
        """
        present = self._draw(graph)
        before, estimate = self._node_losses(graph, present), np.zeros(len(present))
        direction = self.rng.integers(self.directions, size=len(present))
        for number in range(self.directions):
            flipped = direction == number
            ends = graph.inputs.edges[:, flipped]
            change = self._node_losses(graph, present ^ flipped) - before
            flips = np.bincount(ends.ravel(), minlength=len(change))
            estimate[flipped] = (change[ends] / flips[ends]).sum(axis=0)
        penalty, gradient = self.penalty_gradient(graph)
        return float(before.sum()) + penalty, np.where(present, -1, 1) * estimate + array(gradient)


class GraphMiBlackBox(Descent):
    """Runs GraphMI without the weights, by submitting graphs of its own over the known features.

    After Zhang et al. (TKDE 2022). Gradients are finite differences of the answers.

    Attributes:
        alpha: The weight of feature smoothness.
        beta: The weight of the adjacency's norm.
        directions: The perturbed graphs that estimate each step's gradient.
        draws: The graphs whose answers are averaged for the decoder.
    """

    steps: int = Field(default=15, ge=0)
    lr: float = Field(default=0.5, gt=0)
    partners: int = Field(default=4, ge=1, le=1024)
    alpha: float = Field(default=0.1, ge=0)
    beta: float = Field(default=1e-3, ge=0)
    directions: int = Field(default=8, ge=1)
    draws: int = Field(default=8, ge=1)

    def knowledge(self) -> Knowledge:
        return Knowledge(features=True, labels=self.label_fraction, queries=("submit",))

    def node_limit(self, endpoint: Endpoint) -> int:
        endpoint.require("submit", scores=True)
        graphs = self.steps * (self.directions + 2) + self.draws
        if endpoint.remaining < graphs * _FEWEST_NODES:
            raise NotApplicableError(
                f"The method submits up to {graphs:,} graphs, and needs a cap of at least "
                f"{graphs * _FEWEST_NODES:,} queries. Raise the cap, or lower the setting steps."
            )
        return min(self.max_nodes, endpoint.remaining // graphs)

    def recover(
        self, view: InversionView, endpoint: Endpoint, nodes: Array, rng: Generator
    ) -> PairScores:
        objective = QueriedObjective(self, view, endpoint, rng)
        graph, losses = self.descend(objective, self.steps)
        logits = np.mean([array(objective.logits(graph)) for _ in range(self.draws)], axis=0)
        assumed = self.assumed_edges(view.nodes)
        return Product(decoded(logits, view.x)).noting(losses=losses, assumed_edges=assumed)
