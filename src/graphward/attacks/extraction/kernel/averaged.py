"""Two surrogates as one. No attack makes these, but model folders of release 0.1 hold them."""

from typing import Self

from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs
from graphward.models.base import Model, Stored


class Averaged(Model):
    """The mean of `first`'s logits and of `second`'s times `scale`."""

    kind = "averaged"

    def __init__(self, first: Model, second: Model, scale: float) -> None:
        self.first, self.second, self.scale, self.classes = first, second, scale, first.classes

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        first, second = self.first.logits(inputs, nodes), self.second.logits(inputs, nodes)
        return (first + self.scale * second) / 2

    def stored(self) -> Stored:
        return Stored({"scale": self.scale}, parts={"first": self.first, "second": self.second})

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        return cls(stored.parts["first"], stored.parts["second"], float(stored.config["scale"]))
