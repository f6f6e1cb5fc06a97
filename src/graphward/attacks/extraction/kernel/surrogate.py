"""The surrogate that kernel extraction makes: a sum of filtered linear maps."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from graphward.attacks.extraction.kernel.filters import FILTERS, Smoothed
from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.inputs import Inputs
from graphward.models.base import Model, Stored
from graphward.models.scaling import Scaling


class KernelModel(Model):
    """Logits are the sum over filters of filter(x · weights + bias).

    Each filter's matrix holds its weights and then, as its last row, its bias.
    """

    kind = "kernel"

    def __init__(self, scaling: Scaling, maps: Mapping[str, Array]) -> None:
        self.scaling = scaling
        self.maps = {name: maps[name].astype(np.float32) for name in FILTERS if name in maps}
        self.classes = next(iter(self.maps.values())).shape[1]

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        if inputs.features != len(self.scaling.scale):
            raise InputError(
                f"The surrogate takes {len(self.scaling.scale)} features, but the graph has "
                f"{inputs.features}. Use the graph that it was stolen on."
            )
        smoothed = Smoothed(inputs, self.scaling(inputs.x))
        logits = np.zeros((inputs.nodes, self.classes), dtype=np.float32)
        for name, matrix in self.maps.items():
            logits += smoothed.apply(name, smoothed.features_times(matrix[:-1]) + matrix[-1])
        return logits if nodes is None else logits[nodes]

    def stored(self) -> Stored:
        return Stored({}, {**self.maps, "shift": self.scaling.shift, "scale": self.scaling.scale})

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        return cls(Scaling(stored.arrays["shift"], stored.arrays["scale"]), stored.arrays)
