"""Data-free extraction, from Zhuang et al. (USENIX Security 2024), as GraphIP-Bench defines it."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.steps import TrainedAttack, TrainingSet, random_features
from graphward.core.arrays import Features
from graphward.graph.inputs import Inputs, disjoint_union
from graphward.models.base import Model
from graphward.models.engine.adam import Adam
from graphward.models.engine.fitting import cross_entropy, loss_weights
from graphward.models.engine.network import Network
from graphward.models.engine.trainer import Trainer
from graphward.models.recipe import Recipe

_GCN = Recipe(hidden=64, weight_decay=0)
_SAGE = Recipe(arch="sage", hidden=64, dropout=0, weight_decay=0)
_MOST_REPEATS = 10  # a real row tells about as much as this many made-up ones


def with_self_loops(graph: Inputs, recipe: Recipe) -> Inputs:
    """The graph as a network sees it with self-loops, which all but GraphSAGE add themselves.

    For GraphSAGE each node is linked to its twin in a second copy, whose state equals its own.
    """
    if recipe.arch != "sage":
        return graph
    both = disjoint_union([graph, graph])
    twins = np.arange(both.nodes).reshape(2, -1)
    return both.with_edges(np.concatenate([both.edges, twins], axis=1))


def _without_biases(network: Network) -> Network:
    biases = {name: own for name, own in network.weights().items() if name.endswith("bias")}
    return network.with_weights({name: np.zeros_like(own) for name, own in biases.items()})


class _DataFree(TrainedAttack):
    """Submits one random graph, of the pool's rows where they are granted, or of made-up ones.

    A made-up row holds far less than a real one, so the target's biases can decide its class. Such
    rows are therefore sent magnified, and with random signs, or they would all lean to the class
    of the sum of all features. Their answers show neither the biases nor how common each class is,
    so the classes are weighted to count alike, and the surrogate keeps no bias. A row that
    fills half of the features is as full as a real one, so it is sent as it is, and biases stay.

    Attributes:
        real_rows: Whether to resample the pool's granted rows, as GraphIP-Bench does. It takes at
            least one for every ten queries. Otherwise only the count of features is read.
        filled: The sum of a made-up row's magnitudes, and its fewest non-zero features.
        coverage: Under a small budget rows are spread thinner, until each feature is in this many
            of them.
        signed: Whether made-up features may be negative.
        label_gain: How many times larger a made-up row is sent, where only its label is learnt.
        score_gain: The same where scores are learnt, which a large row would saturate.
        mean_degree: Of the random graph. Small, since linked nodes give nearly the same answer at
            twice the price.
    """

    real_rows: bool = True
    filled: int = Field(default=8, ge=1)
    coverage: int = Field(default=2, ge=0)
    signed: bool = True
    label_gain: float = Field(default=16.0, gt=0)
    score_gain: float = Field(default=4.0, gt=0)
    mean_degree: float = Field(default=0.1, ge=0)

    def _made_up(self, nodes: int, features: int, rng: Generator) -> Features:
        spread = max(self.filled, min(-(-self.coverage * features // nodes), features // 2))
        x = random_features(nodes, features, spread, rng) * np.float32(self.filled / spread)
        if self.signed:
            x.data[rng.random(x.nnz) < 0.5] *= -1
        return x

    def answered(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        endpoint.require("submit")
        nodes, granted = endpoint.remaining, view.pool[view.has_features[view.pool]]
        edges = rng.integers(nodes, size=(2, round(self.mean_degree * nodes / 2)))
        if self.real_rows and len(granted) * _MOST_REPEATS >= nodes:
            graph = Inputs(view.graph.x[np.resize(granted, nodes)]).with_edges(edges)
            return TrainingSet(graph, np.arange(nodes), self.kept(endpoint.submit(graph), endpoint))
        graph = Inputs(self._made_up(nodes, view.graph.features, rng)).with_edges(edges)
        gain = self.score_gain if self.soft and endpoint.answers == "scores" else self.label_gain
        is_thin = graph.features > 2 * self.filled
        gain = gain if is_thin else 1
        magnified = graph.with_features(graph.x * np.float32(gain))
        answers = self.kept(endpoint.submit(magnified), endpoint)
        evened = answers / np.maximum(answers.sum(axis=0), 1)
        data = TrainingSet(graph, np.arange(nodes), evened)
        return replace(data, finish=_without_biases) if is_thin else data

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
        return data.finish(kept.models()[0])
