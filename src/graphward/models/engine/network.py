"""A trained model of a built-in architecture."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from scipy import sparse
from torch import Tensor

from graphward.core import device
from graphward.core.arrays import FEW_ENTRIES, Array, Features, dense, dense_rows
from graphward.core.errors import InputError, NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, Stored, Training, WhiteBox, check_features
from graphward.models.engine.descent import StackDescent
from graphward.models.engine.head import Head
from graphward.models.engine.plan import ForwardPlan, Rows, plan_for, relaxed_block
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.sparse import array, tensor
from graphward.models.engine.stack import Stack, States, parameters
from graphward.models.recipe import Recipe

_WORTH_NARROWING = 3  # classes for each hidden unit


def only_model(states: States) -> States:
    return States(states.logits.squeeze(1), [h.squeeze(1) for h in states.hidden])


def _scaled_change(x: Features, nodes: Array, rows: Features, scale: Array) -> Features:
    if not sparse.issparse(rows) or rows.shape[0] * rows.shape[1] <= FEW_ENTRIES:
        return (dense(rows) - dense_rows(x, nodes)) * scale
    return sparse.csr_array(rows - sparse.csr_array(x[nodes])) @ sparse.diags_array(scale)


class Network(WhiteBox):
    kind = "network"
    head = Head()

    def __init__(
        self, recipe: Recipe, classes: int, scaling: Scaling, weights: Mapping[str, Array]
    ) -> None:
        self.recipe, self.classes, self.scaling = recipe, classes, scaling
        self.features, self.hops = len(scaling.scale), recipe.hops
        self._weights = {}
        for name, (shape, _) in parameters(recipe, self.features, classes).items():
            if name not in weights or weights[name].shape != shape:
                raise InputError(f"This {recipe.arch} needs a weight {name} of shape {shape}.")
            self._weights[name] = np.asarray(weights[name], dtype=np.float32)
        self._cache: dict[str, tuple[Any, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": {}}

    def with_head(self, head: Head) -> Self:
        network = copy.copy(self)
        network.head, network.predicts = head, head.predicts
        return network

    def _stack(self) -> Stack:
        if self._cache.get("stack", ("",))[0] != device.current():
            self._cache = {"stack": (device.current(), Stack(self.recipe, [self._weights]))}
        return self._cache["stack"][1]

    def _states(self, inputs: Inputs, nodes: Array | None) -> States:
        check_features(self.features, inputs)
        plan = plan_for(self.recipe, inputs, nodes, self.scaling, once=True)
        return only_model(self._stack().forward(plan))

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        return array(self.head.outward(self._states(inputs, nodes).logits))

    def embeddings(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        if self.recipe.layers == 1:
            raise NotApplicableError("A model of one layer has no embeddings.")
        return array(self._states(inputs, nodes).hidden[-1])

    def edited_logits(self, inputs: Inputs, edits: Iterable[Edit]) -> Iterator[Array]:
        check_features(self.features, inputs)
        stack, plan = self._stack(), plan_for(self.recipe, inputs, None, self.scaling, once=True)
        products: dict[int, Tensor] = {}
        for nodes, rows in edits:
            change = Rows(_scaled_change(inputs.x, nodes, rows, self.scaling.scale))
            shifted = plan.shifted(nodes, change, products)
            yield array(self.head.outward(stack.forward(shifted).logits.squeeze(1)))

    def narrowed(self) -> tuple["Network", Callable[[Array], Array]] | None:
        recipe, width = self.recipe, self.recipe.hidden
        is_plain = type(self) is Network and recipe.arch == "gcn" and recipe.layers > 1
        if not is_plain or self.classes < _WORTH_NARROWING * width:
            return None
        last = f"convs.{recipe.layers - 1}."
        identity = {last + "lin.weight": np.eye(width), last + "bias": np.zeros(width)}
        layer = self._stack().by_layer[-1]

        def widened(rows: Array) -> Array:
            return array(
                self.head.outward(tensor(rows) @ layer["lin.weight"][:, 0] + layer["bias"])
            )

        return Network(recipe, width, self.scaling, self._weights | identity), widened

    def weights(self) -> dict[str, Array]:
        return {name: values.copy() for name, values in self._weights.items()}

    def with_weights(self, weights: Mapping[str, Array]) -> "Network":
        merged = {**self._weights, **weights}
        return Network(self.recipe, self.classes, self.scaling, merged).with_head(self.head)

    def relaxed(self, inputs: Inputs, weight: Tensor) -> States:
        check_features(self.features, inputs)
        stack = self._stack()
        # Attacks call this every step with new edges over the same features.
        if self._cache.get("rows", (None,))[0] is not inputs.x:
            self._cache["rows"] = (inputs.x, (Rows(self.scaling(inputs.x)), {}))
        rows, products = self._cache["rows"][1]
        blocks = [relaxed_block(self.recipe, inputs, weight)] * self.recipe.layers
        plan = ForwardPlan(rows, np.arange(inputs.nodes), blocks, None)
        nothing = weight.new_zeros((0, self.features))
        states = stack.forward(plan.shifted(np.arange(0), nothing, products))
        return self.head.states(only_model(states))

    def training(self, inputs: Inputs, nodes: Array, rng: Generator, *, fresh: bool) -> Training:
        check_features(self.features, inputs)
        start = [] if fresh else [self.weights()]
        descent = StackDescent(self.recipe, inputs, nodes, self.classes, [rng], self.scaling, start)
        return SingleTraining(self, descent)

    def stored(self) -> Stored:
        config = {"recipe": self.recipe.model_dump(), "classes": self.classes, **self.head.config()}
        scaling = {"shift": self.scaling.shift, "scale": self.scaling.scale}
        return Stored(config, {**self._weights, **scaling})

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        scaling = Scaling(stored.arrays["shift"], stored.arrays["scale"])
        recipe = Recipe().changed(stored.config["recipe"])
        network = cls(recipe, int(stored.config["classes"]), scaling, stored.arrays)
        if unused := stored.arrays.keys() - network.stored().arrays.keys():
            raise ValueError(f"its recipe has no use for the weight {min(unused)}")
        return network.with_head(Head.restore(stored.config))


class SingleTraining(Training):
    def __init__(self, network: Network, descent: StackDescent) -> None:
        self.network, self.descent = network, descent

    def forward(self, *, dropout: bool = True, added: tuple[Array, Tensor] | None = None) -> States:
        states = self.descent.forward(dropout=dropout, added=added)
        return self.network.head.states(only_model(states))

    def parameters(self) -> list[Tensor]:
        return self.descent.optimiser.parameters

    def step(self, loss: Tensor) -> None:
        self.descent.step(loss)

    def model(self) -> Network:
        return self.network.with_weights(self.descent.weights()[0])
