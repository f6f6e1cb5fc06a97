"""Noisy aggregation, after LPGNet (Kolluri et al. 2022) and GAP (Sajadmanesh et al. 2023)."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import log_softmax

from graphward.core import memory
from graphward.core.arrays import Array
from graphward.defenses.privacy.base import PrivateTraining
from graphward.defenses.privacy.encoder import choosing_nodes, lift, train_encoder
from graphward.defenses.privacy.noised_sums import Hop, NoisedSums, squashed, vote_counts
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import as_probabilities
from graphward.models.engine.fitting import fit
from graphward.models.recipe import Recipe
from graphward.tasks.classes import balanced

SENSITIVITY = 2  # of one hop's counts to one undirected edge, in L1
_INFORMATIVE_LIFT = 2.0
_LINEAR = Recipe(arch="mlp", layers=1, lr=0.05, epochs=100)
_MOST_NODES = 20_000
_BYTES_PER_COUNT = 48


def discrete_laplace(rate: float, shape: tuple[int, ...], noise: Generator) -> Array:
    """Whole numbers with P(k) ∝ exp(-rate × |k|). Unlike floats, they have no low bits to read."""
    success = -np.expm1(-rate)
    return noise.geometric(success, shape) - noise.geometric(success, shape)


def _blend(terms: Array, answers: Array) -> Array:
    """The weights of (terms, nodes, classes) logits that fit best, near (1, 0, ...) in doubt."""
    start = np.eye(len(terms))[0]

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(np.tensordot(weights, terms, 1), axis=1)
        errors = np.exp(logs) * answers.sum(axis=1, keepdims=True) - answers
        value = -(answers * logs).sum() + np.square(weights - start).sum() / 2
        return value, np.tensordot(terms, errors, 2) + weights - start

    bounds = [(0, None)] * len(terms)
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x


def _fit_hop(graph: Graph, logits: Array, votes: Array, counts: Array, rng: Generator) -> Hop:
    """Blend the logits so far, the plain votes, and a reading of the votes learned from all voters.

    The last finds classes that link to other classes than their own, or differ in degree.
    """
    classes, train, features = graph.classes, graph.split.train, squashed(counts)
    answers = as_probabilities(logits)
    answers[train] = balanced(graph.y[train], classes)
    voters = rng.permutation(np.flatnonzero(votes < classes))[:_MOST_NODES]
    reader = fit(_LINEAR, Inputs(features[voters]), np.arange(len(voters)), answers[voters], rng)
    bias = reader.logits(Inputs(np.zeros((1, classes + 1), np.float32)))[0]
    learned = reader.logits(Inputs(np.eye(classes + 1, dtype=np.float32))) - bias
    plain = np.eye(classes + 1, classes)

    nodes = choosing_nodes(graph)[:_MOST_NODES]
    terms = [logits[nodes], features[nodes] @ plain, features[nodes] @ learned + bias]
    keep, by_plain, by_learned = _blend(np.stack(terms), balanced(graph.y[nodes], classes))
    mix = by_plain * plain + by_learned * learned
    return Hop(votes, counts, np.array([keep]), mix, by_learned * bias)


class NoisyAggregation(PrivateTraining):
    """Lets each node vote for a class, and noises every node's count of its neighbours' votes once.

    After LPGNet (Kolluri et al. 2022) and GAP (Sajadmanesh et al. 2023).

    Attributes:
        hops: Rounds of voting. Each gets an equal share of epsilon.
        neighbours: The neighbours in feature space that the encoder's teacher reads.
    """

    hops: int = Field(default=1, ge=1, le=8)
    neighbours: int = Field(default=20, ge=0, le=200)

    ignores: ClassVar[tuple[str, ...]] = ("arch",)

    def release(self, edges: Array, votes: Array, classes: int, noise: Generator) -> Array:
        """One hop's noised counts. Nothing else in this mechanism reads an edge."""
        counts = vote_counts(edges, votes, classes)
        counts += discrete_laplace(self.epsilon / self.hops / SENSITIVITY, counts.shape, noise)
        return counts.astype(np.int32)

    def run(self, graph: Graph, recipe: Recipe, rng: Generator, noise: Generator) -> NoisedSums:
        edges, graph = graph.inputs.edges, replace(graph, inputs=graph.inputs.without_edges())
        nodes, classes, train = graph.inputs.nodes, graph.classes, graph.split.train
        needed = nodes * (classes + 1) * (_BYTES_PER_COUNT + 4 * self.hops)
        what = f"Counting {classes:,} classes for each of {nodes:,} nodes"
        memory.require(needed, what, "Use lapgraph, or fewer classes.")
        encoder = train_encoder(graph, recipe, self.neighbours, rng)
        logits, hops = encoder.logits(graph.inputs), []
        for _ in range(self.hops):
            votes = logits.argmax(axis=1)
            # Guesses at chance, as from one-hot features, would drown the known labels.
            if lift(graph, votes[choosing_nodes(graph)]) < _INFORMATIVE_LIFT:
                votes[:] = classes
            votes[train] = graph.y[train]
            counts = self.release(edges, votes, classes, noise)
            hops.append(_fit_hop(graph, logits, votes, counts, rng))
            logits = hops[-1].applied(logits, counts)
        return NoisedSums(encoder, hops)
