"""Extraction with predicted edges, from Guan, Zhu, Tong and Zhou (2024)."""

from math import sqrt

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn.functional import softplus

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.steps import (
    TrainedAttack,
    TrainingSet,
    most_similar,
    pool_with_features,
)
from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.models.engine.adam import Adam
from graphward.models.engine.fitting import cross_entropy, loss_weights
from graphward.models.engine.sparse import array, tensor
from graphward.models.engine.trainer import Trainer
from graphward.models.recipe import Recipe

_WIDTH = 64
_PAIRS_PER_STEP = 1000
_MOST_KNOWN_EDGES = 20_000


class _Heads:
    """A linear classifier, and an edge scorer on two concatenated embeddings: 128 → 64 → 1."""

    def __init__(self, classes: int, rng: Generator) -> None:
        def layer(inputs: int, outputs: int) -> list[Tensor]:
            shapes = ((inputs, outputs), (outputs,))
            drawn = (rng.uniform(-1, 1, shape) / sqrt(inputs) for shape in shapes)
            return [tensor(values, np.float32).requires_grad_() for values in drawn]

        self.classifier = layer(_WIDTH, classes)
        self.inner, self.outer = layer(2 * _WIDTH, _WIDTH), layer(_WIDTH, 1)
        self.parameters = [*self.classifier, *self.inner, *self.outer]

    def classify(self, embeddings: Tensor) -> Tensor:
        return embeddings @ self.classifier[0] + self.classifier[1]

    def score(self, embeddings: Tensor, pairs: Array) -> Tensor:
        both = embeddings.index_select(0, tensor(pairs.T.ravel())).view(-1, 2 * _WIDTH)
        hidden = torch.addmm(self.inner[1], both, self.inner[0]).relu()
        return hidden @ self.outer[0][:, 0] + self.outer[1]


class Realistic(TrainedAttack):
    """Labels random nodes, links them to similar nodes that an edge scorer accepts, and trains.

    After Guan, Zhu, Tong and Zhou (2024).

    Attributes:
        encoder: The network under the edge scorer.
        similarity: The cosine that a candidate's features must exceed.
        candidates: The most candidates for each queried node.
    """

    encoder: Recipe = Recipe(epochs=100)
    similarity: float = Field(default=0.7, ge=-1, le=1)
    candidates: int = Field(default=20, ge=1)

    def candidate_pairs(self, view: ExtractionView, queried: Array) -> Array:
        """(unqueried, queried) pairs with similar features."""
        others = np.setdiff1d(np.flatnonzero(view.has_features), queried)
        if not len(others):
            return np.zeros((2, 0), dtype=np.int64)
        nearest, cosines = most_similar(
            view.graph.x[queried], view.graph.x[others], self.candidates
        )
        rows, ranks = np.nonzero(cosines > self.similarity)
        return np.stack([others[nearest[rows, ranks]], queried[rows]])

    def edge_scores(self, data: TrainingSet, pairs: Array, rng: Generator) -> Array:
        """Train the encoder on the answers and the known edges, and score `pairs` as logits."""
        graph = data.inputs
        known = rng.permutation(graph.edge_index, axis=1)[:, :_MOST_KNOWN_EDGES]
        nodes = np.unique(np.concatenate([data.nodes, known.ravel(), pairs.ravel()]))
        queried, known, pairs = (np.searchsorted(nodes, n) for n in (data.nodes, known, pairs))
        encoder = Trainer(self.encoder, graph, nodes, _WIDTH, [rng])
        heads = _Heads(data.answers.shape[1], rng)
        parameters = [*encoder.optimiser.parameters, *heads.parameters]
        optimiser = Adam(parameters, self.encoder.lr, self.encoder.weight_decay)
        weights = loss_weights(data.answers[:, None])
        for _ in range(self.encoder.epochs):
            embeddings = encoder.forward().logits
            loss = cross_entropy(heads.classify(embeddings[tensor(queried)]), weights)
            edges = known[:, rng.integers(known.shape[1], size=_PAIRS_PER_STEP)]
            drawn = rng.integers(len(nodes), size=(2, _PAIRS_PER_STEP))
            non_edges = drawn[:, graph.adjacency[nodes[drawn[0]], nodes[drawn[1]]] == 0]
            scores = heads.score(embeddings.squeeze(1), np.concatenate([edges, non_edges], axis=1))
            missed = softplus(-scores[:_PAIRS_PER_STEP]).mean()
            invented = softplus(scores[_PAIRS_PER_STEP:]).sum() / max(non_edges.shape[1], 1)
            optimiser.step(loss + 0.5 * (missed + invented))
        with torch.no_grad():
            return array(heads.score(encoder.forward(dropout=False).logits.squeeze(1), pairs))

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        graph: Inputs = view.graph
        nodes = pool_with_features(view)[: endpoint.remaining]
        if not graph.edges.size:
            raise NotApplicableError("The method learns from edges, and the view grants none.")
        data = TrainingSet(graph, nodes, self.ask(nodes, endpoint))
        pairs = self.candidate_pairs(view, nodes)
        if not pairs.size:
            return data
        accepted = pairs[:, self.edge_scores(data, pairs, rng) > 0]
        enlarged = graph.with_edges(np.concatenate([graph.edges, accepted], axis=1))
        return TrainingSet(enlarged, nodes, data.answers)
