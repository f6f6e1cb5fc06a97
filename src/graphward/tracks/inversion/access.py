"""Cut an inversion attacker's view out of the private graph, and build the edge-free control."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeGuard

import numpy as np
import torch

from graphward.access.endpoint import Endpoint
from graphward.access.regimes import granted
from graphward.access.service import LocalService, Service
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import Knowledge
from graphward.core.cache import Cached
from graphward.core.errors import GraphwardError, NotApplicableError
from graphward.core.seeds import stream
from graphward.defenses.privacy.base import Release
from graphward.defenses.privacy.noised_graph import NoisedGraph
from graphward.defenses.privacy.noised_sums import NoisedSums
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import UNLABELLED, Graph
from graphward.models.base import Model, WhiteBox
from graphward.models.engine.fitting import cross_entropy, fit, loss_weights
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe
from graphward.targets.subject import Subject
from graphward.tasks.task import task_of
from graphward.tracks.inversion.links import edge_free_predictor, served_degrees

if TYPE_CHECKING:
    from graphward.models.user.model import UserModel

_EDGE_FREE = Cached[Model]("edge-free target", is_portable=True)
_EDGE_FREE_MODULE = Cached[Model]("edge-free module")
_READS_NO_EDGES = Cached[bool]("reads no edges", is_portable=True)
_TRAINED = 0.5  # the share of the built-in control's κ on training nodes that a module must reach


def inversion_view(graph: Graph, model: Model | None, knows: Knowledge, seed: int) -> InversionView:
    y = known_edges = white_box = release = None
    if knows.labels:
        y, labelled = graph.y.copy(), np.flatnonzero(graph.is_labelled)
        hidden = labelled[~granted(len(labelled), knows.labels, seed, "labels", least=1)]
        y[hidden] = UNLABELLED if y.ndim == 1 else np.nan
    if knows.edges:
        edges = graph.inputs.edges
        known_edges = edges[:, granted(edges.shape[1], knows.edges, seed, "edges", least=1)]
    if knows.model:
        if model is None or (white_box := model.white_box()) is None:
            raise NotApplicableError(
                "The method needs to run the model's weights on graphs of its own, and this "
                "target offers only its answers."
            )
        white_box = white_box.with_weights({})
        if isinstance(inner := model.unwrapped(), Release):
            release = inner.released()
    x = graph.inputs.x if knows.features else None
    view = InversionView(graph.inputs.nodes, graph.classes, x, y, known_edges, white_box, release)
    if graph.links is None:
        return replace(view, kinds=graph.inputs.kinds and graph.inputs.kinds.without_edges())
    degrees = served_degrees(graph) if knows.degrees else None
    return replace(view, pairs=graph.links.pairs, degrees=degrees)


def inversion_endpoint(service: Service, knows: Knowledge, budget: int | None) -> Endpoint:
    return Endpoint(service, budget=budget, answers=knows.answers, offers=frozenset(knows.queries))


def _is_module(model: Model) -> "TypeGuard[UserModel]":
    return model.kind == "user"  # importing the class would load PyG for every model


def _ignores_edges(model: Model, inputs: Inputs) -> bool:
    """Whether the answers are the same with no edge, on the real features and on others."""
    others = inputs.with_features(3 * inputs.x[np.arange(inputs.nodes)[::-1]])
    try:
        return all(
            np.array_equal(model.logits(own), model.logits(own.without_edges()))
            for own in (inputs, others)
        )
    except GraphwardError:
        return False


def meets_no_edges(subject: Subject, knows: Knowledge) -> bool:
    """Whether the weights and the answers that the attacker meets are known to read no edge."""
    model, inputs = subject.model, subject.graph.inputs
    if model is None or (inner := model.white_box()) is None:
        return False
    if knows.queries and isinstance(model.unwrapped(), NoisedSums):
        return False

    def is_blind() -> bool:
        if _is_module(inner):
            # One that knows its nodes by number may have learned their edges by heart.
            is_closed = inner.traits.nodes is None and not inner.traits.holds_graph
            is_bare = is_closed and not inner.hops and _ignores_edges(inner, inputs)
        else:
            is_bare = inner.hops == 0
        return is_bare and (model is inner or _ignores_edges(model, inputs))

    return _READS_NO_EDGES.get(subject.cache, (), is_blind)


def _recipe(subject: Subject) -> Recipe:
    inner = subject.model and subject.model.unwrapped()
    inner = inner.network if isinstance(inner, NoisedGraph) else inner
    return inner.recipe if isinstance(inner, Network) else subject.recipe


def _built_in_control(subject: Subject, seed: int) -> Model:
    def trained() -> Model:
        inputs, nodes = subject.graph.inputs.without_edges(), subject.graph.split.train
        answers = subject.task.training_answers(subject.graph)
        rng = stream(seed, "control", "edge-free")
        return fit(_recipe(subject), inputs, nodes, answers, rng, predicts=subject.graph.predicts)

    return _EDGE_FREE.get(subject.cache, (seed,), trained)


def _module_control(subject: Subject, like: WhiteBox, seed: int) -> Model:
    """The user's architecture, trained afresh with no edge; or the built-in control, if that fails.

    A control that learned nothing would score low, and the difference would pass for a leak.
    """
    graph, task, built_in = subject.graph, task_of(subject.graph), _built_in_control(subject, seed)
    inputs, nodes = graph.inputs.without_edges(), graph.split.train
    truth, weights = graph.y[nodes], loss_weights(task.training_answers(graph)[:, None])
    if not _is_module(like) or like.traits.nodes is None:
        inputs, nodes = Inputs(inputs.x[nodes]), np.arange(len(nodes))  # no other row is read

    def learned(model: Model) -> float:
        decisions = task.output.decide(model.probabilities(inputs, nodes))
        return task.output.beyond_chance(truth, decisions)["kappa"]

    with suppress(GraphwardError):
        with torch.inference_mode(False), torch.enable_grad():
            rng = stream(seed, "control", "edge-free")
            training = like.training(inputs, nodes, rng, fresh=True)
            for _ in range(subject.recipe.epochs):
                training.step(cross_entropy(training.forward().logits.unsqueeze(1), weights))
        if learned(module := training.model()) >= _TRAINED * learned(built_in):
            return module
    return built_in


def edge_free_target(
    subject: Subject, knows: Knowledge, like: Service, seed: int
) -> tuple[Model, Service]:
    """A model trained and served with no edge, which answers in the same terms as `like`.

    Only an attack that reads weights needs it to have the architecture of a user's own model.
    """
    if subject.graph.links is not None:
        predictor = edge_free_predictor(subject, seed)
        predictor.gives_scores, predictor.filters_seen = like.gives_scores, like.filters_seen
        return predictor.model, predictor
    own = subject.model.white_box() if knows.model and subject.model else None
    if own is None or isinstance(own, Network):
        model = _built_in_control(subject, seed)
    else:
        model = _EDGE_FREE_MODULE.get(
            subject.cache, (seed,), lambda: _module_control(subject, own, seed)
        )
    service = LocalService(model, subject.graph.inputs.without_edges())
    service.threshold, service.gives_scores = like.threshold, like.gives_scores
    service.offers = like.offers
    return service.model, service
