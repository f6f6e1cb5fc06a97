"""Which cells go to which worker: in the spec's order, with no target trained twice."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from math import ceil

from graphward.sweep.cell import Planned


def _family(planned: Planned) -> Hashable:
    """Equal for cells that can share a job: a batch of surrogates, or one defended model."""
    cell = planned.cell
    ratios = cell.threat.ratios if cell.threat and not cell.defense else None
    return cell.defense, cell.defense is None and cell.track, cell.canaries, ratios


class Schedule:
    def __init__(self, cells: Iterable[Planned]) -> None:
        # For each subject, its families of cells that wait.
        self._waiting: dict[str, dict[Hashable, list[Planned]]] = {}
        self.waiting = 0
        self.deaths: Counter[str] = Counter()  # of workers that ran the cell alone
        for planned in cells:
            self._add(planned, _family(planned))

    def _add(self, planned: Planned, family: Hashable) -> None:
        self._waiting.setdefault(planned.subject_key, {}).setdefault(family, []).append(planned)
        self.waiting += 1

    def retry_alone(self, planned: Planned) -> None:
        self._add(planned, planned.id)

    def has(self, subject_key: str) -> bool:
        return subject_key in self._waiting

    def _first(self, subject_key: str) -> Planned:
        return next(iter(self._waiting[subject_key].values()))[0]

    def take(
        self, own: str | None, others: Collection[str], in_training: Collection[str], workers: int
    ) -> list[Planned]:
        """The next job of a worker that holds the subject `own`. Empty if it has to wait.

        A worker keeps to its subject, then opens a new one, and only then joins another worker.
        """
        ready = [key for key in self._waiting if self._first(key).target_key not in in_training]
        if not ready:
            return []
        key = min(ready, key=lambda key: (key != own, key in others))
        families = self._waiting[key]
        family, cells = next(iter(families.items()))
        size = len(cells)
        # Jobs shrink as the end nears, so that workers finish together. A defended model is
        # trained within its job, which therefore stays whole.
        if workers > 1 and cells[0].cell.defense is None:
            size = min(size, ceil(self.waiting / (2 * workers)))
            while size < len(cells) and _one_batch(cells[size - 1], cells[size]):
                size += 1
        job, families[family] = cells[:size], cells[size:]
        self.waiting -= size
        if not families[family]:
            del families[family]
        if not families:
            del self._waiting[key]
        return job


def _one_batch(first: Planned, second: Planned) -> bool:
    return first.cell.track == "extraction" and first.cell.attack == second.cell.attack
