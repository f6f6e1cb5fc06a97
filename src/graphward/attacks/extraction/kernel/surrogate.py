"""The surrogate that kernel extraction makes: a sum of filtered linear maps."""

from collections.abc import Mapping
from itertools import groupby
from typing import Self

import numpy as np

from graphward.attacks.extraction.kernel.filters import FILTERS, Smoothed, filtered_sum
from graphward.attacks.extraction.kernel.lift import Lift
from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.inputs import Inputs
from graphward.models.base import Model, Stored
from graphward.models.engine.scaling import Scaling

LIFTED = "lifted-"  # before a filter's name, marks a map of the lift's units


class KernelModel(Model):
    """Logits are the sum over filters of filter(x · weights + bias).

    Each filter's map holds its weights and then, as its last row, its bias.
    """

    kind = "kernel"

    def __init__(
        self, scaling: Scaling, maps: Mapping[str, Array], lift: Lift | None = None
    ) -> None:
        known = (prefix + name for prefix in ("", LIFTED) for name in FILTERS)
        self.maps = {name: maps[name].astype(np.float32) for name in known if name in maps}
        self.scaling, self.classes = scaling, next(iter(self.maps.values())).shape[1]
        self.lift = lift if any(name.startswith(LIFTED) for name in self.maps) else None

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        if inputs.features != len(self.scaling.scale):
            raise InputError(
                f"The surrogate takes {len(self.scaling.scale)} features, but the graph has "
                f"{inputs.features}. Use the graph that it was stolen on."
            )
        plain = Smoothed(inputs, inputs.x, self.scaling)
        signals: dict[str, Array] = {}
        for is_lifted, group in groupby(self.maps, lambda name: name.startswith(LIFTED)):
            source, names = self.lift(plain) if self.lift and is_lifted else plain, list(group)
            matrix = np.hstack([self.maps[name] for name in names])
            parts = np.hsplit(source.features_times(matrix[:-1]) + matrix[-1], len(names))
            for name, mapped in zip(names, parts, strict=True):
                own = name.removeprefix(LIFTED)
                signals[own] = signals[own] + mapped if own in signals else mapped
        return filtered_sum(inputs, signals, nodes)

    def stored(self) -> Stored:
        arrays = {**self.maps, "shift": self.scaling.shift, "scale": self.scaling.scale}
        if self.lift:
            return Stored({"lift": self.lift.filter}, {**arrays, "lift": self.lift.matrix})
        return Stored({}, arrays)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        arrays = stored.arrays
        lift = Lift(stored.config["lift"], arrays["lift"]) if "lift" in arrays else None
        if lift and lift.filter not in FILTERS:
            raise ValueError(f"its filter {lift.filter!r} is unknown")
        return cls(Scaling(arrays["shift"], arrays["scale"]), arrays, lift)
