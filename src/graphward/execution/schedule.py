"""Which batch goes to which worker: in the order given, with no target trained twice."""

from collections import Counter, deque
from collections.abc import Collection, Iterable

from graphward.execution.job import Job


class Schedule:
    def __init__(self, batches: Iterable[list[Job]]) -> None:
        self._waiting: dict[str, deque[list[Job]]] = {}  # for each subject
        self.deaths: Counter[str] = Counter()  # of workers that ran the job alone
        for batch in batches:
            self.add(batch)

    def add(self, batch: list[Job]) -> None:
        self._waiting.setdefault(batch[0].target.subject_key, deque()).append(batch)

    def has(self, subject_key: str) -> bool:
        return subject_key in self._waiting

    def take(
        self, own: str | None, others: Collection[str], in_training: Collection[str]
    ) -> list[Job]:
        """The next batch of a worker that holds the subject `own`. Empty if it has to wait.

        A worker keeps to its subject, then opens a new one, and only then joins another worker.
        """
        waiting = self._waiting
        ready = [key for key in waiting if waiting[key][0][0].target.model_key not in in_training]
        if not ready:
            return []
        key = min(ready, key=lambda key: (key != own, key in others))
        batch = waiting[key].popleft()
        if not waiting[key]:
            del waiting[key]
        return batch
