"""What the driver and its workers tell each other. Only the driver touches the sweep's folder."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Protocol

from graphward.core.arrays import Array
from graphward.core.records import Record
from graphward.graph.labelled import Graph
from graphward.models.engine.network import Network
from graphward.sweep.cell import Cell


@dataclass(frozen=True)
class Trained:
    """A target, for every later job that needs it."""

    model: Network
    cost: dict[str, float]


@dataclass(frozen=True)
class Shared:
    """Controls and other work on a target that later cells reuse, each one pickled."""

    entries: dict[Hashable, bytes]
    arrays: dict[Hashable, Array]  # those that are small, plain arrays, and so can go to disk


@dataclass(frozen=True)
class Finished:
    cell_id: str
    record: Record


Message = Trained | Shared | Finished


@dataclass(frozen=True)
class Job:
    """Cells on one graph and one target."""

    cells: dict[str, Cell]
    device: str
    subject_key: str
    graph: Graph | None  # None when the worker's last job had the same one
    target: Trained | None  # None when the worker has it or is to train it, or needs none
    shared: dict[Hashable, bytes]


class WorkerDiedError(Exception):
    """A worker's process or machine went away."""


class Worker(Protocol):
    def start(self) -> None:
        """Start, or start again after a death, and wait until a job could run."""

    def run(self, job: Job) -> Iterator[Message]:
        """Run a job, and yield each result as it is made. Raises `WorkerDiedError`."""

    def stop(self) -> None:
        """End the worker for good. May be called from any thread, at any time."""
