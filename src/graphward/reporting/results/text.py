"""An entry of a table as text, and tables as rows of a CSV file."""

from collections.abc import Iterator
from typing import Any

from graphward.reporting.results.table import Table, Value

PARTIAL = "†"
CSV_FIGURES = ("column", "value", "std", "q1", "q3", "published", "published_std", "best", "note")
_PUBLISHED_SPREAD = (
    "Their ± appears to be the population deviation of three seeds; multiply it by 1.22 to compare "
    "it with the sample deviation beside it."
)


def measured(value: Value) -> str:
    text = value.unit(value.centre)
    if value.std is not None:
        text += f" ± {value.unit(value.std)}"
    if value.quartiles is not None:
        text += f" [{', '.join(map(value.unit, value.quartiles))}]"
    return text + PARTIAL * value.is_partial


def beside(value: Value) -> str:
    """The published figure, in brackets."""
    if value.published is None:
        return ""
    return f"({' ± '.join(value.unit(part) for part in value.published if part is not None)})"


def caption(table: Table) -> str:
    shown = [entry for row in table.rows for entry in row.entries if isinstance(entry, Value)]
    notes = [table.caption]
    if any(value.published for value in shown):
        notes.append("Published values are in round brackets.")
    if any(value.published and value.published[1] is not None for value in shown):
        notes.append(_PUBLISHED_SPREAD)
    if any(value.is_partial for value in shown):
        notes.append(f"{PARTIAL} Some runs are missing, failed or did not apply.")
    return " ".join(notes)


def csv_rows(table: Table) -> Iterator[list[Any]]:
    """One line for each entry. Numbers are unrounded, and in the records' own units."""
    for row in table.rows:
        for header, entry in zip(table.headers, row.entries, strict=True):
            figures: list[Any] = [None] * 7 + [entry]
            if isinstance(entry, Value):
                spreads = [entry.std, *(entry.quartiles or (None, None))]
                marks = [entry.is_best, "partial" * entry.is_partial]
                figures = [entry.centre, *spreads, *(entry.published or (None, None)), *marks]
            yield [*row.labels, header, *figures]
