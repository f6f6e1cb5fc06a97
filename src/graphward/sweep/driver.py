"""Hand cells to workers, and keep what they send back."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import sqrt
from queue import SimpleQueue
from typing import Any

from graphward.core import progress
from graphward.core.errors import RunError
from graphward.core.records import Record
from graphward.execution.target_cache import Targets
from graphward.sweep.cell import Planned
from graphward.sweep.messages import Finished, Job, Shared, Trained, Worker, WorkerDiedError
from graphward.sweep.schedule import Schedule
from graphward.sweep.tracks import needs_target, unscored

_MOST_FAILED_STARTS = 3


@dataclass(eq=False)
class _Seat:
    """A worker, and what the driver knows that it holds."""

    worker: Worker
    jobs: SimpleQueue[Job | None] = field(default_factory=SimpleQueue)
    thread: threading.Thread | None = None
    is_idle: bool = False
    last: Planned | None = None  # a cell of its latest job
    running: dict[str, Planned] = field(default_factory=dict)
    has_target: bool = False
    is_training: bool = False
    sent: set[Any] = field(default_factory=set)  # keys of the shared work that it has


def _attend(seat: _Seat, events: SimpleQueue[tuple[_Seat, Any]]) -> None:
    """Talk to one worker. The event None says that it is idle, and an exception that it died."""
    failed_starts = 0
    while True:
        try:
            failed_starts += 1
            seat.worker.start()
            failed_starts = 0
            while True:
                events.put((seat, None))
                if (job := seat.jobs.get()) is None:
                    return
                for message in seat.worker.run(job):
                    events.put((seat, message))
        except WorkerDiedError as death:
            if failed_starts >= _MOST_FAILED_STARTS:
                events.put((seat, RunError(f"A worker cannot start. {death}")))
                return
            events.put((seat, death))
        except Exception as error:
            events.put((seat, error))
            return


def _work(planned: Planned) -> float:
    """In proportion to a cell's usual time, which grows more slowly than its graph."""
    inputs = planned.graph.inputs
    return sqrt(inputs.nodes + inputs.edges.shape[1])


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Driver:
    """`retries` is how often a cell is tried again after its worker died while running it alone."""

    def __init__(self, workers: Sequence[Worker], targets: Targets, retries: int) -> None:
        self._spare, self._targets, self._retries = list(workers), targets, retries
        self._seats: list[_Seat] = []
        self._events: SimpleQueue[tuple[_Seat, Any]] = SimpleQueue()

    def close(self) -> None:
        for seat in self._seats:
            seat.jobs.put(None)
            seat.worker.stop()
        for seat in self._seats:
            if seat.thread is not None:
                seat.thread.join(timeout=5)

    def run(self, jobs: Sequence[list[Planned]], keep: Callable[[Planned, Record], None]) -> None:
        """Run every job, and call `keep` with each record as it arrives."""
        while self._spare and len(self._seats) < len(jobs):
            seat = _Seat(self._spare.pop())
            self._seats.append(seat)
            seat.thread = threading.Thread(target=_attend, args=(seat, self._events), daemon=True)
            seat.thread.start()
        schedule, done, total, started = Schedule(jobs), 0, sum(map(len, jobs)), None
        all_work, finished_work = sum(_work(planned) for job in jobs for planned in job), 0.0
        progress.report("Starting the workers", 0, total)
        while done < total:
            for seat in self._seats:
                if seat.is_idle:
                    self._dispatch(seat, schedule)
            seat, event = self._events.get()
            started = started or time.monotonic()
            for planned, record in self._handle(seat, event, schedule):
                keep(planned, record)
                done, finished_work = done + 1, finished_work + _work(planned)
                left = (time.monotonic() - started) * max(all_work / finished_work - 1, 0)
                activity = f"{done:,} of {total:,} cells, about {_duration(left)} left"
                progress.report(activity, done, total)

    def _dispatch(self, seat: _Seat, schedule: Schedule) -> None:
        held = [(other, other.last) for other in self._seats if other is not seat and other.last]
        others = {last.subject_key for _, last in held}
        in_training = {last.target_key for other, last in held if other.is_training}
        last = seat.last
        own = last.subject_key if last else None
        cells = schedule.take(own, others, in_training)
        if not cells:
            return
        first = cells[0]
        if last is None or last.subject_key != first.subject_key:
            seat.sent, seat.has_target = set(), False
            if last and last.subject_key not in others and not schedule.has(last.subject_key):
                self._targets.forget(last)
        target, shared = None, {}
        if needs_target(first.cell):
            if not seat.has_target:
                target = self._targets.trained(first)
                seat.has_target, seat.is_training = target is not None, target is None
            shared = {k: v for k, v in self._targets.shared(first).items() if k not in seat.sent}
            seat.sent.update(shared)
        graph = None if last and last.graph is first.graph else first.graph
        seat.running = {planned.id: planned for planned in cells}
        seat.is_idle, seat.last = False, first
        job_cells = {planned.id: planned.cell for planned in cells}
        seat.jobs.put(Job(job_cells, first.device, first.subject_key, graph, target, shared))

    def _handle(self, seat: _Seat, event: Any, schedule: Schedule) -> list[tuple[Planned, Record]]:
        """Act on an event, and return the cells that it ends."""
        if isinstance(event, Finished):
            return [(seat.running.pop(event.cell_id), event.record)]
        if isinstance(event, WorkerDiedError):
            return self._mourn(seat, str(event), schedule)
        if isinstance(event, Exception):
            raise event
        if event is None:
            seat.is_idle, seat.is_training = True, False
        elif isinstance(event, Trained) and seat.last:
            self._targets.keep_trained(seat.last, event)
            seat.has_target, seat.is_training = True, False
        elif isinstance(event, Shared) and seat.last:
            self._targets.keep_shared(seat.last, event)
            seat.sent.update(event.entries)
        return []

    def _mourn(self, seat: _Seat, cause: str, schedule: Schedule) -> list[tuple[Planned, Record]]:
        lost = list(seat.running.values())
        seat.running, seat.last, seat.is_training = {}, None, False
        # Among several cells the one at fault is unknown, so each then runs alone.
        if len(lost) == 1:
            (planned,) = lost
            schedule.deaths[planned.id] += 1
            if schedule.deaths[planned.id] > self._retries:
                return [(planned, unscored(planned.cell, planned.id, planned.graph, cause))]
        if lost:
            progress.say(f"{cause} Its unfinished cells run again.")
        for planned in lost:
            schedule.add([planned])
        return []
