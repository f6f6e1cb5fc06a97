"""Tables and charts, before they take the form of HTML, LaTeX, CSV or SVG."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from graphward.reporting import statistics
from graphward.reporting.results.published import Published, value_for
from graphward.reporting.results.runs import Run, Runs, grouped, values, where

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Unit = Callable[[float], str]


def percent(value: float) -> str:
    return f"{round(100 * value, 1) + 0:.1f}"


def fraction(value: float) -> str:
    return f"{round(value, 3) + 0:.3f}"


def amount(value: float) -> str:
    """Three significant digits, never in powers of ten."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 3, unique=False, fractional=False, trim="-")


def milli(value: float) -> str:
    return amount(1000 * value)


@dataclass(frozen=True)
class Value:
    centre: float
    unit: Unit = percent
    std: float | None = None
    quartiles: tuple[float, float] | None = None
    published: Published | None = None
    is_partial: bool = False  # it rests on fewer runs than its neighbours
    is_best: bool = False
    runs: int = 0


Entry = Value | str


@dataclass(frozen=True)
class Row:
    labels: Sequence[str]
    entries: Sequence[Entry]
    is_control: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    label_headers: Sequence[str]
    headers: Sequence[str]
    rows: Sequence[Row]
    is_detail: bool = False  # folded away on the page


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Part:
    """A heading of the page, and what stands under it."""

    title: str
    items: Sequence[Table | Chart]


def absent(runs: Runs) -> str:
    statuses = {run.status for run in runs}
    return "failed" if "failed" in statuses else "n/a" if "not_applicable" in statuses else ""


def mean(runs: Runs, name: str, unit: Unit = percent, *, compare: bool = False) -> Entry:
    """The mean, and the sample deviation over seeds of each seed's own mean."""
    by_seed = [found for own in grouped(runs, "seed").values() if (found := values(own, name))]
    if not by_seed:
        return absent(runs)
    means, count = [float(np.mean(own)) for own in by_seed], sum(map(len, by_seed))
    return Value(
        float(np.mean(means)),
        unit,
        statistics.deviation(means),
        published=value_for(runs[0], name) if compare else None,
        is_partial=count < len(runs),
        runs=len(means),
    )


def median_of(found: Sequence[float], unit: Unit, *, quartiles: bool = True) -> Value:
    low, centre, high = statistics.quartiles(found)
    spread = (low, high) if quartiles and len(found) > 1 else None
    return Value(centre, unit, quartiles=spread, runs=len(found))


def median(runs: Runs, name: str, unit: Unit = percent, *, quartiles: bool = True) -> Entry:
    if not (found := values(runs, name)):
        return absent(runs)
    return replace(median_of(found, unit, quartiles=quartiles), is_partial=len(found) < len(runs))


@dataclass(frozen=True)
class Column:
    """`entry` gets the runs of a row that match `only`, then `name` and `options`."""

    header: str
    name: str
    best: Literal["highest", "lowest"] | None = "highest"
    only: dict[str, Any] = field(default_factory=dict)
    entry: Callable[..., Entry] = mean
    options: dict[str, Any] = field(default_factory=dict)

    def of(self, runs: Runs) -> Entry:
        return self.entry(where(runs, **self.only), self.name, **self.options)


def across(runs: Runs, key: str, name: str, **options: Any) -> list[Column]:
    """One column of the same metric for each value of `key`."""
    found = list(grouped(runs, key))
    if key == "budget":
        return [Column(f"{b:g}", name, only={key: b}, options=options) for b in sorted(found)]
    return [Column(str(each), name, only={key: each}, options=options) for each in found]


def _marked(entries: list[Entry], column: Column, rivals: Sequence[Any]) -> list[Entry]:
    """Mark the best entry of each set of rivals, and those with fewer seeds than the others."""
    numbers = [(entry, own) for entry, own in zip(entries, rivals, strict=True)]
    scored = [(entry, own) for entry, own in numbers if isinstance(entry, Value)]
    most = max((entry.runs for entry, _ in scored), default=0)
    marked: list[Entry] = []
    for entry, own in numbers:
        if isinstance(entry, Value):
            centres = [other.centre for other, theirs in scored if theirs == own]
            best = (max if column.best == "highest" else min)(centres)
            is_best = bool(column.best) and entry.unit(best) == entry.unit(entry.centre)
            is_partial = entry.is_partial or (column.entry is mean and entry.runs < most)
            entry = replace(entry, is_best=is_best, is_partial=is_partial)
        marked.append(entry)
    return marked


def tabulate(
    heading: tuple[str, str, str],
    label_headers: Sequence[str],
    groups: Iterable[tuple[Sequence[str], Runs]],
    columns: Sequence[Column],
    *,
    controls: Iterable[tuple[str, str, Runs]] = (),
    rivals: Callable[[Sequence[str]], Any] = lambda labels: None,
    is_detail: bool = False,
) -> Table:
    """A row for each group of runs, then one for each control: its label, value and runs.

    `heading` is the name, title and caption. Rows with equal `rivals(labels)` compete for bold.
    """
    groups = list(groups)
    contests = [rivals(labels) for labels, _ in groups]
    filled = [(c, _marked([c.of(runs) for _, runs in groups], c, contests)) for c in columns]
    filled = [(column, entries) for column, entries in filled if any(entries)]
    rows = [
        Row(labels, [entries[index] for _, entries in filled])
        for index, (labels, _) in enumerate(groups)
    ]
    for label, name, runs in controls:
        if scored := [run for run in runs if name in run.values]:
            entries = [replace(column, name=name).of(scored) for column, _ in filled]
            rows.append(Row([label, *[""] * (len(label_headers) - 1)], entries, is_control=True))
    return Table(*heading, label_headers, [c.header for c, _ in filled], rows, is_detail)


def rows_by(runs: Runs, *keys: str) -> list[tuple[list[str], list[Run]]]:
    """Groups for `tabulate`, labelled by the values of `keys`."""
    groups = grouped(runs, *keys).items()
    return [([str(part or "none") for part in (k if keys[1:] else [k])], g) for k, g in groups]
