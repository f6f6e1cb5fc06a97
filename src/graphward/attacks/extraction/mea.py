"""MEA0 to MEA5, from Wu, Yang, Pan and Yuan (AsiaCCS 2022). All learn from hard labels."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction import mea_graphs
from graphward.attacks.extraction.steps import (
    TrainedAttack,
    TrainingSet,
    joined,
    pool_with_features,
)
from graphward.attacks.extraction.transductive import Transductive, with_identities
from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.models.recipe import Recipe


class Mea0(TrainedAttack):
    """Label random nodes, synthesise their neighbours' missing features, and train."""

    # The answers hold no noise, and on validation nodes dropout only kept the fit from them.
    recipe: Recipe = Recipe(hidden=32, dropout=0, weight_decay=1e-3)
    alpha: float = Field(default=0.8, ge=0, le=1)  # the share of one-hop over two-hop features

    def labelled(self, view: ExtractionView, nodes: Array, endpoint: Endpoint) -> TrainingSet:
        graph = mea_graphs.synthesised_graph(view, nodes, self.alpha)
        return TrainingSet(graph, nodes, self.ask(nodes, endpoint))

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return self.labelled(view, pool_with_features(view)[: endpoint.remaining], endpoint)


class Mea1(TrainedAttack):
    """Label random nodes, and train on a graph built from their features alone."""

    neighbours: int = Field(default=3, ge=0)  # gives a mean degree of about four

    def labelled(self, view: ExtractionView, nodes: Array, endpoint: Endpoint) -> TrainingSet:
        graph = mea_graphs.similarity_graph(view.graph.x[nodes], self.neighbours)
        return TrainingSet(graph, np.arange(len(nodes)), self.ask(nodes, endpoint))

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return self.labelled(view, pool_with_features(view)[: endpoint.remaining], endpoint)


class Mea2(TrainedAttack):
    """Label random nodes, and train on the edges with node identities as features."""

    recipe: Recipe = Recipe(lr=0.05)

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        graph, nodes = view.graph, view.pool[: endpoint.remaining]
        if not graph.edges.size or not len(nodes):
            raise NotApplicableError("The method needs edges and a pool, and the view lacks them.")
        answers = self.ask(nodes, endpoint)
        return TrainingSet(
            with_identities(graph), nodes, answers, lambda inner: Transductive(inner, graph.nodes)
        )


class Mea3(TrainedAttack):
    """Cut a shadow graph from the pool, label it through the target, and train on it alone."""

    recipe: Recipe = Recipe(epochs=300)
    patch: int = Field(default=4, ge=1)  # nodes in each connected piece of the shadow graph

    def shadow(self, view: ExtractionView, pool: Array, endpoint: Endpoint) -> TrainingSet:
        nodes = mea_graphs.shadow_nodes(view.graph, pool, endpoint.remaining, self.patch)
        answers = self.ask(nodes, endpoint)
        return TrainingSet(view.graph.subgraph(nodes), np.arange(len(nodes)), answers)

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return self.shadow(view, pool_with_features(view), endpoint)


def _with_shadow(attack: "Mea4 | Mea5", view: ExtractionView, endpoint: Endpoint) -> TrainingSet:
    """Half of the budget labels the attack graph, and half a disjoint shadow graph."""
    pool = pool_with_features(view)
    half = (min(endpoint.remaining, len(pool)) + 1) // 2
    own = attack.labelled(view, pool[:half], endpoint)
    if not endpoint.remaining or half == len(pool):
        return own
    return joined([own, attack.shadow(view, pool[half:], endpoint)])


class Mea4(Mea3, Mea0):
    """Train on the union of MEA0's attack graph and a shadow graph."""

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return _with_shadow(self, view, endpoint)


class Mea5(Mea3, Mea1):
    """Train on the union of MEA1's built graph and a shadow graph."""

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return _with_shadow(self, view, endpoint)
