"""Gradient descent on several models side by side. Each depends on its own random stream alone."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from graphward.core.arrays import Array
from graphward.core.errors import RunError
from graphward.graph.inputs import Inputs
from graphward.models.engine.adam import Adam
from graphward.models.engine.plan import GatheredRows, plan_for
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.sparse import tensor
from graphward.models.engine.stack import Stack, States, initial_weights
from graphward.models.engine.tiled import Dropout, activated
from graphward.models.recipe import Recipe

_MASKS = 4093  # a prime
_MASK_STRIDE = 1563  # keeps the masks of nodes with nearby numbers far apart


class StackDescent:
    """One model for each generator, from `weights` or from random ones, with outputs on `nodes`."""

    def __init__(
        self,
        recipe: Recipe,
        inputs: Inputs,
        nodes: Array,
        classes: int,
        rngs: Sequence[Generator],
        scaling: Scaling,
        weights: Sequence[Mapping[str, Array]] = (),
    ) -> None:
        self.recipe, self.classes, self.count = recipe, classes, len(rngs)
        self.scaling = scaling
        self.plan = plan_for(recipe, inputs, nodes, self.scaling)
        if not weights:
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
        plan = self.plan
        if added is not None:
            plan = plan.shifted(added[0], added[1] * tensor(self.scaling.scale))
        masks = [own.masks() for own in self._next_dropout()] if dropout else []
        return self.stack.forward(plan, masks)

    def _next_dropout(self) -> list[Dropout]:
        offset, self._passes = self._passes % _MASKS, self._passes + 1
        return [Dropout(table[offset:], at, 1 - self.recipe.dropout) for table, at in self._masks]

    def logits(self) -> Tensor:
        """Those of `forward`. Without its hidden states, a large graph's can be had quicker."""
        rows, matrix, weights = self.plan.rows, self.plan.blocks[0].matrix, self.stack.by_layer[0]
        is_large = isinstance(rows, GatheredRows) and self.recipe.arch == "gcn"
        if not (is_large and self._masks and matrix and (summed := rows.aggregated(matrix))):
            return self.forward().logits
        own, *later = self._next_dropout()
        first = activated(cast(Tensor, summed.matrix), weights["lin.weight"], weights["bias"], own)
        return self.stack.forward(self.plan, [each.masks() for each in later], first).logits

    def step(self, loss: Tensor) -> None:
        """One Adam step. `loss` is the sum of the models' losses."""
        self.optimiser.step(loss)

    def weights(self) -> list[dict[str, Array]]:
        if not all(torch.isfinite(values).all() for values in self.optimiser.parameters):
            raise RunError("Training diverged. Lower the learning rate, or rescale the features.")
        return [self.stack.weights_of(model) for model in range(self.count)]
