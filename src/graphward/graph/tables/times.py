"""The column that says when each edge was made."""

import numpy as np
import pandas as pd

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.notes import Notes
from graphward.graph.tables.numbers import read_numbers
from graphward.graph.tables.table import RawTable


def take_times(table: RawTable, asked: str | None, notes: Notes) -> Array | None:
    """A number for each row that grows with its time. The column then has no other role."""
    if asked is None:
        return None
    column = table.find(asked, "--time-column")
    times, is_text = read_numbers(table, column, notes)
    if is_text.mean() > 0.5:
        dates = pd.to_datetime(table.columns[column], format="ISO8601", utc=True, errors="coerce")
        times = (dates - dates.min()).dt.total_seconds().to_numpy()
    if (wrong := ~np.isfinite(times)).any():
        raise InputError(
            f"{table.cell(column, np.argmax(wrong))} is not a time. Write every one as a number, "
            "or every one as a date such as 2024-03-31 or 2024-03-31T14:05:00."
        )
    table.dropped.add(column)
    return times.astype(np.float64)
