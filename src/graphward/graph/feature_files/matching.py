"""A file of features: a table, a matrix, or a JSON map from node ids."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphward.core.errors import InputError
from graphward.graph.feature_files.json_features import as_matrix, entries_matrix, load_json
from graphward.graph.layout import TABLES, ending
from graphward.graph.notes import Notes
from graphward.graph.options import ReadOptions
from graphward.graph.saved import read_matrix
from graphward.graph.tables import words
from graphward.graph.tables.cells import read_ids
from graphward.graph.tables.columns import encode_columns
from graphward.graph.tables.formats import read_table, table_of
from graphward.graph.tables.grid import settle_header
from graphward.graph.tables.ids import (
    check_no_gaps,
    could_hold_ids,
    coverage,
    distinct_ids,
    node_numbers,
)
from graphward.graph.tables.numbers import read_numbers, without_strays
from graphward.graph.tables.table import RawTable
from graphward.graph.values import check_matrix

Named = tuple[Any, tuple[str, ...] | None]  # a matrix, and the names of its columns


def open_features(
    path: Path, nodes: RawTable, options: ReadOptions, notes: Notes
) -> RawTable | Any:
    """A table where the file is one, else its JSON content or its matrix."""
    if path.is_dir() or ending(path) in TABLES:
        return read_table(path, notes, options)
    if ending(path) != "json":
        return check_matrix(read_matrix(path), str(path))
    content = load_json(path, options.encoding, notes)
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        shared = set(content[0]).intersection(*content)
        known = set(map(words.plain, nodes.names or ()))
        if any(words.names_an_id(key) or words.plain(key) in known for key in shared) or any(
            isinstance(content[0][key], str | list) for key in shared
        ):
            return table_of(path, content, "record")
    return content


def match_features(
    path: Path, content: Any, nodes: pd.Index, id_name: str, origin: str, notes: Notes
) -> Named:
    """One row for each of `nodes`, the ids in the column `id_name` of the node table `origin`."""
    if isinstance(content, RawTable):
        return _from_table(content, nodes, id_name, origin, notes)
    if isinstance(content, dict | list):
        return _from_json(path, content, nodes, origin, notes)
    return _aligned(path, content, nodes, origin, notes), None


def _aligned(path: Path, x: Any, nodes: pd.Index, origin: str, notes: Notes) -> Any:
    if x is not None and x.shape[0] != len(nodes):
        raise InputError(
            f"{path} has {x.shape[0]:,} rows and no node ids, but {origin} has {len(nodes):,} "
            "nodes. Give it one row for each node, in the same order."
        )
    notes.say(f"{path.name} has no node ids, so its rows follow the rows of the node table.")
    return x


def _spread(path: Path, x: Any, rows: Any, nodes: int, fill: float, notes: Notes) -> Any:
    """Move row i to row `rows[i]`. Nodes without a row get `fill`, or zeros if `x` is sparse."""
    if absent := nodes - len(rows):
        notes.count("nodes_without_features", absent)
        notes.warn(f"Nodes that {path} does not list, whose features count as empty: {absent:,}.")
    source = np.full(nodes, -1)
    source[rows] = np.arange(len(rows))
    if not absent:
        return x[source]
    if sparse.issparse(x):
        return sparse.vstack([x, sparse.csr_array((1, x.shape[1]))], format="csr")[source]
    return np.concatenate([x, np.full((1, x.shape[1]), fill, dtype=x.dtype)])[source]


def settle_features(table: RawTable, nodes: pd.Index, notes: Notes) -> RawTable:
    numbered = list(map(str, table.positions))
    if table.names is None and table.rows == len(nodes) + 1 and table.row(0) == numbered:
        table = table.sliced(slice(1, None))  # the header that pandas gives to a bare matrix
    table = settle_header(table, lambda cells: (nodes == cells[0]).any(), notes)
    if not table.rows:
        raise InputError(f"{table.path} has no rows. Add one for each node, or remove the file.")
    return table


def _from_table(table: RawTable, nodes: pd.Index, id_name: str, origin: str, notes: Notes) -> Named:
    column = _id_column(table, nodes, id_name)
    rest = [c for c in table.positions if c != column]
    if column is not None and (long := _from_long(table, column, rest, nodes, origin, notes)):
        return long
    x, names = encode_columns(table, rest, notes)
    if x is None:
        raise InputError(f"{table.path} holds no features. Add some, or remove the file.")
    if column is None:
        check_no_gaps(table)
        return _aligned(table.path, x, nodes, origin, notes), names
    ids = read_ids(table, column)
    distinct_ids(table, column, ids)
    rows = node_numbers(table, column, ids, nodes, origin)
    notes.say(f"{table.path.name} is joined to the nodes by column {table.name(column)!r}.")
    return _spread(table.path, x, rows, len(nodes), np.nan, notes), names


def _from_long(
    table: RawTable, column: int, rest: list[int], nodes: pd.Index, origin: str, notes: Notes
) -> Named | None:
    """Rows of a node, a feature and perhaps its value, if that is what the table holds."""
    rest, ids = [c for c in rest if not table.is_row_index(c)], read_ids(table, column)
    if len(rest) not in (1, 2) or len(ids.values) > 0.75 * table.rows:
        return None
    key, *value = rest = sorted(rest, key=lambda c: c in table.named(["value"]))
    features = read_ids(table, key)
    is_repeated = pd.Index(ids.codes * len(features.values) + features.codes).has_duplicates
    ones = np.ones(table.rows)
    numbers, other = read_numbers(table, value[0], notes) if value else (ones, ones == 0)
    is_measured = features.values.str.fullmatch(r"-?\d*[.,]\d+|").any()
    if is_repeated or is_measured or np.mean(other) > 0.5:
        return None
    numbers = without_strays(table, rest[-1], numbers, other, notes)
    is_named = {"feature", "attribute", "variable"} & set(words.parts(table.name(key)))
    (notes.say if is_named else notes.warn)(
        f"{table.path.name} repeats its node ids, so column {table.name(key)!r} was read as the "
        "feature that each row gives. Features that a node does not list are 0."
    )
    rows = node_numbers(table, column, ids, nodes, origin)
    return entries_matrix(table.path, rows, features.values[features.codes], numbers, len(nodes))


def _id_column(table: RawTable, nodes: pd.Index, id_name: str) -> int | None:
    same_name = [] if id_name.isdigit() or not id_name else table.named([words.plain(id_name)])
    if named := same_name or table.named(words.ID):
        return named[0]
    likely = [c for c in table.positions if words.names_an_id(table.name(c))]
    for column in (*likely, 0):
        if could_hold_ids(table, column):
            ids = read_ids(table, column)
            is_text = not ids.values.str.fullmatch(r"[-0-9.]+").all()
            if coverage(ids, nodes) >= (0.5 if is_text or column in likely else 0.9):
                if table.is_row_index(column) and not is_text:
                    _check_index(table, ids.values, nodes)
                return column
    return None


def _check_index(table: RawTable, index: pd.Index, nodes: pd.Index) -> None:
    counts_rows = index.tolist() == list(map(str, range(table.rows)))
    if counts_rows and table.rows == len(nodes) and not index.equals(nodes):
        raise InputError(
            f"The nameless first column of {table.path} could hold node ids or row numbers, and "
            "the node table is in another order. Name the column 'id', or remove it."
        )


def _from_json(path: Path, content: Any, nodes: pd.Index, origin: str, notes: Notes) -> Named:
    x, names = as_matrix(path, content, notes)
    if isinstance(content, list):
        return _aligned(path, x, nodes, origin, notes), names
    keys = pd.Index(list(content), dtype=str)
    if ((rows := nodes.get_indexer(keys)) < 0).any():
        raise InputError(
            f"{path}: the node {keys[rows < 0][0]!r} is not in {origin}. Add it there, or remove "
            "it here."
        )
    return _spread(path, x, rows, len(nodes), np.nan, notes), names
