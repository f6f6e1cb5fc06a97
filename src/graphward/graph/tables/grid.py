"""Rows of text become a table: titles and empty rows go, and the header is found."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.notes import Notes, listing
from graphward.graph.tables import words
from graphward.graph.tables.cells import decimal_marks
from graphward.graph.tables.table import RawTable

Row = tuple[int, list[str]]  # its number in the file, and its cells
SAMPLE_ROWS = 200
_CELLS_AT_ONCE = 500_000
_COMMENT = re.compile(r"([#%]+|//)(\s|$)|```")


def is_comment(cells: list[str]) -> bool:
    return bool(cells and _COMMENT.match(cells[0]))


def build_table(
    path: Path, rows: Iterator[Row], notes: Notes, *, unit: str = "line", separator: str = ","
) -> RawTable:
    """The table below any title. Its first row may be a header: see `settle_header`."""
    rows = (row for row in rows if "".join(row[1]).strip())
    sample = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, SAMPLE_ROWS)]
    widths = Counter(len(cells) for _, cells in reversed(sample) if not is_comment(cells))
    if not widths:
        raise InputError(f"{path} is empty. Save the table in it again.")
    width = max(widths, key=lambda size: (widths[size], size))
    start = _first_row(sample, width, separator)
    if start:
        above = listing(" ".join(cells).strip() for _, cells in sample[: min(start, 3)])
        notes.say(f"{path.name}: skipped what stands above {unit} {sample[start][0]}: {above}.")
    line, first = sample[start]
    first = _without_comment_mark(first, width)
    if len(first) < width and not all(map(words.is_number, first)):
        # Either the other rows end in a separator, or R has named no column for its row names.
        has_row_names = len(first) == width - 1 and any(row[-1] for _, row in sample[start + 1 :])
        first = ["", *first] if has_row_names else first + [""] * (width - len(first))
    body = chain([(line, first)], sample[start + 1 :], rows)
    columns, lines = _collect(path, body, max(width, len(first)), width, unit)
    for side in (0, -1):  # margins, and the empty column after a final separator
        while (columns[side] == "").all():
            columns.pop(side)
    marks = decimal_marks(islice(chain.from_iterable(row[1] for row in sample[start:]), 50_000))
    return RawTable(path, columns, lines, None, unit, separator, marks)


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


def _collect(
    path: Path, rows: Iterable[Row], width: int, usual_width: int, unit: str
) -> tuple[list[pd.Series], Array]:
    pieces: list[list[pd.Series]] = [[] for _ in range(width)]
    line_pieces = []
    lines: list[int] = []
    cells: list[str] = []

    def flush() -> None:
        for position, column in enumerate(pieces):
            column.append(pd.Series(list(map(str.strip, cells[position::width])), dtype=str))
        line_pieces.append(np.array(lines, dtype=np.int64))
        cells.clear()
        lines.clear()

    batch = max(_CELLS_AT_ONCE // width, 5000)
    for line, row in rows:
        if len(row) != width:
            if is_comment(row):
                continue
            if len(row) < usual_width or "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, {unit} {line} has {len(row)} cells where the table has "
                    f"{usual_width}: {listing(row, 4)}. Complete or remove it, and put quotes "
                    "around any value that holds the separator."
                )
            row = (row + [""] * width)[:width]
        cells.extend(row)
        lines.append(line)
        if len(lines) == batch:
            flush()
    flush()
    columns = [pd.concat(pieces.pop(0), ignore_index=True) for _ in range(width)]
    return columns, np.concatenate(line_pieces)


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
