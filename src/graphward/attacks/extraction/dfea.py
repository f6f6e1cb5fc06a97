"""Data-free extraction, from Zhuang et al. (USENIX Security 2024), as GraphIP-Bench defines it."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.steps import TrainedAttack, TrainingSet, random_features
from graphward.graph.inputs import Inputs, disjoint_union
from graphward.models.base import Model
from graphward.models.engine.adam import Adam
from graphward.models.engine.fitting import cross_entropy, loss_weights
from graphward.models.engine.trainer import Trainer
from graphward.models.recipe import Recipe

_GCN = Recipe(weight_decay=0, scaling="none")
_SAGE = Recipe(arch="sage", dropout=0, weight_decay=0, scaling="none")


def with_self_loops(graph: Inputs, recipe: Recipe) -> Inputs:
    """The graph as a network sees it with self-loops, which all but GraphSAGE add themselves.

    For GraphSAGE each node is linked to its twin in a second copy, whose state equals its own.
    """
    if recipe.arch != "sage":
        return graph
    both = disjoint_union([graph, graph])
    twins = np.arange(both.nodes).reshape(2, -1)
    return both.with_edges(np.concatenate([both.edges, twins], axis=1))


class _DataFree(TrainedAttack):
    """Submits one random graph. Only the counts of features and classes are read from the view.

    Attributes:
        filled: A row's sum, and its fewest non-zero features.
        coverage: Under a small budget rows are spread thinner, until each feature is in this many
            of them.
        mean_degree: Of the random graph. Small, since linked nodes give nearly the same answer at
            twice the price.
    """

    filled: int = Field(default=8, ge=1)
    coverage: int = Field(default=2, ge=0)
    mean_degree: float = Field(default=0.1, ge=0)

    def answered(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        endpoint.require("submit")
        nodes, features = endpoint.remaining, view.graph.features
        spread = max(self.filled, min(-(-self.coverage * features // nodes), features // 2))
        x = random_features(nodes, features, spread, rng) * np.float32(self.filled / spread)
        pairs = rng.integers(nodes, size=(2, round(self.mean_degree * nodes / 2)))
        graph = Inputs(x).with_edges(pairs)
        return TrainingSet(graph, np.arange(nodes), self.kept(endpoint.submit(graph), endpoint))

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        data = self.answered(view, endpoint, rng)
        return replace(data, inputs=with_self_loops(data.inputs, self.recipe))


class Dfea1(_DataFree):
    """Trains a GCN on a random graph, to minimise its KL divergence from the target's scores.

    After Zhuang et al. (USENIX Security 2024).
    """

    recipe: Recipe = _GCN
    soft: bool = True


class Dfea2(_DataFree):
    """Trains a GraphSAGE on the target's labels for a random graph.

    After Zhuang et al. (USENIX Security 2024).
    """

    recipe: Recipe = _SAGE


class Dfea3(_DataFree):
    """Trains two models on the target's labels for a random graph, and on each other's logits.

    After Zhuang et al. (USENIX Security 2024).

    Attributes:
        recipe: The model that is kept.
        partner: The model that is trained beside it.
        consistency: The weight of the squared difference between their logits.
    """

    recipe: Recipe = _GCN
    partner: Recipe = _SAGE
    consistency: float = Field(default=0.5, ge=0)

    def run(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> Model:
        data = self.answered(view, endpoint, rng)
        kept, partner = (
            Trainer(recipe, with_self_loops(data.inputs, recipe), data.nodes, view.classes, [rng])
            for recipe in (self.recipe, self.partner)
        )
        parameters = [*kept.optimiser.parameters, *partner.optimiser.parameters]
        optimiser = Adam(parameters, self.recipe.lr, self.recipe.weight_decay)
        weights = loss_weights(data.answers[:, None])
        for _ in range(self.recipe.epochs):
            first, second = kept.forward().logits, partner.forward().logits
            loss = cross_entropy(first, weights) + cross_entropy(second, weights)
            optimiser.step(loss + self.consistency * (first - second).square().mean())
        return kept.models()[0]
