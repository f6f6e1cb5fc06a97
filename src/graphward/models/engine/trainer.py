"""Train built-in models side by side on one graph."""

from collections.abc import Sequence

from numpy.random import Generator

from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs
from graphward.models.engine.descent import StackDescent
from graphward.models.engine.network import Network
from graphward.models.engine.scaling import Scaling
from graphward.models.recipe import Recipe


def scaling_for(recipe: Recipe, inputs: Inputs) -> Scaling:
    if recipe.scaling == "none":
        return Scaling.none(inputs.features)
    return inputs.derived("scaling", lambda: Scaling.fit(inputs.x))


class Trainer(StackDescent):
    """One network for each generator, new or continued from `start`, with outputs on `nodes`."""

    def __init__(
        self,
        recipe: Recipe,
        inputs: Inputs,
        nodes: Array,
        classes: int,
        rngs: Sequence[Generator],
        *,
        start: Sequence[Network] | None = None,
    ) -> None:
        scaling = start[0].scaling if start else scaling_for(recipe, inputs)
        weights = [model.weights() for model in start or ()]
        super().__init__(recipe, inputs, nodes, classes, rngs, scaling, weights)

    def models(self) -> list[Network]:
        return [Network(self.recipe, self.classes, self.scaling, own) for own in self.weights()]
