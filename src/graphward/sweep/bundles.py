"""Cells that run as one job: surrogates that can train as a batch, or one defended model's cells.

A batch's rounding depends on its members, so bundles follow from the spec alone. Neither the
number of workers nor a restart then changes a record.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

from graphward.core.arrays import digest
from graphward.core.records import Record
from graphward.execution.record_file import stamp_of
from graphward.sweep.cell import Planned

_LARGEST_BATCH = 32


@dataclass(frozen=True)
class Bundle:
    id: str
    cells: list[Planned]


def _family(planned: Planned) -> Hashable:
    cell = planned.cell
    if cell.defense and not cell.canaries:
        return planned.subject_key, cell.defense
    if cell.threat and cell.attack and cell.attack.batch and not cell.guards:
        return planned.subject_key, cell.threat.ratios, cell.attack.batch
    return planned.id


def bundles(cells: Iterable[Planned]) -> list[Bundle]:
    members: dict[Hashable, list[Planned]] = {}
    counts: Counter[Hashable] = Counter()
    for planned in cells:
        family = _family(planned)
        part = 0 if planned.cell.defense else counts[family] // _LARGEST_BATCH
        counts[family] += 1
        members.setdefault((family, part), []).append(planned)
    return [Bundle(digest([each.id for each in own]), own) for own in members.values()]


def left_of(bundle: Bundle, finished: Mapping[str, Record]) -> list[Planned]:
    """The cells to run. A batch that was cut short trains again whole, to round as it did."""

    def is_needed(planned: Planned) -> bool:
        record = finished.get(planned.id)
        if record is None:
            return True
        return record.cost.get("batch", 1) > 1 and stamp_of(record).get("bundle") == bundle.id

    if all(planned.id in finished for planned in bundle.cells):
        return []
    return list(filter(is_needed, bundle.cells))
