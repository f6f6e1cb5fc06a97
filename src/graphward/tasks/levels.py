"""What a model gives one answer for."""

from dataclasses import dataclass
from typing import Protocol

from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph, Split


class Level(Protocol):
    """Says what the examples of a graph are. They are integers, and each costs one query."""

    def split(self, graph: Graph) -> Split:
        """The examples to train on, to validate on, to test on and to query."""

    def visible(self, graph: Graph) -> Inputs:
        """What the model is trained and served on."""

    def truth(self, graph: Graph, examples: Array) -> Array:
        """The right decision for each of `examples`."""


@dataclass(frozen=True)
class Nodes:
    """Each node is an example, and the model sees the whole graph."""

    def split(self, graph: Graph) -> Split:
        return graph.split

    def visible(self, graph: Graph) -> Inputs:
        return graph.inputs

    def truth(self, graph: Graph, examples: Array) -> Array:
        return graph.y[examples]
