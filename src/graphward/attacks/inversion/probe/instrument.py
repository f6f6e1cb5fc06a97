"""Push nodes by a fixed step from a row that all of them hold, and read how far others move."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from graphward.attacks.inversion.influence import (
    Meter,
    repeated,
    sizes,
)
from graphward.core.arrays import Array
from graphward.models.base import Edit

PARALLEL = 2e-3  # the share of a response that may lie off its direction
_GENTLER = 16  # steps on all of a node's neighbours add up, and must still stay in the linear range
_ROUNDING = 3e-7  # of single precision, relative to a logit


@dataclass(frozen=True, eq=False)
class Instrument:
    meter: Meter
    row: Array  # what every node holds
    step: Array  # what is added to it
    bend: float = np.inf  # how far the response is from proportional to the step
    mixture: float = np.inf  # how far the responses are from parallel
    reach: float = 1.0  # the nodes that one source moves
    reading: Array | None = None  # the combination of classes in which only neighbours show

    @property
    def is_filter(self) -> bool:
        """Whether all responses share a direction, so that one number a pair describes them."""
        return self.mixture < PARALLEL

    @property
    def floor(self) -> float:
        """The size of a change that rounding or noise alone can make."""
        return max(1.2 * self.meter.noise, _ROUNDING * (1 + self.meter.largest))

    def changes(self, pushes: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
        """Each push is some nodes, and the share of the step that each of them takes."""
        edits = (Edit(at, self.row + repeated(self.step, by, False)) for at, by in pushes)
        return self.meter.changes(edits)

    def read(self, pushes: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
        """For each push, the nodes that moved and how far."""
        for moved, change in self.changes(pushes):
            amounts = sizes(change) if self.reading is None else np.abs(change @ self.reading)
            floor = self.floor + (0 if self.reading is None else PARALLEL * sizes(change))
            yield moved[amounts > floor], amounts[amounts > floor]

    def everywhere(self, shares: Array) -> Array:
        """How far each node moves when all of them take a share of the step at once."""
        x = self.meter.x
        pushed = x + repeated(self.step, shares / _GENTLER, sparse.issparse(x))
        return _GENTLER * sizes(self.meter.change_to(pushed))

    def response(self, nodes: Array, share: float = 1.0) -> Array:
        [(moved, change)] = self.changes([(nodes, np.full(len(nodes), share))])
        full = np.zeros_like(self.meter.base)
        full[moved] = change
        full[nodes] = 0
        return full
