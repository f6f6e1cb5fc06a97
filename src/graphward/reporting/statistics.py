"""Means and spreads over the seeds of one measurement. A spread is the sample deviation."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, TypeVar

import numpy as np

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def deviation(values: Sequence[float]) -> float | None:
    """The figure after every "±": the sample standard deviation. One value has none."""
    return stdev(map(float, values)) if len(values) > 1 else None


def quartiles(values: Sequence[float]) -> tuple[float, float, float]:
    """The lower quartile, the median and the upper quartile."""
    low, centre, high = map(float, np.percentile(values, [25, 50, 75]))
    return low, centre, high


def highest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def means(rows: Sequence[Mapping[str, float]], names: Iterable[str]) -> dict[str, Any]:
    return {name: mean(row.get(name) for row in rows) for name in names}


def spreads(rows: Sequence[Mapping[str, float]], names: Iterable[str]) -> dict[str, float]:
    """The deviation of each figure that at least two seeds gave."""
    found = {name: deviation([row[name] for row in rows if name in row]) for name in names}
    return {name: spread for name, spread in found.items() if spread is not None}


def mean_columns(rows: Iterable[Sequence[float | None]]) -> list[float | None]:
    return [mean(column) for column in zip(*rows, strict=True)]
