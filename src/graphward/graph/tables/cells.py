"""What the cells of a column mean: numbers in any notation, or exact text."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.tables import words
from graphward.graph.tables.table import RawTable

_PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SPACED = re.compile(r"[-+]?[0-9]{1,3}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?")
_OTHER = {".": ",", ",": "."}
# With this decimal mark: 1,234.5 or 1.234,5.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+(?:[{mark}][0-9]+)?")
    for mark, other in _OTHER.items()
}
_UNGROUPED = {mark: re.compile(_PLAIN.replace(r"\.", f"[{mark}]")) for mark in _OTHER}


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its distinct texts, and the position of each row's text among them."""

    codes: Array
    values: Any  # a pandas Index of text; "" is an empty cell

    def mapped(self, values: Any) -> "Coded":
        """With each text replaced, and texts that became equal merged."""
        codes, distinct = pd.factorize(pd.Index(values, dtype=str))
        return Coded(codes[self.codes], distinct)

    def first_row(self, chosen: Array) -> int:
        return int(np.argmax(np.asarray(chosen)[self.codes]))

    def text(self, row: Any) -> str:
        return str(self.values[self.codes[row]])


def is_typed(column: Any) -> bool:
    return column.dtype.kind in "biuf"


def coded(column: Any) -> Coded:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    if column.dtype.kind in "iu":
        return Coded(codes, pd.Index(distinct.to_numpy().astype(str), dtype=str))
    texts = ["" if value != value else str(value) for value in distinct.to_numpy()]
    texts = [text if text.isascii() else unicodedata.normalize("NFC", text) for text in texts]
    return Coded(codes, None).mapped(texts)


def read_ids(table: RawTable, column: int) -> Coded:
    """Exact text, except that a column of whole numbers written as `12.0` reads as `12`."""
    series = table.columns[column]
    ids = coded(series)
    if series.dtype.kind in "iu":
        return ids
    filled = ids.values[ids.values != ""]
    if not filled.str.contains(".", regex=False).any() or not filled.str.fullmatch(_PLAIN).all():
        return ids
    numbers = filled.to_numpy().astype(np.float64)
    if (numbers != np.floor(numbers)).any():
        return ids
    exact_below = 2**24 if series.dtype == np.float32 else 1e15
    if (rounded := np.abs(numbers) >= exact_below).any():
        row = ids.first_row(ids.values == filled[rounded][0])
        raise InputError(
            f"{table.place(column, row)}: the id {ids.text(row)} was stored as a floating-point "
            "number, which loses digits. Export the ids again as text or integers."
        )
    whole = np.full(len(ids.values), "", dtype=object)
    whole[ids.values != ""] = numbers.astype(np.int64).astype(str)
    return ids.mapped(whole)


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if cell.startswith("(") and cell.endswith(")"):  # as accountants write a negative number
        cell = "-" + cell[1:-1]
    elif cell.endswith("-") and len(cell) > 1:
        cell = "-" + cell[:-1]
    return re.sub(r"[ '’]", "", cell) if _SPACED.fullmatch(cell) else cell


def _number(cell: str, mark: str) -> float | None:
    if _UNGROUPED[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell):
        return float(cell.replace(_OTHER[mark], "").replace(",", "."))
    return None


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks without which some cell is no number: `0,5` shows a comma, `1,234` neither."""
    marks = set()
    for cell in {_tidy(cell) for cell in cells if "," in cell or "." in cell}:
        readable = [mark for mark in _OTHER if _number(cell, mark) is not None]
        if len(readable) == 1:
            marks.add(readable[0])
    return marks


def read_numbers(table: RawTable, column: int) -> tuple[Array, Array]:
    """The numbers, NaN where there is none, and which cells hold something else."""
    series = table.columns[column]
    none = np.zeros(table.rows, dtype=bool)
    if is_typed(series):
        return series.to_numpy(), none
    points_may_group = table.decimal_marks == {","} and table.separator != ","
    texts = series.to_numpy(dtype=object).tolist()
    if not points_may_group and "_" not in "".join(texts):  # to Python, 1_0 is ten
        with suppress(ValueError):
            return np.array([text or "nan" for text in texts], dtype=float), none
    codes, distinct = pd.factorize(series)
    cells = [_tidy(cell) for cell in distinct]
    mark = _decimal_mark(table, column, cells, codes)
    numbers = [_special(cell) if (n := _number(cell, mark)) is None else n for cell in cells]
    other = np.array([number is None for number in numbers], dtype=bool)
    return np.array(numbers, dtype=float)[codes], other[codes]


def _special(cell: str) -> float | None:
    word = cell.casefold()
    if word.lstrip("+-") in ("inf", "infinity", "∞"):
        return np.inf
    return np.nan if word in words.MISSING else words.TRUTH.get(word)


def _decimal_mark(table: RawTable, column: int, cells: list[str], codes: Array) -> str:
    own = decimal_marks(cells)
    if len(own) == 1:
        return own.pop()
    if own:  # whichever is chosen, the cells with the other mark are then reported
        return max(_OTHER, key=lambda mark: sum(mark in cell for cell in cells))
    doubtful = np.array([_number(cell, ".") != _number(cell, ",") for cell in cells], dtype=bool)
    has_commas = any("," in cell for cell, doubt in zip(cells, doubtful, strict=True) if doubt)
    if len(table.decimal_marks) == 1 and (has_commas or table.separator != ","):
        return next(iter(table.decimal_marks))
    if not has_commas:
        return "."
    row = int(np.argmax(doubtful[codes]))
    raise InputError(
        f"{table.place(column, row)}: in {cells[codes[row]]!r} the mark could be a decimal one or "
        "separate thousands, and no other cell settles it. Save the numbers with a decimal point "
        "and without thousands separators."
    )


def check_finite(table: RawTable, column: int, numbers: Array) -> None:
    if (infinite := np.abs(numbers) > np.finfo(np.float32).max).any():
        row = int(np.argmax(infinite))
        raise InputError(
            f"{table.place(column, row)}: {table.columns[column].iloc[row]} is infinite or too "
            "large for a 32-bit float. Replace it with a finite number."
        )


def natural_order(texts: Any) -> Array:
    """The order of distinct texts: by value if all are whole numbers, else by code point."""
    if len(texts) and texts.str.fullmatch(r"-?[0-9]{1,18}").all():
        values = texts.to_numpy(dtype=str)
        return np.lexsort((np.char.str_len(values), values.astype(np.int64)))
    if texts.str.fullmatch(r"[0-9]+").all():
        digits = texts.str.lstrip("0")
        return np.lexsort((texts.str.len(), digits.to_numpy(dtype=str), digits.str.len()))
    return np.asarray(texts.argsort())
