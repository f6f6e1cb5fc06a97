"""Rows of text become a table: titles and empty rows go, and the header is found."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.notes import Notes, listing
from graphward.graph.tables import words
from graphward.graph.tables.table import RawTable

Row = tuple[int, list[str]]  # its number in the file, and its cells
SAMPLE_ROWS = 200
_COMMENT = re.compile(r"([#%]+|//)(\s|$)|```")


def is_comment(cells: list[str]) -> bool:
    return bool(cells and _COMMENT.match(cells[0]))


def find_start(
    path: Path, sample: list[Row], notes: Notes, unit: str, separator: str
) -> tuple[int, list[str], int]:
    """Which of the first rows starts the table, that row's cells, and the usual width."""
    widths = Counter(len(cells) for _, cells in reversed(sample) if not is_comment(cells))
    if not widths:
        raise InputError(f"{path} is empty. Save the table in it again.")
    width = max(widths, key=lambda size: (widths[size], size))
    start = _first_row(sample, width, separator)
    if start:
        above = listing(" ".join(cells).strip() for _, cells in sample[: min(start, 3)])
        notes.say(f"{path.name}: skipped what stands above {unit} {sample[start][0]}: {above}.")
    first = _without_comment_mark(sample[start][1], width)
    if len(first) < width and not all(map(words.is_number, first)):
        # Either the other rows end in a separator, or R has named no column for its row names.
        has_row_names = len(first) == width - 1 and any(row[-1] for _, row in sample[start + 1 :])
        first = ["", *first] if has_row_names else first + [""] * (width - len(first))
    return start, first, width


def with_rows(table: RawTable, rows: list[Row]) -> RawTable:
    """With these rows in their places, the first at the top, and without empty rows or margins."""
    usual = len(table.columns)
    width = max(usual, len(rows[0][1]))
    rows = [(line, row) for line, row in rows if len(row) == width or not is_comment(row)]
    for line, row in rows:
        if len(row) < usual or any(row[width:]):
            raise InputError(
                f"{table.path}, {table.unit} {line} has {len(row)} cells where the table has "
                f"{usual}: {listing(row, 4)}. Complete or remove it, put quotes around any value "
                "that holds the separator, or name the separator with --separator."
            )
    given = table.columns + [pd.Series([""] * table.rows, dtype=str)] * (width - usual)
    added = zip(*((row + [""] * width)[:width] for _, row in rows), strict=True)
    pairs = zip(added, given, strict=True)
    columns = [pd.concat([pd.Series(new, dtype=str), old], ignore_index=True) for new, old in pairs]
    for side in (0, -1):  # margins, and the empty column after a final separator
        while (columns[side] == "").all():
            columns.pop(side)
    lines = np.concatenate([[line for line, _ in rows], table.lines])
    empty = np.flatnonzero(columns[0] == "")
    for column in columns[1:] if len(empty) else ():
        empty = empty[(column.iloc[empty] == "").to_numpy()]
    order = np.argsort(lines, kind="stable")
    return replace(table, columns=columns, lines=lines).sliced(order[~np.isin(order, empty)])


def _without_comment_mark(cells: list[str], width: int) -> list[str]:
    """SNAP and `numpy.savetxt` write the header as a comment."""
    if not is_comment(cells):
        return cells
    first = cells[0].lstrip("#%/").strip()
    return [first, *cells[1:]] if first or len(cells) == width else cells[1:]


def _used(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def _headings(cells: list[str]) -> int:
    return sum(words.plain(cell) in words.HEADINGS for cell in cells)


def _first_row(sample: list[Row], width: int, separator: str) -> int:
    """Where the table starts: at the header or, without one, at the first row of data."""
    rows = [cells for _, cells in sample]
    used = max(_used(cells) for cells in rows if len(cells) == width)

    def is_title(index: int) -> bool:
        cells = rows[index]
        filled = [cell for cell in cells if cell]
        if is_comment(cells) or (len(cells) != width and cells[0].startswith(("#", "%"))):
            return True
        if all(map(words.is_number, filled)):
            return False
        if len(cells) != width and _used(cells) != used:
            is_prose = separator == " " or " " in "".join(cells) or any(map(_headings, rows[:10]))
            is_header = _headings(cells) >= (1 if len(cells) == width - 1 else 2)
            return len(filled) == 1 or (is_prose and not is_header)
        if len(filled) > 1 or used == 1 or _headings(cells) or index + 1 == len(rows):
            return False
        # A spreadsheet pads a title with empty cells.
        stands_apart = sample[index + 1][0] > sample[index][0] + 1
        above_words = used > 2 and not any(map(words.is_number, rows[index + 1]))
        return " " in filled[0] or stands_apart or above_words

    start = next((i for i in range(len(rows)) if not is_title(i)), 0)
    if start and is_comment(rows[start - 1]) and not _headings(rows[start]):
        commented = _without_comment_mark(rows[start - 1], width)
        if len(commented) == width and _headings(commented) and ":" not in "".join(commented):
            return start - 1
    # Export details and group names can be as wide as the table. A clear header below ends them.
    for index in range(start + 1, min(start + 10, len(rows))):
        cells, above = rows[index], rows[index - 1]
        if words.is_number(next(filter(None, above))):
            break
        apart = sample[index][0] > sample[index - 1][0] + 1 or above.count("") > cells.count("")
        clearer = _headings(cells) > max(_headings(rows[start]), 0 if apart else 1)
        if len(cells) == width and clearer and not any(map(words.is_number, cells[:1])):
            return index
    return start


def settle_header(table: RawTable, is_data: Callable[[list[str]], bool], notes: Notes) -> RawTable:
    """Decide whether the first row is a header. `is_data` asks the folder's other files."""
    if table.names is None:
        first = table.row(0)
        if _is_header(table, first, is_data):
            table = replace(table.sliced(~_headers(table, first, notes)), names=first)
        else:
            notes.say(f"{table.path.name} has no header, so its columns are numbered from 1.")
    if table.rows > 1:
        last = [cell for cell in table.row(-1) if cell not in ("", "nan", "None")]
        is_sums = len(last) < len(table.columns) or all(map(words.is_number, last[1:]))
        if last and is_sums and words.plain(last[0]) in words.TOTALS and not is_data(last[:1]):
            notes.say(f"{table.path.name}: skipped the totals in {table.unit} {table.lines[-1]}.")
            table = table.sliced(slice(-1))
    return table


def _headers(table: RawTable, header: list[str], notes: Notes) -> Array:
    """Which rows are the header: the first, and more where several exports were joined."""
    same = np.ones(table.rows, dtype=bool)
    for column, name in zip(table.columns[:3], header, strict=False):
        same &= (column == name).to_numpy()
    if not any(map(words.is_number, header[:3])) and same[1:].any():
        notes.say(f"{table.path.name}: skipped rows that repeat the header: {same[1:].sum():,}.")
        return same
    return np.arange(table.rows) == 0


def _is_header(table: RawTable, first: list[str], is_data: Callable[[list[str]], bool]) -> bool:
    below = [column.iloc[1:SAMPLE_ROWS].tolist() for column in table.columns[:SAMPLE_ROWS]]
    pairs = list(zip(first, below, strict=False))
    # What pandas writes for columns without names: 0,1,2,3, perhaps after the name of an index.
    numbers = list(map(str, table.positions))
    is_long = len(first) > (3 if first[0] else 1)
    has_index = first[1:] == numbers[:-1] and not words.is_number(first[0])
    if is_long and (first == numbers or (has_index and not (first[0] and is_data(first)))):
        return True
    known = _headings([cell for cell, cells in pairs if cell not in cells] + first[SAMPLE_ROWS:])
    if not words.is_number(first[0]) and (_headings(first) > 1 or (known and not is_data(first))):
        return True
    wordy = [cell.casefold() not in words.MISSING and not words.is_number(cell) for cell in first]
    if not any(wordy) or is_data(first):
        return False
    if any(is_word and cell in cells for is_word, (cell, cells) in zip(wordy, pairs, strict=False)):
        return False
    # Numbers in the first row are headings only above a column of something else.
    over_numbers = [
        is_word
        for is_word, (cell, cells) in zip(wordy, pairs, strict=False)
        if cell and any(cells) and all(map(words.is_number, filter(None, cells)))
    ]
    return any(over_numbers) or not over_numbers
