"""Means and spreads over the seeds of one measurement."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, TypeVar

from graphward.auditing.runs import Outcome

K = TypeVar("K", bound=Hashable)


def grouped(outcomes: Iterable[Outcome], key: Callable[[Outcome], K]) -> dict[K, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return dict(groups)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def highest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def means(rows: Sequence[Mapping[str, float]], names: Iterable[str]) -> dict[str, Any]:
    return {name: mean(row.get(name) for row in rows) for name in names}


def spreads(rows: Sequence[Mapping[str, float]], names: Iterable[str]) -> dict[str, float]:
    """Sample standard deviations, of the figures that at least two seeds gave."""
    columns = {name: [row[name] for row in rows if name in row] for name in names}
    return {name: stdev(values) for name, values in columns.items() if len(values) > 1}


def mean_columns(rows: Iterable[Sequence[float | None]]) -> list[float | None]:
    return [mean(column) for column in zip(*rows, strict=True)]


def why_missing(outcomes: Sequence[Outcome], otherwise: str) -> str:
    """Why these runs gave no figure. A failure comes before a method that did not apply."""
    unusable = sorted((o.record for o in outcomes if not o.ok), key=lambda r: r.status != "failed")
    if not unusable:
        return otherwise
    prefix = "The run failed." if unusable[0].status == "failed" else "Not applicable."
    return f"{prefix} {unusable[0].reason}"
