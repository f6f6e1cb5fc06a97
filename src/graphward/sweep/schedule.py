"""Which job goes to which worker: in the spec's order, with no target trained twice."""

from collections import Counter, deque
from collections.abc import Collection, Iterable

from graphward.sweep.cell import Planned


class Schedule:
    def __init__(self, jobs: Iterable[list[Planned]]) -> None:
        self._waiting: dict[str, deque[list[Planned]]] = {}  # for each subject
        self.deaths: Counter[str] = Counter()  # of workers that ran the cell alone
        for job in jobs:
            self.add(job)

    def add(self, job: list[Planned]) -> None:
        self._waiting.setdefault(job[0].subject_key, deque()).append(job)

    def has(self, subject_key: str) -> bool:
        return subject_key in self._waiting

    def take(
        self, own: str | None, others: Collection[str], in_training: Collection[str]
    ) -> list[Planned]:
        """The next job of a worker that holds the subject `own`. Empty if it has to wait.

        A worker keeps to its subject, then opens a new one, and only then joins another worker.
        """
        waiting = self._waiting
        ready = [key for key in waiting if waiting[key][0][0].target_key not in in_training]
        if not ready:
            return []
        key = min(ready, key=lambda key: (key != own, key in others))
        job = waiting[key].popleft()
        if not waiting[key]:
            del waiting[key]
        return job
