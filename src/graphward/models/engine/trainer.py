"""Train models side by side on one graph. Each depends on its own random stream alone."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from graphward.core.arrays import Array
from graphward.core.errors import RunError
from graphward.graph.inputs import Inputs
from graphward.models.base import Training
from graphward.models.engine.adam import Adam
from graphward.models.engine.network import Network, only_model
from graphward.models.engine.plan import plan_for
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.sparse import tensor
from graphward.models.engine.stack import Stack, States, initial_weights
from graphward.models.recipe import Recipe

_MASKS = 4093  # a prime
_MASK_STRIDE = 1563  # keeps the masks of nodes with nearby numbers far apart


def scaling_for(recipe: Recipe, inputs: Inputs) -> Scaling:
    if recipe.scaling == "none":
        return Scaling.none(inputs.features)
    return inputs.derived("scaling", lambda: Scaling.fit(inputs.x))


class Trainer:
    """One model for each generator, new or continued from `start`, with outputs on `nodes`."""

    def __init__(
        self,
        recipe: Recipe,
        inputs: Inputs,
        nodes: Array,
        classes: int,
        rngs: Sequence[Generator],
        *,
        start: Sequence[Network] | None = None,
        scaling: Scaling | None = None,
    ) -> None:
        self.recipe, self.classes, self.count = recipe, classes, len(rngs)
        self.scaling = start[0].scaling if start else scaling or scaling_for(recipe, inputs)
        self.plan = plan_for(recipe, inputs, nodes, self.scaling)
        if start:
            weights = [model.weights() for model in start]
        else:
            weights = [initial_weights(recipe, inputs.features, classes, rng) for rng in rngs]
        self.stack = Stack(recipe, weights)
        parameters = [values.requires_grad_() for values in self.stack.tensors.values()]
        self.optimiser = Adam(parameters, recipe.lr, recipe.weight_decay)
        dropped = self.plan.blocks[:-1] if recipe.dropout else []
        first_rows = tensor(self.plan.nodes * _MASK_STRIDE % _MASKS)
        self._masks = [(self._draw_masks(rngs), first_rows[: block.outputs]) for block in dropped]
        self._passes = 0

    def _draw_masks(self, rngs: Sequence[Generator]) -> Tensor:
        """A table of dropout masks, in which each pass reads one row further on.

        Drawing masks anew would take a third of the epoch. A node's row depends on its number
        alone, so a model gets the same masks whatever nodes its batch is trained on.
        """
        shape, keep = (_MASKS, self.recipe.hidden), 1 - self.recipe.dropout
        kept = np.stack([rng.random(shape, dtype=np.float32) < keep for rng in rngs], axis=1)
        return tensor(kept).float().div_(keep).repeat(2, 1, 1)

    def forward(self, *, dropout: bool = True, added: tuple[Array, Tensor] | None = None) -> States:
        """States as (nodes, models, width). See `Training.forward`."""
        plan, masks = self.plan, []
        if added is not None:
            plan = plan.shifted(added[0], added[1] * tensor(self.scaling.scale))
        if dropout:
            offset = self._passes % _MASKS
            masks = [table[offset:].index_select(0, rows) for table, rows in self._masks]
            self._passes += 1
        return self.stack.forward(plan, masks)

    def step(self, loss: Tensor) -> None:
        """One Adam step. `loss` is the sum of the models' losses."""
        self.optimiser.step(loss)

    def models(self) -> list[Network]:
        if not all(torch.isfinite(values).all() for values in self.optimiser.parameters):
            raise RunError("Training diverged. Lower the learning rate, or rescale the features.")
        weights = map(self.stack.weights_of, range(self.count))
        return [Network(self.recipe, self.classes, self.scaling, own) for own in weights]


class SingleTraining(Training):
    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def forward(self, *, dropout: bool = True, added: tuple[Array, Tensor] | None = None) -> States:
        return only_model(self.trainer.forward(dropout=dropout, added=added))

    def parameters(self) -> list[Tensor]:
        return self.trainer.optimiser.parameters

    def step(self, loss: Tensor) -> None:
        self.trainer.step(loss)

    def model(self) -> Network:
        return self.trainer.models()[0]
