"""Open a table of any supported format."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from graphward.core.errors import InputError
from graphward.graph.layout import EXCEL, PARQUET, ending, parts_of
from graphward.graph.limits import check_growth, check_memory, check_size, reading
from graphward.graph.notes import Notes, listing
from graphward.graph.options import ReadOptions
from graphward.graph.tables import words
from graphward.graph.tables.grid import SAMPLE_ROWS, Row, find_start, settle_header, with_rows
from graphward.graph.tables.table import RawTable
from graphward.graph.tables.text import read_text


def read_table(path: Path, notes: Notes, options: ReadOptions | None = None) -> RawTable:
    """A file, or a folder of parts. Where `names` is None, call `settle_header` next."""
    options = options or ReadOptions()
    parts = parts_of(path) if path.is_dir() else [path]
    if not parts:
        raise InputError(f"{path} is a folder with no table in it. Export the table again.")
    if ending(parts[0]) in PARQUET or ending(path) in PARQUET:
        table = _read_parquet(path, parts, notes)
    elif path.is_dir():
        table = _joined(path, {part: read_table(part, notes, options) for part in parts}, notes)
    else:
        is_excel = ending(path) in EXCEL
        table = _read_excel(path, notes) if is_excel else read_text(path, notes, options)
    table.decimal = options.decimal
    return table


def table_of(path: Path, records: list[dict[str, Any]], unit: str) -> RawTable:
    """A table of records, with a column for each key and for each position of a list."""
    rows = [dict(cell for item in record.items() for cell in _cells(*item)) for record in records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_size(path, columns=len(names))
    columns = [pd.Series([row.get(name, "") for row in rows], dtype=str) for name in names]
    return RawTable(path, columns, np.arange(1, len(rows) + 1), names, unit)


def _cells(name: str, value: Any) -> list[tuple[str, str]]:
    if isinstance(value, list):
        return [cell for i, item in enumerate(value) for cell in _cells(f"{name}[{i}]", item)]
    return [(name, "" if value is None else str(value).strip())]


def _warn_of_gaps(path: Path, headers: list[list[str]], notes: Notes) -> None:
    if some := set().union(*headers) - set(headers[0]).intersection(*headers):
        notes.warn(f"{path}: some parts lack {listing(sorted(some))}, which count as empty there.")


def _joined(path: Path, parts: dict[Path, RawTable], notes: Notes) -> RawTable:
    """Parts of text, one below another: by their headers if they have any, else by position."""
    firsts = [table.row(0) for table in parts.values()]
    has_headers = all(words.HEADINGS & set(map(words.plain, first)) for first in firsts)
    frames = []
    for part, table in parts.items():
        table = settle_header(table, lambda cells: False, notes) if has_headers else table
        keys = dict(name.split("=", 1) for name in part.relative_to(path).parts[:-1])
        if len(set(table.names or table.positions)) < len(table.columns) or (
            not table.names and (keys or len(table.columns) != len(firsts[0]))
        ):
            raise InputError(f"Cannot line {part} up with the other parts. Give each a header.")
        columns = zip(table.names or table.positions, table.columns, strict=True)
        frames.append(pd.DataFrame(dict(columns) | keys))
    _warn_of_gaps(path, [list(frame) for frame in frames], notes)
    whole = pd.concat(frames, ignore_index=True).fillna("").astype(str)
    names, lines = list(whole) if table.names else None, np.arange(1, len(whole) + 1)
    return RawTable(path, [whole[c] for c in whole], lines, names, "row", table.separator)


def _read_parquet(path: Path, parts: list[Path], notes: Notes) -> RawTable:
    """Lists of numbers become columns."""
    with reading(path, "Parquet", pa.ArrowException):
        files = list(map(str, parts))
        hive = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(path)}
        source = pyarrow.dataset.dataset(files, **hive)
        schemas = [part.physical_schema for part in source.get_fragments()]
        if any(schema != schemas[0] for schema in schemas):
            _warn_of_gaps(path, [schema.names for schema in schemas], notes)
            schema = pa.unify_schemas([source.schema, *schemas], promote_options="permissive")
            source = pyarrow.dataset.dataset(files, schema, **hive)
        check_size(path, columns=len(source.schema))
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
            for suffix, series in _parquet_columns(table, name, column, notes):
                names.append(name.strip() + suffix)
                table.columns.append(series)
    if not names:
        raise InputError(f"{path} has no columns. Save the table in it again.")
    table.names = names
    return table


def _parquet_columns(
    table: RawTable, name: str, column: Any, notes: Notes
) -> Iterator[tuple[str, Any]]:
    kinds = pa.types
    if kinds.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if kinds.is_nested(column.type):
        is_list = hasattr(column.type, "value_type") and not kinds.is_nested(column.type.value_type)
        lists = column.combine_chunks()
        lengths = lists.value_lengths().fill_null(-1).to_numpy() if is_list else np.array([-1])
        if len(wrong := np.flatnonzero((lengths != lengths[:1]) | (lengths < 0))):
            notes.warn(
                f"{table.place(row=wrong[0])}, column {name!r} is nested, and was left out: only "
                "lists of one length can be read. Flatten it into plain columns to use it."
            )
            return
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
        text = column.cast(pa.large_string()).fill_null("")
        yield "", text.to_pandas().astype(str).str.strip()


def _read_excel(path: Path, notes: Notes) -> RawTable:
    try:
        import openpyxl
    except ImportError:
        raise InputError(f"Reading {path} needs openpyxl: `pip install openpyxl`.") from None
    # A damaged workbook raises whatever its XML parser or openpyxl happens to meet.
    with reading(path, "an Excel workbook", Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles, which are not read
        with zipfile.ZipFile(path) as archive:
            check_growth(path, sum(e.file_size for e in archive.infolist()), "save it as CSV")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: list(_sheet_rows(sheet)) for sheet in book.worksheets}
    role = path.name.partition(".")[0].casefold()
    title = max(sheets, key=lambda name: (name.casefold() == role, len(sheets[name])))
    if len(sheets) > 1:
        notes.say(f"{path.name} has {len(sheets)} sheets. Read {title!r}.")
    width = max((len(cells) for _, cells in sheets[title]), default=0)
    check_memory(path, 70 * width * len(sheets[title]))
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in sheets[title]]
    start, first, _ = find_start(path, rows[:SAMPLE_ROWS], notes, "row", ",")
    blank = RawTable(path, [pd.Series(dtype=str)] * width, np.arange(0), unit="row")
    return with_rows(blank, [(rows[start][0], first), *rows[start + 1 :]])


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
    return "" if value is None else str(value).strip()
