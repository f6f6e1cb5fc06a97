"""The cells of a column as exact text: ids, classes and categories."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.tables.table import RawTable

PLAIN = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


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


def _arrow(texts: Any) -> Any:
    return pa.array(texts, pa.large_string())


def positions_in(known: Any, texts: Any) -> Array:
    """Where each of `texts` stands in `known`, or -1."""
    return np.asarray(pc.index_in(_arrow(texts), _arrow(known)).fill_null(-1), dtype=np.int64)


def is_typed(column: Any) -> bool:
    return column.dtype.kind in "biuf"


def coded(column: Any) -> Coded:
    if not is_typed(column):
        with suppress(pa.ArrowInvalid):  # plain whole numbers hash faster than their text
            whole = _arrow(column).cast(pa.int64())
            if pc.all(pc.equal(whole.cast(pa.large_string()), _arrow(column))).as_py():
                column = whole.to_pandas()
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    if column.dtype.kind in "iu":
        return Coded(codes, pd.Index(pa.array(distinct).cast(pa.string()).to_pandas(), dtype=str))
    if not is_typed(column) and pc.all(pc.string_is_ascii(_arrow(distinct))).as_py():
        return Coded(codes, pd.Index(distinct, dtype=str))
    texts = ["" if value != value else str(value) for value in distinct.to_numpy()]
    texts = [text if text.isascii() else unicodedata.normalize("NFC", text) for text in texts]
    return Coded(codes, None).mapped(texts)


def read_ids(table: RawTable, column: int) -> Coded:
    """Exact text, except that a column of whole numbers written as `12.0` reads as `12`."""
    series = table.columns[column]
    ids = coded(series)
    filled = ids.values[ids.values != ""]
    if not filled.str.contains(".", regex=False).any() or not filled.str.fullmatch(PLAIN).all():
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


def natural_order(texts: Any) -> Array:
    """The order of distinct texts: by value if all are whole numbers, else by code point."""
    if len(texts) and texts.str.fullmatch(r"-?[0-9]{1,18}").all():
        return np.lexsort((texts.str.len(), np.asarray(_arrow(texts).cast(pa.int64()))))
    if texts.str.fullmatch(r"[0-9]+").all():
        digits = texts.str.lstrip("0")
        return np.lexsort((texts.str.len(), digits.to_numpy(dtype=str), digits.str.len()))
    return np.asarray(texts.argsort())
