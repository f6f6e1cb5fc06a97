"""Open a table of any supported format."""

import datetime
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphward.core.errors import InputError
from graphward.graph.limits import check_archive, check_memory, reading
from graphward.graph.notes import Notes
from graphward.graph.tables.grid import Row, build_table
from graphward.graph.tables.table import RawTable
from graphward.graph.tables.text import read_text

TEXT = ("", "csv", "tsv", "tab", "txt", "dat", "edgelist", "edges", "el")
PARQUET = ("parquet", "pq")
EXCEL = ("xlsx", "xlsm")
TABLES = (*TEXT, *PARQUET, *EXCEL)


def ending(path: Path) -> str:
    """What follows the first dot of the name, without the ending of a compression."""
    endings = path.name.casefold().split(".")[1:]
    return ".".join(part for part in endings if part not in ("gz", "bz2", "xz", "snappy"))


def read_table(path: Path, notes: Notes) -> RawTable:
    if ending(path) in PARQUET:
        return _read_parquet(path)
    return _read_excel(path, notes) if ending(path) in EXCEL else read_text(path, notes)


def _extra(module: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Reading {path} needs {module.partition('.')[0]}. Install it with "
            "`pip install pyarrow openpyxl`."
        ) from None


def _read_parquet(path: Path) -> RawTable:
    """One file, or a folder of parts as Spark writes it. Lists of numbers become columns."""
    arrow, datasets = _extra("pyarrow", path), _extra("pyarrow.dataset", path)
    with reading(path, "Parquet", arrow.ArrowException):
        source = datasets.dataset(path, format="parquet", partitioning="hive")
        values = sum(
            part.metadata.row_group(group).column(column).num_values
            for part in source.get_fragments()
            for group in range(part.metadata.num_row_groups)
            for column in range(part.metadata.num_columns)
        )
        check_memory(path, 20 * values)
        content = source.to_table()
        table = RawTable(path, [], np.arange(1, content.num_rows + 1), unit="row")
        names = []
        # pandas keeps an index of consecutive numbers in the metadata alone.
        for index in (content.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(index, dict) and index.get("name") and path.is_file():
                numbers = range(index["start"], index["stop"], index["step"])
                if len(numbers) == table.rows:
                    names.append(str(index["name"]))
                    table.columns.append(pd.Series(numbers))
        for name, column in zip(content.column_names, content.columns, strict=True):
            for suffix, series in _parquet_columns(arrow, table, name, column):
                names.append(name.strip() + suffix)
                table.columns.append(series)
    if not names:
        raise InputError(f"{path} has no columns. Save the table in it again.")
    table.names = names
    return table


def _parquet_columns(
    arrow: Any, table: RawTable, name: str, column: Any
) -> Iterator[tuple[str, Any]]:
    kinds = arrow.types
    if kinds.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if kinds.is_nested(column.type):
        is_list = hasattr(column.type, "value_type") and not kinds.is_nested(column.type.value_type)
        lists = column.combine_chunks()
        lengths = lists.value_lengths().fill_null(-1).to_numpy() if is_list else np.array([-1])
        if len(wrong := np.flatnonzero((lengths != lengths[:1]) | (lengths < 0))):
            raise InputError(
                f"{table.place(row=wrong[0])}, column {name!r} is nested, and only lists of one "
                "length can be read. Flatten it into plain columns, or remove it."
            )
        flat = lists.flatten().to_numpy(zero_copy_only=False).reshape(table.rows or 1, -1)
        for position in range(flat.shape[1]):
            yield f"[{position}]", pd.Series(flat[:, position], copy=False)
    elif kinds.is_floating(column.type) or (
        kinds.is_integer(column.type) and not column.null_count
    ):
        yield "", pd.Series(column.to_numpy(), copy=False)
    elif kinds.is_binary(column.type) or kinds.is_fixed_size_binary(column.type):
        yield "", pd.Series([(cell or b"").hex() for cell in column.to_pylist()], dtype=str)
    else:  # as text, so that a gap does not turn long integers into floats
        text = column.cast(arrow.large_string()).fill_null("")
        yield "", text.to_pandas().astype(str).str.strip()


def _read_excel(path: Path, notes: Notes) -> RawTable:
    openpyxl = _extra("openpyxl", path)
    # A damaged workbook raises whatever its XML parser or openpyxl happens to meet.
    with reading(path, "an Excel workbook", Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles, which are not read
        check_archive(path, growth=5)
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: list(_sheet_rows(sheet)) for sheet in book.worksheets}
    role = path.name.partition(".")[0].casefold()
    title = max(sheets, key=lambda name: (name.casefold() == role, len(sheets[name])))
    if len(sheets) > 1:
        notes.say(f"{path.name} has {len(sheets)} sheets. Read {title!r}.")
    width = max((len(cells) for _, cells in sheets[title]), default=0)
    check_memory(path, 70 * width * len(sheets[title]))
    rows = ((line, cells + [""] * (width - len(cells))) for line, cells in sheets[title])
    return build_table(path, rows, notes, unit="row")


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record the wrong ones
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        cells = [_cell_text(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _cell_text(value: Any) -> str:
    if isinstance(value, int) and abs(value) >= 10**15:
        return f"{value:.16e}"  # Excel keeps 15 digits, so this must not pass for an exact id
    if isinstance(value, datetime.date):
        return value.isoformat()
    return "" if value is None else str(value)
