"""Cut an inversion attacker's view out of the private graph, and build the edge-free control."""

import numpy as np
import torch

from graphward.access.endpoint import Endpoint
from graphward.access.regimes import granted
from graphward.access.service import LocalService, Service
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import Knowledge
from graphward.core.cache import Cached
from graphward.core.errors import NotApplicableError
from graphward.core.seeds import stream
from graphward.graph.labelled import UNLABELLED, Graph
from graphward.models.base import Model, WhiteBox
from graphward.models.engine.fitting import cross_entropy, fit, loss_weights
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe
from graphward.targets.subject import Subject

_EDGE_FREE = Cached[Model]("edge-free target", is_portable=True)
_EDGE_FREE_MODULE = Cached[Model]("edge-free module")


def inversion_view(graph: Graph, model: Model | None, knows: Knowledge, seed: int) -> InversionView:
    y = known_edges = white_box = None
    if knows.labels:
        y, labelled = graph.y.copy(), np.flatnonzero(graph.y != UNLABELLED)
        y[labelled[~granted(len(labelled), knows.labels, seed, "labels", least=1)]] = UNLABELLED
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
    x = graph.inputs.x if knows.features else None
    return InversionView(graph.inputs.nodes, graph.classes, x, y, known_edges, white_box)


def inversion_endpoint(service: Service, knows: Knowledge, budget: int | None) -> Endpoint:
    return Endpoint(service, budget=budget, answers=knows.answers, offers=frozenset(knows.queries))


def _recipe(subject: Subject) -> Recipe:
    inner = subject.model.white_box() if subject.model else None
    return inner.recipe if isinstance(inner, Network) else subject.recipe


def _train_without_edges(subject: Subject, like: WhiteBox | None, seed: int) -> Model:
    inputs, nodes = subject.graph.inputs.without_edges(), subject.graph.split.train
    answers = subject.task.training_answers(subject.graph)
    rng = stream(seed, "control", "edge-free")
    if like is None:
        return fit(_recipe(subject), inputs, nodes, answers, rng)
    weights = loss_weights(answers[:, None])
    with torch.inference_mode(False), torch.enable_grad():
        training = like.training(inputs, nodes, rng, fresh=True)
        for _ in range(subject.recipe.epochs):
            training.step(cross_entropy(training.forward().logits.unsqueeze(1), weights))
    return training.model()


def edge_free_target(
    subject: Subject, knows: Knowledge, like: Service, seed: int
) -> tuple[Model, Service]:
    """A model trained and served with no edge, which answers in the same terms as `like`.

    Only an attack that reads weights needs it to have the architecture of a user's own model.
    """
    own = subject.model.white_box() if knows.model and subject.model else None
    own = None if isinstance(own, Network) else own
    kind = _EDGE_FREE if own is None else _EDGE_FREE_MODULE
    model = kind.get(subject.cache, (seed,), lambda: _train_without_edges(subject, own, seed))
    service = LocalService(model, subject.graph.inputs.without_edges())
    service.threshold, service.gives_scores = like.threshold, like.gives_scores
    service.offers = like.offers
    return service.model, service
