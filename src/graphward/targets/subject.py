"""The thing under audit: a private graph, and the target that is served on it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from graphward.access.service import LocalService, Service, decide
from graphward.core.arrays import Array, digest
from graphward.core.cache import Cache, new_cache
from graphward.core.seeds import stream
from graphward.graph.labelled import Graph
from graphward.models.base import Model
from graphward.models.engine.fitting import balanced, fit
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Subject:
    graph: Graph
    service: Service
    model: Model | None  # None where the target is only reachable through a URL
    params: dict[str, Any]  # how records name the target, such as {"target": "gcn"}
    identity: str  # changes with anything about the target that can change its answers
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    cache: Cache = field(default_factory=new_cache, repr=False)

    @property
    def fingerprint(self) -> str:
        return digest(self.graph.fingerprint, self.identity, self.service.threshold)

    @property
    def recipe(self) -> Recipe:
        """How to train a model like the target: its own recipe where that is known."""
        return self.model.recipe if isinstance(self.model, Network) else Recipe()

    @cached_property
    def test_probabilities(self) -> Array:
        """The undefended target's answers on test nodes, which the scorer alone may read."""
        return self.service.lookup(self.graph.split.test)

    @cached_property
    def test_predictions(self) -> Array:
        return decide(self.test_probabilities, self.service.threshold)


def local_subject(
    graph: Graph,
    model: Model,
    params: dict[str, Any],
    *,
    threshold: float | None = None,
    notes: tuple[str, ...] = (),
    warnings: tuple[str, ...] = (),
) -> Subject:
    service = LocalService(model, graph.inputs, threshold)
    return Subject(graph, service, model, params, model.fingerprint, notes, warnings)


def training_answers(graph: Graph) -> Array:
    """The weighted one-hot labels of the training nodes, which every target is trained on."""
    return balanced(graph.y[graph.split.train], graph.classes)


def train_target(graph: Graph, recipe: Recipe, seed: int) -> Network:
    nodes = graph.split.train
    return fit(recipe, graph.inputs, nodes, training_answers(graph), stream(seed, "target"))


def default_subject(graph: Graph, recipe: Recipe | None = None, seed: int = 0) -> Subject:
    recipe = recipe or Recipe()
    return local_subject(graph, train_target(graph, recipe, seed), {"target": recipe.arch})
