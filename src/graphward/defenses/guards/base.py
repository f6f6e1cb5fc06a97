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
from graphward.tasks.classes import Classes
from graphward.tasks.link_scores import LinkScores
from graphward.tasks.task import Task

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Site:
    """What the owner has at hand to set guards up. All clients share it.

    Attributes:
        x: The features of every node.
        y: The label of every node, or -1.
        split: The nodes for training, validation, testing and the query pool.
        classes: The count of classes.
        answer: Gives the unguarded probabilities of some nodes.
        threshold: The score from which the second of two classes is acted on, if there is one.
        seed: The seed of `once`, or None for randomness from the operating system.
    """

    x: Features
    y: Array
    split: Split
    classes: int
    answer: Callable[[Array], Array]
    threshold: float | None = None
    seed: int | None = None
    _prepared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, key: str, build: Callable[[Generator], T]) -> T:
        """Build something costly once for all clients, from a random stream of its own."""
        if key not in self._prepared:
            self._prepared[key] = build(stream(self.seed, "guard set-up", key))
        return self._prepared[key]

    def keeping(self, earlier: "Site") -> "Site":
        """This site, with all that was built for `earlier`: the same service on an older graph."""
        self._prepared.update(earlier._prepared)
        return self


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
    """One caller, and what the guards have done about it.

    Attributes:
        rng: The source of every random choice for this caller.
        clock: Real or simulated time.
        answered: The nodes that were answered before the present request.
        waited_seconds: How long it has been made to wait.
        alarm_at: The count of queries at which a detector flagged it.
    """

    rng: Generator
    clock: Clock
    answered: int = 0
    waited_seconds: float = 0.0
    alarm_at: int | None = None


@dataclass(frozen=True, eq=False)
class Queries:
    """The feature rows behind one request's answers. Read them through `rows` or `each`.

    Attributes:
        x: A row for each answer.
        edit: The rows that a probe changed, or None for any other request.
        shared: What `each` computed, kept among the probes of one `x`.
    """

    x: Features
    edit: Edit | None = None
    shared: dict[Hashable, Array] = field(default_factory=dict)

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


# See `Guard.start`.
Filter: TypeAlias = Callable[[Queries, Array], Array]
# See `Guard.feature_filter`.
FeatureFilter: TypeAlias = Callable[[Features], Features]


class Guard(Method):
    """Stands between a model and its callers, and changes, delays or watches the answers.

    Define `start`. A subclass's fields are its settings, and each needs a default.

    Attributes:
        gives_scores: False in a class that leaves only the label.
        is_random: False in a class that gives a repeated query the same answer, so that averaging
            gains nothing.
        reorders_lists: For a link predictor, whether recommendations are ranked by the scores that
            this guard gives out. If not, it is shown a blank answer for each one that is listed.

    Example:
        >>> from graphward.plugin import Guard
        >>> class Flatten(Guard):
        ...     share: float = 0.5
        ...
        ...     def start(self, site, client):
        ...         uniform = self.share / site.classes
        ...         return lambda queries, answers: (1 - self.share) * answers + uniform
        >>> import graphward
        >>> graphward.invert("demo", attack="link-stealing", guards=[Flatten()]).status
        'ok'
    """

    gives_scores: ClassVar[bool] = True
    is_random: ClassVar[bool] = True
    reorders_lists: ClassVar[bool] = True

    def feature_filter(self, site: Site) -> FeatureFilter | None:
        """What changes submitted and probed features before the model or any guard sees them.

        Args:
            site: What the owner has at hand.

        Returns:
            None, by default, or a function from dense or sparse rows to as many rows. It must
            treat each row on its own, and leave its argument unchanged.
        """
        return None

    def embedding_filter(self, client: Client) -> Callable[[Array], Array] | None:
        """What changes a link predictor's embeddings before they are given out.

        The guard's `Filter` is also shown a blank answer for each, so that it can count them.

        Args:
            client: The caller.

        Returns:
            A function from rows to as many rows. With None, the default, none is given out.
        """
        return None

    @abstractmethod
    def start(self, site: Site, client: Client) -> Filter:
        """Set the guard up for one client.

        Args:
            site: What the owner has at hand.
            client: The caller.

        Returns:
            A `Filter`, which may keep state. It takes a request's `Queries` and its (nodes,
            classes) probabilities, and returns those to give out, leaving its arguments unchanged.
        """


class ScoreGuard(Guard):
    """A guard that suits the scores of links as well as those of classes."""

    def supports_task(self, task: Task) -> bool:
        return isinstance(task.output, Classes | LinkScores)
