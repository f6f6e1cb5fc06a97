"""The parameters of several models of one shape, held side by side and run in one pass."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from torch import Tensor

from graphward.core.arrays import Array
from graphward.models.engine.layers import LAYERS, Activations, Parameter, layer_parameters
from graphward.models.engine.plan import ForwardPlan
from graphward.models.engine.sparse import array, tensor
from graphward.models.recipe import Recipe


class States(NamedTuple):
    """What a forward pass gives. `hidden[-1]` is the embedding: the last layer's input."""

    logits: Tensor
    hidden: list[Tensor]


def parameters(recipe: Recipe, features: int, classes: int) -> dict[str, Parameter]:
    widths = recipe.widths(features, classes)
    return {
        f"convs.{layer}.{name}": parameter
        for layer in range(recipe.layers)
        for name, parameter in layer_parameters(
            recipe.arch, widths[layer], widths[layer + 1], recipe.hidden
        ).items()
    }


def initial_weights(
    recipe: Recipe, features: int, classes: int, rng: Generator
) -> dict[str, Array]:
    return {
        name: (rng.random(shape, dtype=np.float32) - 0.5) * (2 * bound)
        for name, (shape, bound) in parameters(recipe, features, classes).items()
    }


class Stack:
    def __init__(self, recipe: Recipe, models: Sequence[Mapping[str, Array]]) -> None:
        self.layer = LAYERS[recipe.arch]
        self.shapes = {name: values.shape for name, values in models[0].items()}
        self.tensors: dict[str, Tensor] = {}
        self.by_layer: list[dict[str, Tensor]] = [{} for _ in range(recipe.layers)]
        for name, shape in self.shapes.items():
            if len(shape) == 2:
                stacked = np.stack([model[name].T for model in models], axis=1)
            else:
                stacked = np.stack([model[name].ravel() for model in models])
            _, layer, own_name = name.split(".", 2)
            self.tensors[name] = self.by_layer[int(layer)][own_name] = tensor(stacked, np.float32)

    def weights_of(self, model: int) -> dict[str, Array]:
        """One model's weights, in PyG's names and shapes."""
        weights = {}
        for name, shape in self.shapes.items():
            stacked = array(self.tensors[name])
            own = stacked[:, model].T if len(shape) == 2 else stacked[model].reshape(shape)
            weights[name] = own.copy()
        return weights

    def forward(
        self, plan: ForwardPlan, masks: Sequence[Tensor] = (), first: Tensor | None = None
    ) -> States:
        """States of the plan's nodes, as (nodes, models, width). `masks` apply dropout.

        Given what the `first` layer passes on, it starts from the second.
        """
        h: Activations = plan.rows if first is None else first
        hidden, layers = [], list(zip(plan.blocks, self.by_layer, strict=True))[first is not None :]
        for depth, (block, weights) in enumerate(layers):
            h = out = self.layer(h, block, weights)
            if depth < len(layers) - 1:
                h = out.relu()
                hidden.append(h[: plan.blocks[-1].outputs])
                if masks:
                    h = h * masks[depth]
        if (order := plan.answer_rows) is not None:
            out, hidden = out.index_select(0, order), [h.index_select(0, order) for h in hidden]
        return States(out, hidden)


def unprojected(
    weights: Mapping[str, Array], recipe: Recipe, classes: int, basis: Array
) -> dict[str, Array]:
    """Weights that give for `x` what these give for `x @ basis`."""
    wanted = parameters(recipe, len(basis), classes)
    return {
        name: own @ basis.T if name in wanted and own.shape != wanted[name].shape else own
        for name, own in weights.items()
    }
