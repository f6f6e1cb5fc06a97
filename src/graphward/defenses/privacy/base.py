"""The contract of private training, and of the models that serve from what it released."""

from abc import abstractmethod
from typing import ClassVar

from numpy.random import Generator
from pydantic import Field

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.core.methods import Method
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import Model
from graphward.models.recipe import Recipe


class PrivateTraining(Method):
    """Two graphs are neighbours if they differ in one undirected edge."""

    epsilon: float = Field(default=4.0, ge=1e-3, le=1e6)

    # False where epsilon is nominal: it is accounted for something other than edges.
    protects_edges: ClassVar[bool] = True
    # The settings of a recipe that have no effect on this mechanism.
    ignores: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def run(self, graph: Graph, recipe: Recipe, rng: Generator, noise: Generator) -> Model:
        """Train a model. `rng` is public; whatever protects edges is drawn from `noise`."""

    def stated_delta(self) -> float:
        return 0.0

    def claim(self) -> str:
        """What the mechanism promises, in a sentence or two for its records."""
        return (
            f"The model and all its answers are differentially private for one undirected edge, "
            f"with epsilon = {self.epsilon:g} and delta = {self.stated_delta():g}. Features and "
            "labels are not protected, and each further training on these edges adds its epsilon."
        )


class Release(Model):
    """A model that answers from a noised summary of the edges, and never from edges it is given.

    A caller's own graph is answered by `for_own_graphs()`.
    """

    nodes: int

    @abstractmethod
    def evidence(self, others: Inputs, pairs: Array) -> Array:
        """How strongly the release shows each of `pairs`, to one who knows all `others` edges."""

    def check_nodes(self, inputs: Inputs) -> None:
        if inputs.nodes != self.nodes:
            raise InputError(
                f"This private model serves the graph of {self.nodes:,} nodes that it was trained "
                f"on, but this one has {inputs.nodes:,}. Use that graph, or train again."
            )
