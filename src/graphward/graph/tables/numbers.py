"""The cells of a column as numbers, in any notation."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphward.core.arrays import Array
from graphward.graph.notes import Notes
from graphward.graph.tables import words
from graphward.graph.tables.cells import PLAIN, is_typed
from graphward.graph.tables.table import RawTable

_OTHER = {".": ",", ",": "."}
# A number with this decimal mark, where the other may group thousands: 1,234.5 or 1.234,5.
_NUMBER = {
    mark: PLAIN.replace(r"\.", f"[{mark}]")
    + rf"|[-+]?[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+(?:[{mark}][0-9]+)?"
    for mark, other in _OTHER.items()
}
_DOUBTFUL = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_LIST = re.compile(r"(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*))*")
_SPECIAL = dict.fromkeys(words.MISSING, np.nan) | words.TRUTH
_SPECIAL |= {sign + word: np.inf for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}


def too_large(numbers: Array) -> Array:
    return np.abs(numbers) > np.finfo(np.float32).max


def without_strays(
    table: RawTable, column: int, numbers: Array, other: Array, notes: Notes
) -> Array:
    """With NaN, and a warning, for words and for numbers that do not fit in 32 bits."""
    if not (wrong := other | too_large(numbers)).any():
        return numbers
    notes.warn(
        f"{table.cell(column, np.argmax(wrong))} is not a finite number. Such cells count as "
        f"empty: {wrong.sum():,}. Correct them, or leave the column out with --drop-column."
    )
    return np.where(wrong, np.nan, numbers)


def _matches(cells: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def _tidy(cells: Any) -> Any:
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.+)-$", r"-\1\2")  # as accountants do
    spaced = _matches(cells, r"[-+]?[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?")
    return pc.if_else(spaced, pc.replace_substring_regex(cells, "[ '’]", ""), cells)


def _proofs(cells: Any) -> dict[str, int]:
    """For each mark, the cells that are no number without it: `0,5` is one, `1,234` is not."""
    point, comma = (_matches(cells, pattern) for pattern in _NUMBER.values())
    counts = {".": np.sum(point & ~comma), ",": np.sum(comma & ~point)}
    return {mark: int(count) for mark, count in counts.items() if count}


def _sample(table: RawTable, column: int) -> list[str]:
    series = table.columns[column]
    return [] if is_typed(series) else [cell for cell in series.iloc[:200].tolist() if cell]


def holds_lists(table: RawTable, column: int) -> bool:
    """Whether cells such as `1,2` list whole numbers, and are no decimals."""
    cells = _sample(table, column)
    if not any("," in cell for cell in cells) or not all(map(_LIST.fullmatch, cells)):
        return False
    if not all(re.fullmatch("|".join(_NUMBER.values()), cell) for cell in cells):
        return True  # 1,2,5
    if table.decimal is not None:
        return table.decimal == "." and not all(re.fullmatch(_NUMBER["."], cell) for cell in cells)
    items = [[(len(item), item) for item in cell.split(",")] for cell in cells]
    ascend = all(item == sorted(set(item)) for item in items) and len(set(cells)) <= len(cells) / 2
    is_named = {"tags", "ids", "list", "codes"} & set(words.parts(table.name(column)))
    if is_named or not ascend or table.separator == ";" or not _proofs(pa.array(cells)).get(","):
        return bool(is_named)
    others = (cell for other in table.positions[:200] for cell in _sample(table, other)[:20])
    return any("." in cell and words.is_number(cell) for cell in others)


def _table_marks(table: RawTable) -> set[str]:
    """The marks that the first rows prove, in columns of numbers."""
    if table.marks is None:
        table.marks = set()
        for column in table.positions[:200]:
            cells = _tidy(pa.array(_sample(table, column), pa.string()))
            is_numeric = _matches(cells, "|".join(_NUMBER.values())).sum() > len(cells) / 2
            if is_numeric and not holds_lists(table, column):
                table.marks |= set(_proofs(cells))
    return table.marks


def _decimal_mark(table: RawTable, column: int, cells: Any, notes: Notes) -> str:
    """The mark by the column's own cells, else by the rest of the table, else by custom."""
    if proofs := _proofs(cells):
        mark = max(proofs, key=proofs.__getitem__)
        if mark == "," and "." in _table_marks(table):
            notes.warn(
                f"{table.place(column)} was read with a decimal comma, though other cells have a "
                "decimal point. If it holds lists, pass --decimal '.'."
            )
        return mark
    doubtful = _matches(cells, _DOUBTFUL.pattern)
    if not doubtful.any():
        return "."
    row = int(np.argmax(doubtful))
    cell, marks = cells[row].as_py(), _table_marks(table)
    has_commas = _matches(cells, ".*,.*")[doubtful].any()
    if len(marks) == 1 and (has_commas or table.separator != ","):
        mark = min(marks)
    else:
        mark = "," if has_commas and table.separator == ";" else "."
    is_mixed = table.separator == ";" or _matches(cells, r"[-+]?[1-9][0-9]{0,2}").any()
    if has_commas or mark == "," or (is_mixed and marks != {"."}):
        read, other = (cell.replace(_OTHER[m], "").replace(",", ".") for m in (mark, _OTHER[mark]))
        notes.warn(
            f"{table.place(column, row)}: {cell!r} was read as {read}, but its mark could be a "
            f"decimal one or separate thousands. For {other}, pass --decimal '{_OTHER[mark]}'; to "
            f"confirm {read}, pass --decimal '{mark}'."
        )
    return mark


def read_numbers(table: RawTable, column: int, notes: Notes | None = None) -> tuple[Array, Array]:
    """The numbers, NaN where there is none, and which cells hold something else."""
    series, other = table.columns[column], np.zeros(table.rows, dtype=bool)
    if is_typed(series):
        return series.to_numpy(), other
    cells = pa.array(series, pa.large_string())
    with suppress(pa.ArrowInvalid):  # plain numbers, which nearly all are
        has_gaps = pc.min(pc.binary_length(cells)).as_py() == 0
        filled = pc.if_else(pc.equal(cells, ""), "nan", cells) if has_gaps else cells
        numbers = np.asarray(pc.cast(filled, pa.float64()))
        points = [cell for cell in _sample(table, column) if "." in cell]
        is_proved = table.decimal != "," and not all(map(_DOUBTFUL.fullmatch, points))
        if is_proved or table.decimal == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
            return numbers, other
    cells = _tidy(cells)
    mark = table.decimal or _decimal_mark(table, column, cells, notes or Notes())
    valid = _matches(cells, _NUMBER[mark])
    plain = pc.replace_substring(pc.replace_substring(cells, _OTHER[mark], ""), ",", ".")
    numbers = np.asarray(pc.cast(pc.if_else(valid, plain, "nan"), pa.float64())).copy()
    rest = pd.Series(pc.utf8_lower(cells.filter(~valid)).to_pylist(), dtype=object)
    numbers[~valid], other[~valid] = rest.map(_SPECIAL), ~rest.isin(list(_SPECIAL))
    return numbers, other
