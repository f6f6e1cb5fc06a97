"""Cost-effective active querying, from Wang et al. (2025)."""

import warnings

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.cluster.vq import kmeans2, vq
from scipy.special import entr, softmax

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.steps import TrainedAttack, TrainingSet, pool_with_features
from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs
from graphward.models.engine.fitting import cross_entropy, loss_weights
from graphward.models.engine.sparse import array
from graphward.models.engine.trainer import Trainer
from graphward.models.recipe import Recipe


def pagerank(graph: Inputs, damping: float = 0.85, steps: int = 50) -> Array:
    rank = np.full(graph.nodes, 1 / graph.nodes, dtype=np.float32)
    for _ in range(steps):
        followed = damping * (graph.mean_of_neighbours.T @ rank)
        rank = followed + (1 - followed.sum()) / graph.nodes
    return rank


def _min_max(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1)


def diversity(queried: Array, candidates: Array, clusters: int, rng: Generator) -> Array:
    """High for a candidate embedding near the centre of a small cluster of the queried ones."""
    with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its centre
        count = min(clusters, len(queried))
        starts = queried[rng.choice(len(queried), count, replace=False)]
        centres, members = kmeans2(queried, starts, minit="matrix")
    nearest, distance = vq(candidates, centres)
    sizes = np.bincount(members, minlength=count)[nearest]
    return 0.8 * _min_max(1 / (1 + distance)) + 0.2 * _min_max(1 / (1 + sizes))


def rank_sum(centrality: Array, entropy: Array, variety: Array, progress: float) -> Array:
    """Each candidate's weighted sum of ranks. The lowest is queried next."""
    early = np.exp(-0.3 * progress)
    weights = np.array([0.2 + 0.6 * early, 0.2 + 0.6 * (1 - early), 0.2 * (1 - np.exp(-progress))])
    best_first = np.argsort(-np.stack([centrality, entropy, variety]), axis=1, kind="stable")
    return weights @ np.argsort(best_first, axis=1)


class Cega(TrainedAttack):
    """Queries in cycles by centrality, uncertainty and diversity, then retrains from scratch.

    After Wang et al. (2025).

    Attributes:
        recipe: The model that chooses the queries, and the surrogate.
        cycles: Rounds of querying. Each asks for a batch once the budget exceeds this.
        epochs_per_cycle: Training steps between two rounds.
        candidates: The most nodes to choose among. A larger pool is sampled.
    """

    recipe: Recipe = Recipe(hidden=32)
    cycles: int = Field(default=25, ge=1)
    epochs_per_cycle: int = Field(default=6, ge=1)
    candidates: int = Field(default=20_000, ge=1)

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        pool = pool_with_features(view)[: max(self.candidates, endpoint.remaining)]
        budget = min(endpoint.remaining, len(pool))
        answers = np.zeros((len(pool), view.classes))
        first = min(2 * view.classes, budget)
        answers[:first] = self.ask(pool[:first], endpoint)
        centrality = pagerank(view.graph)[pool]
        running = Trainer(self.recipe, view.graph, pool, view.classes, [rng])
        batches = np.array_split(np.arange(budget - first), self.cycles)
        sizes = [len(batch) for batch in batches if len(batch)]
        for cycle, size in enumerate(sizes):
            weights = loss_weights(answers[:, None])
            for _ in range(self.epochs_per_cycle):
                running.step(cross_entropy(running.forward().logits, weights))
            with torch.no_grad():
                logits, hidden = running.forward(dropout=False)
            embeddings, is_queried = array([logits, *hidden][-1])[:, 0], answers.any(axis=1)
            rest = np.flatnonzero(~is_queried)
            entropy = entr(softmax(array(logits)[rest, 0], axis=1)).sum(axis=1)
            variety = diversity(embeddings[is_queried], embeddings[rest], view.classes, rng)
            ranks = rank_sum(centrality[rest], entropy, variety, cycle / max(len(sizes) - 1, 1))
            chosen = rest[np.argsort(ranks, kind="stable")[:size]]
            answers[chosen] = self.ask(pool[chosen], endpoint)
        is_queried = answers.any(axis=1)
        return TrainingSet(view.graph, pool[is_queried], answers[is_queried])
