"""MC-GRA: fit an adjacency on which every layer agrees with what the attacker knows."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import Knowledge
from graphward.attacks.inversion.controls import prior_scores
from graphward.attacks.inversion.graphmi.attack import decoded
from graphward.attacks.inversion.graphmi.descent import Descent, gradient_notes, white_box
from graphward.attacks.inversion.graphmi.objective import WhiteBoxObjective
from graphward.attacks.inversion.graphmi.pull import Pull
from graphward.attacks.inversion.graphmi.relaxation import Relaxation
from graphward.attacks.inversion.scores import Listed, PairScores, Product, Sum, standardised
from graphward.core.arrays import Array, centred_log, unit_rows
from graphward.core.errors import NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import array, tensor
from graphward.tasks.classes import one_hot

_FEWEST_NODES = 50
_FLOOR = 1e-12
_WIDE, _FAINTEST = 64, 1e-6  # columns, and the least variance that counts against the largest
# The score's terms, in standard deviations, beside one for the decoded layer.
_KNOWN_WEIGHT, _PRIOR_WEIGHT, _ADJACENCY_WEIGHT = 2.0, 0.5, 10.0


def alignment_with(reference: Tensor) -> Callable[[Tensor], Tensor]:
    """Linear centred kernel alignment, from 0 to 1, without a nodes × nodes kernel."""
    fixed = reference - reference.mean(0)
    size = torch.linalg.norm(gram := fixed.T @ fixed)
    if len(gram) > _WIDE:  # many classes' logits span no more than the layer before them
        squares, axes = torch.linalg.eigh(gram)
        fixed = fixed @ axes[:, squares > _FAINTEST * squares[-1]]

    def alignment(layer: Tensor) -> Tensor:
        layer = layer - layer.mean(0)
        own = torch.linalg.norm(layer.T @ layer) * size
        return (layer.T @ fixed).square().sum() / own.clamp(min=1e-12)

    return alignment


class ChainObjective(WhiteBoxObjective):
    """CE + agreement · (error at the known layer + each layer's misalignment) + entropy."""

    def __init__(self, attack: "McGra", view: InversionView, reference: Array) -> None:
        assert view.y is not None
        super().__init__(white_box(view), view.x, view.y, alpha=0, beta=0)
        self.attack, self.reference = attack, tensor(reference, np.float32)
        self.alignment = alignment_with(self.reference)

    def pull(self, graph: Relaxation) -> Pull:
        """Candidates are the pairs most alike in what is known, and in features."""
        centred = array(self.reference - self.reference.mean(0))
        rows = tensor(2 * unit_rows(centred))
        return Pull(rows, rows, self.unit)

    def loss(self, inputs: Inputs, weights: Tensor) -> Tensor:
        states = self.model.relaxed(inputs, weights)
        logits = states.logits - states.logits.mean(1, keepdim=True)
        layers = [*states.hidden, logits]
        disagreement = torch.stack([1 - self.alignment(h) for h in layers]).mean()
        if self.attack.knows != "labels":
            own = logits if self.attack.knows == "outputs" else states.hidden[-1]
            size = self.reference.square().sum().clamp(min=1e-12)
            disagreement = disagreement + (own - self.reference).square().sum() / size
        # Squeezed off 0 and 1, where the entropy's slope is infinite.
        soft = 0.01 + 0.98 * weights
        entropy = (torch.special.entr(soft) + torch.special.entr(1 - soft)).sum() / inputs.nodes
        fit = self.cross_entropy(logits) + self.attack.agreement * disagreement
        return fit + self.attack.entropy * entropy


class McGra(Descent):
    """Fits an adjacency on which every layer agrees with what the attacker knows.

    After Zhou et al. (ICML 2023).

    Attributes:
        knows: The layer that it knows besides weights, features and labels. "labels" means none.
        agreement: The weight of the layers' agreement with that knowledge.
        entropy: The weight of the adjacency's entropy, which pushes its entries to 0 or 1.
        search_every: By default so large that the candidates never change.
    """

    knows: Literal["outputs", "embeddings", "labels"] = "outputs"
    agreement: float = Field(default=10.0, ge=0)
    entropy: float = Field(default=0.01, ge=0)
    steps: int = Field(default=50, ge=0)
    lr: float = Field(default=0.005, gt=0)
    partners: int = Field(default=16, ge=1, le=1024)
    search_every: int | None = Field(default=1000, ge=1)

    def knowledge(self) -> Knowledge:
        return Knowledge(
            features=True,
            labels=self.label_fraction,
            model=True,
            queries=() if self.knows == "labels" else ("lookup",),
            answers="embeddings" if self.knows == "embeddings" else "scores",
        )

    def node_limit(self, endpoint: Endpoint) -> int:
        if self.knows == "labels":
            return self.max_nodes
        if endpoint.remaining < _FEWEST_NODES:
            raise NotApplicableError(f"The method needs at least {_FEWEST_NODES} queries.")
        return min(self.max_nodes, endpoint.remaining)

    def _reference(self, view: InversionView, endpoint: Endpoint, nodes: Array) -> Array:
        assert view.y is not None
        if self.knows == "labels":
            return one_hot(view.y, view.classes) * (view.y >= 0)[:, None]
        if self.knows == "embeddings":
            return endpoint.lookup(nodes)
        endpoint.require("lookup", scores=True)
        return centred_log(endpoint.lookup(nodes), _FLOOR)

    def recover(
        self, view: InversionView, endpoint: Endpoint, nodes: Array, rng: Generator
    ) -> PairScores:
        assert view.y is not None
        reference = self._reference(view, endpoint, nodes)
        objective = ChainObjective(self, view, reference)
        graph, losses = self.descend(objective, self.steps)
        states = objective.states(graph)
        fitted = array(states.hidden[-1] if states.hidden else states.logits)
        terms = [
            standardised(Product(decoded(fitted, view.x))),
            standardised(prior_scores(view.x, view.y), _PRIOR_WEIGHT),
            (_ADJACENCY_WEIGHT, Listed(view.nodes, graph.inputs.edges, graph.weights)),
        ]
        if self.knows != "labels":
            terms.append(standardised(Product(decoded(reference, view.x)), _KNOWN_WEIGHT))
        notes, assumed = gradient_notes(objective.model), self.assumed_edges(view.nodes)
        return Sum(*terms).noting(*notes, losses=losses, assumed_edges=assumed)
