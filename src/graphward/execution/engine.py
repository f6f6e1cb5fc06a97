"""Hand jobs to a pool's workers, and give back each one's end."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from graphward.core import progress
from graphward.core.cache import CacheKey
from graphward.core.errors import RunError
from graphward.execution.executor import Executor
from graphward.execution.job import Job, JobTarget
from graphward.execution.messages import Batch, Died, Finished, Pool, Shared, Trained
from graphward.execution.schedule import Schedule
from graphward.execution.target_cache import TargetCache
from graphward.execution.worker import InlinePool, without_result
from graphward.targets.subject import Subject
from graphward.tracks.workspace import Workspace

_MOST_FAILED_STARTS = 3


@dataclass
class _WorkerState:
    """What the engine knows that a worker holds."""

    has_started: bool = False
    is_idle: bool = False
    target: JobTarget | None = None  # of its latest batch
    running: dict[str, Job] = field(default_factory=dict)
    has_model: bool = False
    is_training: bool = False
    sent: set[CacheKey] = field(default_factory=set)  # the shared work that it has


class Engine(ExitStack):
    """Runs jobs. Workers start on first need, and end with the `with` block.

    `given` is the target of jobs that have no recipe. Targets that are trained go to `folder`.
    """

    def __init__(
        self, executor: Executor, *, given: Subject | None = None, folder: Path | None = None
    ) -> None:
        super().__init__()
        self._executor, self._given, self._targets = executor, given, TargetCache(folder)
        self._pool: Pool | None = None
        self._workers: dict[int, _WorkerState] = {}
        self._failed_starts: Counter[int] = Counter()

    def run(self, batches: Sequence[list[Job]]) -> Iterator[tuple[Job, Finished]]:
        """The end of every job, in any order. A job that fails gives a record that says so."""
        if batches and self._pool is None:
            self._pool = self.enter_context(self._executor.open(self._given))
            self.enter_context(closing(self._pool))
        schedule, left = Schedule(batches), sum(map(len, batches))
        while left and (pool := self._pool):
            for number in set(range(min(pool.size, len(batches)))) - self._workers.keys():
                self._workers[number] = _WorkerState()
                pool.start(number)
            for number, worker in self._workers.items():
                if worker.is_idle and (batch := self._next_batch(worker, schedule)):
                    pool.send(number, batch)
            for ended in self._handle(*pool.receive(), schedule):
                left -= 1
                yield ended

    def _next_batch(self, worker: _WorkerState, schedule: Schedule) -> Batch | None:
        held = [(w, w.target) for w in self._workers.values() if w is not worker and w.target]
        others = {target.subject_key for _, target in held}
        in_training = {target.model_key for other, target in held if other.is_training}
        last = worker.target
        if not (jobs := schedule.take(last.subject_key if last else None, others, in_training)):
            return None
        target, trained, shared = jobs[0].target, None, {}
        if last is None or last.subject_key != target.subject_key:
            worker.sent, worker.has_model = set(), target.recipe is None
            if last and last.subject_key not in others and not schedule.has(last.subject_key):
                self._targets.forget(last)
        if any(job.needs_target for job in jobs):
            if not worker.has_model:
                trained = self._targets.trained(target)
                worker.has_model, worker.is_training = trained is not None, trained is None
            shared = {k: v for k, v in self._targets.shared(target).items() if k not in worker.sent}
            worker.sent.update(shared)
        holder = last or self._given
        graph = None if holder and holder.graph is target.graph else target.graph
        worker.running, worker.is_idle, worker.target = {job.id: job for job in jobs}, False, target
        experiments = {job.id: job.experiment for job in jobs}
        place = (target.device, target.subject_key, target.recipe)
        return Batch(experiments, *place, graph, trained, shared)

    def _handle(
        self, number: int, event: Trained | Shared | Finished | Died | None, schedule: Schedule
    ) -> Iterator[tuple[Job, Finished]]:
        worker = self._workers[number]
        if event is None:
            worker.has_started, worker.is_idle, worker.is_training = True, True, False
            self._failed_starts[number] = 0
        elif isinstance(event, Finished):
            for message, category in event.warnings:
                warnings.warn(message, category, stacklevel=1)
            yield worker.running.pop(event.job_id), event
        elif isinstance(event, Died):
            yield from self._handle_death(number, event.cause, schedule)
        elif isinstance(event, Trained) and worker.target:
            self._targets.keep_trained(worker.target, event)
            worker.has_model, worker.is_training = True, False
        elif isinstance(event, Shared) and worker.target:
            self._targets.keep_shared(worker.target, event)
            worker.sent.update(event.entries)

    def _handle_death(
        self, number: int, cause: str, schedule: Schedule
    ) -> Iterator[tuple[Job, Finished]]:
        if self._given is not None and self._executor.name == "processes":
            return self._go_on_alone(schedule)
        worker = self._workers.pop(number)
        self._failed_starts[number] += not worker.has_started
        if self._failed_starts[number] >= _MOST_FAILED_STARTS:
            raise RunError(f"A worker cannot start. {cause}")
        lost = list(worker.running.values())
        # Among several jobs the one at fault is unknown, so each then runs alone.
        if len(lost) == 1:
            job, target = lost[0], lost[0].target.recipe or self._given
            schedule.deaths[job.id] += 1
            if target and schedule.deaths[job.id] > self._executor.retries:
                workspace = Workspace(job.target.graph, target)
                yield job, without_result(workspace, job.id, job.experiment, RunError(cause))
                return None
        if lost:
            progress.say(f"{cause} Its unfinished jobs run again.")
        for job in lost:
            schedule.add([job])
        return None

    def _go_on_alone(self, schedule: Schedule) -> None:
        """This process holds the target too, and has the workers' memory once they are gone."""
        assert self._pool is not None
        progress.say("A worker ended early, perhaps for lack of memory. Going on without them.")
        self._pool.close()
        for worker in self._workers.values():
            if worker.running:
                schedule.add(list(worker.running.values()))
        self._pool, self._workers = InlinePool(self._given), {}
