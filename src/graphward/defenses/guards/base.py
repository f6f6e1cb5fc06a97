"""The contract of a guard. None is shown an edge, so none can weaken private training."""

import time
from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from numpy.random import Generator

from graphward.core.arrays import Array, Features, replace_rows
from graphward.core.methods import Method
from graphward.core.seeds import stream
from graphward.graph.labelled import Split
from graphward.models.base import Edit

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Site:
    """What the owner has at hand to set guards up. All clients share it."""

    x: Features
    y: Array
    split: Split
    classes: int
    answer: Callable[[Array], Array]  # the unguarded probabilities of some nodes
    threshold: float | None = None
    seed: int | None = None
    _prepared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: str, build: Callable[[Generator], T]) -> T:
        """Build something costly once for all clients, from a random stream of its own."""
        if key not in self._prepared:
            self._prepared[key] = build(stream(self.seed, "guard set-up", key))
        return self._prepared[key]


class Clock:
    """Real time, in which a server cannot wait for a client's allowance."""

    def now(self) -> float:
        return time.monotonic()

    def wait(self, seconds: float) -> bool:
        """Let time pass, if this clock can."""
        return False


class SimulatedClock(Clock):
    def __init__(self) -> None:
        self.seconds = 0.0

    def now(self) -> float:
        return self.seconds

    def wait(self, seconds: float) -> bool:
        self.seconds += seconds
        return True


@dataclass(eq=False)
class Client:
    """One caller, and what the guards have done about it."""

    rng: Generator
    clock: Clock
    answered: int = 0  # nodes, before the present request
    waited_seconds: float = 0.0
    alarm_at: int | None = None  # the count of queries at which a detector flagged it


@dataclass(frozen=True, eq=False)
class Queries:
    """The feature rows behind one request's answers: `x`, changed by `edit` if it is a probe."""

    x: Features
    edit: Edit | None = None
    shared: dict[Hashable, Array] = field(default_factory=dict)  # among the probes of one `x`

    def rows(self, positions: Array) -> Features:
        rows = self.x[positions]
        if self.edit is None:
            return rows
        _, here, there = np.intersect1d(positions, self.edit.nodes, return_indices=True)
        return replace_rows(rows, here, self.edit.rows[there]) if len(here) else rows

    def each(self, function: Callable[[Features], Array]) -> Array:
        """A row-by-row function of every row. A probe computes its changed rows alone."""
        if function not in self.shared:
            self.shared[function] = function(self.x)
        if self.edit is None or not len(self.edit.nodes):
            return self.shared[function]
        return replace_rows(self.shared[function], self.edit.nodes, function(self.edit.rows))


# Takes a request and its (nodes, classes) probabilities, which it leaves as they are.
Filter: TypeAlias = Callable[[Queries, Array], Array]


class Guard(Method):
    gives_scores: ClassVar[bool] = True  # False where only the label is left
    # False where a repeated query gets the same answer, so that averaging gains nothing.
    is_random: ClassVar[bool] = True

    @abstractmethod
    def start(self, site: Site, client: Client) -> Filter:
        """The function that this client's answers pass through. It may keep state."""
