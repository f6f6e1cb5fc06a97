"""Columns become features: numbers as they are, categories one-hot, both in file order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from graphward.core.arrays import SPARSE_BELOW, Array
from graphward.graph.limits import check_memory
from graphward.graph.notes import Notes, listing
from graphward.graph.tables import words
from graphward.graph.tables.cells import coded, is_typed
from graphward.graph.tables.numbers import holds_lists, read_numbers, without_strays
from graphward.graph.tables.table import RawTable

MOST_CATEGORIES = 1000
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*|[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4}.*"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_UNIT = rf"[$€£¥₹] ?|(?<=\d)(?: ?[%$€£¥₹]| (?!{_MONTH})[^\d ]{{1,5}}$)"


def encode_columns(
    table: RawTable, columns: Sequence[int], notes: Notes
) -> tuple[Any, tuple[str, ...] | None]:
    """A matrix with NaN for empty cells, and its columns' names. None if nothing is left."""
    blocks, names = [], []
    for column in columns:
        name = table.name(column)
        if table.is_row_index(column):
            notes.say(f"{table.path.name}: left out column {name}, which has no name.")
        elif (numbers := _numeric(table, column, notes)) is not None:
            blocks.append(numbers)
            names.append(name)
        elif (encoded := _one_hot(table, column, notes)) is not None:
            blocks.append(encoded[0])
            names += [f"{name}={category}" for category in encoded[1]]
    if not blocks:
        return None, None
    return _side_by_side(table, blocks, len(names)), tuple(names)


def _numeric(table: RawTable, column: int, notes: Notes) -> Array | None:
    """The column as numbers, with NaN for what is none. None if it holds categories."""
    series, place = table.columns[column], table.place(column)
    starts_as_number = is_typed(series) or words.is_number(series.iloc[0])
    if not starts_as_number and not series.str.contains(r"\d").any():
        words_used = set(series.drop_duplicates().str.casefold()) - words.MISSING
        if words_used - {*words.TRUTH, "inf", "-inf"}:
            return None
    if holds_lists(table, column):
        notes.warn(
            f"{place} holds lists such as 1,2, and was read as categories. If the comma is a "
            "decimal mark, pass --decimal ','."
        )
        return None
    numbers, other = read_numbers(table, column, notes)
    if other.any() and (bare := _without_unit(table, column, other, notes)):
        numbers, other = read_numbers(bare, column, notes)
    elif other.any() and _holds_categories(series, numbers, other):
        if not np.isnan(numbers).all():
            strays = listing(sorted(series[other].unique()))
            notes.warn(f"{place} mixes numbers with {strays}, so it was read as categories.")
        return None
    numbers = without_strays(table, column, numbers, other, notes)
    if (gaps := np.isnan(numbers)).any() and not gaps.all() and (numbers[~gaps] == 1).all():
        notes.warn(f"{place} is true or empty, and the empty cells were read as 0.")
        numbers = ~gaps
    return numbers.astype(np.float32, copy=False)


def _holds_categories(series: Any, numbers: Array, other: Array) -> bool:
    stray, known = series[other].value_counts(), numbers[~np.isnan(numbers)]
    distinct = len(np.unique(known))
    if stray.index.str.casefold().isin(words.UNKNOWN).all() and distinct > max(len(known) / 2, 2):
        return False
    if other.sum() > len(known):
        return len(stray) > 3 or distinct <= 20
    is_coded = series.nunique() <= 20 and stray.min() > 1
    return is_coded and not stray.index.str.startswith("#").any()  # #DIV/0! is no category


def _without_unit(table: RawTable, column: int, other: Array, notes: Notes) -> RawTable | None:
    """The table with this column's one currency or unit removed, if it measures in one."""
    series = table.columns[column]
    texts = series[other].drop_duplicates()
    units = texts.str.extract(f"({_UNIT})")[0].dropna().str.strip()
    if len(texts) <= 5 or len(units) < 0.9 * len(texts) or units.nunique() != 1:
        return None
    columns = list(table.columns)
    columns[column] = series.str.replace(units.iloc[0], "", regex=False).str.strip()
    bare = replace(table, columns=columns)
    if read_numbers(bare, column)[1].mean() > 0.1:
        return None
    notes.say(f"Column {table.name(column)!r} was read as numbers, without {units.iloc[0]!r}.")
    return bare


def _one_hot(table: RawTable, column: int, notes: Notes) -> tuple[Any, list[str]] | None:
    cells = coded(table.columns[column])
    filled = np.flatnonzero((cells.values != "")[cells.codes])
    categories = cells.values[cells.values != ""].sort_values()
    count, place = len(categories), table.place(column)
    if count > 5 and np.mean(categories.str.fullmatch(words.WITH_UNIT)) > 0.5:
        notes.warn(f"{place} has differing units, and was read as text. Keep only the numbers.")
    if categories.str.fullmatch(_DATE).all():
        notes.warn(f"{place} holds dates, and was left out. Give them as numbers to use them.")
        notes.count("dropped_columns", 1)
        return None
    if count > min(MOST_CATEGORIES, max(len(filled) / 2, 10)) or count == table.rows:
        notes.warn(
            f"{place} has {count:,} different texts in {table.rows:,} rows, like a name or a copy "
            "of the id, and was left out."
        )
        notes.count("dropped_columns", 1)
        return None
    if alike := words.look_alike(categories):
        notes.warn(f"{place}: {listing(alike)} differ only in spelling, but are kept apart.")
    name = table.name(column)
    notes.count("categorical_columns", 1)
    notes.say(f"Column {name!r} is one-hot encoded, in this order: {listing(categories)}.")
    if empty := table.rows - len(filled):
        sentence = f"Empty cells encoded as all zeros: {{n}}, in column {name!r}."
        notes.count("filled_cells", empty, sentence)
    positions = categories.get_indexer(cells.values)[cells.codes[filled]]
    entries = np.ones(len(filled), dtype=np.float32), (filled, positions)
    return sparse.csc_array(entries, shape=(table.rows, count)), list(categories)


def _side_by_side(table: RawTable, blocks: list[Any], width: int) -> Any:
    filled = sum(b.nnz if sparse.issparse(b) else np.count_nonzero(b) for b in blocks)
    if filled < SPARSE_BELOW * table.rows * width:
        check_memory(table.path, 40 * int(filled))
        parts = [b if sparse.issparse(b) else sparse.csc_array(b[:, None]) for b in blocks]
        return sparse.hstack(parts, format="csc").tocsr()
    check_memory(table.path, 12 * table.rows * width)
    columns = [c for b in blocks for c in (b.T.toarray() if sparse.issparse(b) else [b])]
    x = np.empty((table.rows, width), dtype=np.float32)
    step = max(2**20 // width, 256)  # rows at a time, so that the transposition stays in cache
    for start in range(0, table.rows, step):
        x[start : start + step] = np.array([c[start : start + step] for c in columns]).T
    return x
