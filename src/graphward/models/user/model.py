"""A user's module behind the interface of every other model."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from graphward.core import device
from graphward.core.arrays import Array, digest
from graphward.core.errors import NotApplicableError
from graphward.core.settings import Settings
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, Stored, Training, WhiteBox, check_features
from graphward.models.engine.sparse import array, tensor
from graphward.models.engine.stack import States
from graphward.models.outputs import OutputKind, as_logits
from graphward.models.user import code
from graphward.models.user.caches import Emptying, empty_again
from graphward.models.user.calling import Convention, Feed
from graphward.models.user.isolation import LOCK, private_copy
from graphward.models.user.locality import Edits, receptive_field
from graphward.models.user.relaxing import WeightedEdges, listed_weights
from graphward.models.user.runner import Runner
from graphward.models.user.training import UserTraining
from graphward.models.user.weights import load_state

_LARGE_GRAPH = 20_000  # nodes, below which finding a receptive field saves nothing
# Kept apart from the models, which must hold no graph.
_latest_edits: WeakKeyDictionary[Any, tuple[Inputs, str, Edits]] = WeakKeyDictionary()


class Traits(Settings):
    """What the checks in `opening` found. The defaults assume nothing."""

    classes: int
    features: int
    convention: Convention
    output: OutputKind = "logits"
    emptied: dict[str, Emptying] = {}  # noqa: RUF012 (pydantic copies it)
    nodes: int | None = None  # set where the model knows its nodes by number
    hops: int | None = None
    writes_to_inputs: bool = True
    has_local_layers: bool = False
    has_edge_gradients: bool = True
    has_exact_edge_gradients: bool = False
    holds_graph: bool = False


class UserModel(WhiteBox):
    kind = "user"
    forward_seconds: float | None = None  # of one pass over the graph that it was opened on

    def __init__(self, module: nn.Module, traits: Traits, origin: code.Origin | None) -> None:
        """`module` becomes this object's own."""
        self.traits, self.origin = traits, origin
        self.classes, self.features, self.hops = traits.classes, traits.features, traits.hops
        self.has_exact_edge_gradients = traits.has_exact_edge_gradients
        self.runner = Runner(module, traits.convention, traits.classes)
        self.runner.writes_to_inputs = traits.writes_to_inputs

    def feed(self, inputs: Inputs) -> Feed:
        check_features(self.features, inputs)
        if self.traits.nodes not in (None, inputs.nodes):
            raise NotApplicableError(
                f"The model is tied to the {self.traits.nodes:,} nodes that it was trained on, "
                "and the method needs to run it on another graph."
            )
        return self.traits.convention.feed(inputs)

    def _logits(self, scores: Tensor) -> Tensor:
        return as_logits(scores, self.traits.output).float()

    def states(self, feed: Feed, **how: Any) -> States:
        scores, hidden = self.runner.states(feed, **how)
        return States(self._logits(scores), hidden)

    def _narrowed(self, inputs: Inputs, nodes: Array | None) -> tuple[Feed, Any]:
        """The least graph that answers for `nodes`, and their rows in it."""
        feed = self.feed(inputs)
        if nodes is None:
            return feed, slice(None)
        rows = tensor(nodes, np.int64)
        if self.hops is not None and inputs.nodes >= _LARGE_GRAPH and len(rows):
            part = receptive_field(feed, rows, self.hops)
            if 2 * len(part.nodes) < inputs.nodes:
                return part.feed(feed), part.position[rows]
        return feed, rows

    @torch.no_grad()
    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        feed, rows = self._narrowed(inputs, nodes)
        return array(self._logits(self.runner.scores(feed)[rows]))

    @torch.no_grad()
    def embeddings(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        feed, rows = self._narrowed(inputs, nodes)
        if not (hidden := self.states(feed).hidden):
            raise NotApplicableError("The model has no hidden layer whose input can be read.")
        return array(hidden[-1][rows].nan_to_num(0.0))

    def edited_logits(self, inputs: Inputs, edits: Iterable[Edit]) -> Iterator[Array]:
        small = {} if self.traits.has_local_layers else {"small": 2**62}
        graph, place, editing = _latest_edits.get(self, (None, None, None))
        if editing is None or graph is not inputs or place != device.current():
            with torch.no_grad():
                editing = Edits(self.runner, self.feed(inputs), **small)
            _latest_edits[self] = (inputs, device.current(), editing)
        return (array(self._logits(scores)) for scores in editing.scores(edits))

    def weights(self) -> dict[str, Array]:
        return {name: array(item).copy() for name, item in self.runner.module.named_parameters()}

    def with_weights(self, weights: Mapping[str, Array]) -> "UserModel":
        with torch.inference_mode(False):
            module = private_copy(self.runner.module)
        with torch.no_grad():
            for name, values in weights.items():
                module.get_parameter(name).copy_(torch.tensor(values))
        copy = UserModel(module, self.traits, self.origin)
        copy.forward_seconds = self.forward_seconds
        return copy

    @contextmanager
    def _frozen(self) -> Iterator[None]:
        """Keep an attack's backward pass from computing, and leaving, the weights' gradients."""
        trained = [values for values in self.runner.module.parameters() if values.requires_grad]
        try:
            for values in trained:
                values.requires_grad_(False)
            yield
        finally:
            for values in trained:
                values.requires_grad_(True)

    def relaxed(self, inputs: Inputs, weight: Tensor) -> States:
        if not self.traits.has_edge_gradients:
            raise NotApplicableError(
                "The model cannot be differentiated with respect to edges: it "
                + ("keeps its own graph." if self.traits.holds_graph else "reads them in no sum.")
            )
        feed, listed = self.feed(inputs), listed_weights(inputs, weight)
        if listed.requires_grad:  # a degree of zero has an infinite slope
            listed.register_hook(lambda gradient: gradient.nan_to_num(0.0, 0.0, 0.0))
        self.runner.place()
        weighting = WeightedEdges(feed.edge_index, listed, inputs.nodes)
        with LOCK, self._frozen(), weighting.applied_to(self.runner.module):
            scores, hidden = self.runner.states(feed)
        # The zero keeps the result differentiable for a model that reads no edge.
        return States(self._logits(scores) + 0 * weight.sum(), hidden)

    def training(self, inputs: Inputs, nodes: Array, rng: Generator, *, fresh: bool) -> Training:
        return UserTraining(self.with_weights({}), self.feed(inputs), nodes, rng, fresh)

    @cached_property
    def _code_digest(self) -> str:
        return code.code_digest(self.runner.module)

    def stored(self) -> Stored:
        """The arrays are the module's own state dict, which its class loads as it is."""
        module = self.runner.module
        state = {
            name: array(values)
            for name, values in module.state_dict().items()
            if isinstance(values, Tensor) and not values.is_sparse
        }
        config = {
            "class": type(module).__name__,
            "code": self._code_digest,
            "origin": self.origin and self.origin.model_dump(mode="json"),
            "traits": self.traits.model_dump(mode="json"),
        }
        return Stored(config, state, is_secret=self.traits.holds_graph)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        config = stored.config
        traits = Traits(**config["traits"])
        origin = code.Origin(**config["origin"]) if config["origin"] else None
        for module in code.modules_for(config["class"], origin, stored.code):
            empty_again(module, traits.emptied)
            if code.code_digest(module) == config["code"]:
                break
        state = {name: torch.tensor(values) for name, values in stored.arrays.items()}
        load_state(module, state, "it")
        return cls(module, traits, origin)

    @cached_property
    def fingerprint(self) -> str:
        state = [item for pair in self.stored().arrays.items() for item in pair]
        files = sorted(self.origin.files.values()) if self.origin else None
        return digest(self._code_digest, files, self.traits.model_dump_json(), *state)
