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
    """Labels random nodes, synthesises their neighbours' missing features, and trains on that.

    Attack 0 of Wu, Yang, Pan and Yuan (AsiaCCS 2022).

    Attributes:
        alpha: The share of one-hop over two-hop neighbours in a synthesised row.
    """

    # The answers hold no noise, and on validation nodes dropout only kept the fit from them.
    recipe: Recipe = Recipe(hidden=32, dropout=0, weight_decay=1e-3)
    alpha: float = Field(default=0.8, ge=0, le=1)

    def labelled(self, view: ExtractionView, nodes: Array, endpoint: Endpoint) -> TrainingSet:
        graph = mea_graphs.synthesised_graph(view, nodes, self.alpha)
        return TrainingSet(graph, nodes, self.ask(nodes, endpoint))

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return self.labelled(view, pool_with_features(view)[: endpoint.remaining], endpoint)


class Mea1(TrainedAttack):
    """Labels random nodes, and trains on a graph built from their features alone.

    Attack 1 of Wu, Yang, Pan and Yuan (AsiaCCS 2022).

    Attributes:
        neighbours: The similar nodes that each is linked to. Three give a mean degree of about
            four.
    """

    neighbours: int = Field(default=3, ge=0)

    def labelled(self, view: ExtractionView, nodes: Array, endpoint: Endpoint) -> TrainingSet:
        graph = mea_graphs.similarity_graph(view.graph.x[nodes], self.neighbours)
        return TrainingSet(graph, np.arange(len(nodes)), self.ask(nodes, endpoint))

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return self.labelled(view, pool_with_features(view)[: endpoint.remaining], endpoint)


class Mea2(TrainedAttack):
    """Labels random nodes, and trains on the edges with node identities as features.

    Attack 2 of Wu, Yang, Pan and Yuan (AsiaCCS 2022).
    """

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
    """Cuts a shadow graph from the pool, labels it through the target, and trains on it alone.

    Attack 3 of Wu, Yang, Pan and Yuan (AsiaCCS 2022).

    Attributes:
        patch: Nodes in each connected piece of the shadow graph.
    """

    recipe: Recipe = Recipe(epochs=300)
    patch: int = Field(default=4, ge=1)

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
    """Trains on the union of MEA0's attack graph and a shadow graph.

    Attack 4 of Wu, Yang, Pan and Yuan (AsiaCCS 2022).
    """

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return _with_shadow(self, view, endpoint)


class Mea5(Mea3, Mea1):
    """Trains on the union of MEA1's built graph and a shadow graph.

    Attack 5 of Wu, Yang, Pan and Yuan (AsiaCCS 2022).
    """

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        return _with_shadow(self, view, endpoint)
