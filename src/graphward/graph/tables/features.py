"""A file of features: a table, a matrix, or a JSON map from node ids."""

import json
import math
import unicodedata
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from graphward.core.errors import InputError
from graphward.graph.limits import check_size, reading
from graphward.graph.notes import Notes
from graphward.graph.saved import read_matrix
from graphward.graph.tables import words
from graphward.graph.tables.cells import read_ids
from graphward.graph.tables.columns import encode_columns
from graphward.graph.tables.formats import TABLES, ending, read_table
from graphward.graph.tables.grid import settle_header
from graphward.graph.tables.ids import (
    check_no_gaps,
    could_hold_ids,
    coverage,
    distinct_ids,
    node_numbers,
)
from graphward.graph.tables.table import Table
from graphward.graph.tables.text import open_text
from graphward.graph.values import check_matrix

ENDINGS = (*TABLES, "json", "npy", "npz", "pt")
Named = tuple[Any, tuple[str, ...] | None]  # a matrix, and the names of its columns


def read_features(path: Path, nodes: pd.Index, id_name: str, origin: str, notes: Notes) -> Named:
    """One row for each of `nodes`, the ids in the column `id_name` of the node table `origin`."""
    if ending(path) == "json":
        return _from_json(path, nodes, origin, notes)
    if ending(path) in TABLES:
        return _from_table(read_table(path, notes), nodes, id_name, origin, notes)
    return _aligned(path, check_matrix(read_matrix(path), str(path)), nodes, origin, notes), None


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


def _from_table(table: Table, nodes: pd.Index, id_name: str, origin: str, notes: Notes) -> Named:
    numbered = list(map(str, table.positions))
    if table.names is None and table.rows == len(nodes) + 1 and table.row(0) == numbered:
        table = table.sliced(slice(1, None))  # the header that pandas gives to a bare matrix
    table = settle_header(table, lambda cells: cells[0] in nodes, notes)
    if not table.rows:
        raise InputError(f"{table.path} has no rows. Add one for each node, or remove the file.")
    column = _id_column(table, nodes, id_name)
    x, names = encode_columns(table, [c for c in table.positions if c != column], notes)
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


def _id_column(table: Table, nodes: pd.Index, id_name: str) -> int | None:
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


def _check_index(table: Table, index: pd.Index, nodes: pd.Index) -> None:
    counts_rows = index.tolist() == list(map(str, range(table.rows)))
    if counts_rows and table.rows == len(nodes) and not index.equals(nodes):
        raise InputError(
            f"The nameless first column of {table.path} could hold node ids or row numbers, and "
            "the node table is in another order. Name the column 'id', or remove it."
        )


def _load_json(path: Path, notes: Notes) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        pairs = [(unicodedata.normalize("NFC", key.strip()), value) for key, value in pairs]
        if len(content := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has the key {key!r} twice. Keep one.")
        return content

    with reading(path, "JSON", RecursionError, ValueError), open_text(path, notes) as file:
        try:
            return json.load(file, object_pairs_hook=without_repeats)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, character {error.colno} is not valid JSON: "
                f"{error.msg}. Correct it there."
            ) from None


def _from_json(path: Path, nodes: pd.Index, origin: str, notes: Notes) -> Named:
    content = _load_json(path, notes)
    example = 'Write it as {"node id": [feature id, ...], ...}.'
    if not isinstance(content, dict | list) or not content:
        raise InputError(f"{path} holds no features. {example}")
    entries = content if isinstance(content, dict) else dict(enumerate(content))
    for key, entry in entries.items():
        if entry is None:
            entries[key] = []
        elif not isinstance(entry, list | dict):
            raise InputError(f"{path}, node {key!r}: {entry!r} is not a list. {example}")
    if _are_vectors(list(entries.values())):
        notes.say(f"{path.name}: each list was read as a node's feature values.")
        x, names = _vectors(path, entries), None
    else:
        notes.say(f"{path.name}: each entry was read as the ids of the features that a node has.")
        x, names = _feature_sets(path, entries, notes)
    if isinstance(content, list):
        return _aligned(path, x, nodes, origin, notes), names
    keys = pd.Index(list(content), dtype=str)
    if ((rows := nodes.get_indexer(keys)) < 0).any():
        raise InputError(
            f"{path}: the node {keys[rows < 0][0]!r} is not in {origin}. Add it there, or remove "
            "it here."
        )
    return _spread(path, x, rows, len(nodes), np.nan, notes), names


def _are_vectors(entries: list[Any]) -> bool:
    """Ids are whole, not negative and seldom repeated in a list. Values are not like that."""
    if any(isinstance(entry, dict) for entry in entries):
        return False
    values = list(chain.from_iterable(entries))
    if not all(value is None or isinstance(value, int | float) for value in values):
        return False
    if any(isinstance(value, float) and value % 1 > 0 for value in values):
        return True
    if len(set(map(len, entries))) > 1:
        return False
    repeating = sum(len(set(entry)) < len(entry) for entry in entries)
    return repeating > len(entries) / 2 or any(type(v) is not int or v < 0 for v in values)


def _vectors(path: Path, entries: dict[Any, Any]) -> Any:
    width = Counter(map(len, entries.values())).most_common(1)[0][0]
    for key, entry in entries.items():
        if len(entry) != width:
            raise InputError(
                f"{path}, node {key!r} has {len(entry)} values where most have {width}. Give "
                "every node the same number of values, or list whole feature ids."
            )
        for value in entry:
            _check_value(path, key, math.nan if value is None else value)
    return np.array(list(entries.values()), dtype=np.float32)


def _check_value(path: Path, key: Any, value: Any) -> None:
    if not isinstance(value, int | float) or abs(value) > float(np.finfo(np.float32).max):
        raise InputError(f"{path}, node {key!r}: {value!r} is not a finite number. Replace it.")


def _feature_sets(path: Path, entries: dict[Any, Any], notes: Notes) -> Named:
    """Lists of feature ids, which mean a value of 1, or maps from feature id to value."""
    ids: list[str] = []
    values: list[float] = []
    sizes = []
    for key, entry in entries.items():
        if isinstance(entry, dict):
            for value in entry.values():
                _check_value(path, key, value)
        else:
            entry = dict.fromkeys((_feature_id(path, key, item) for item in entry), 1)
        ids += entry
        values += entry.values()
        sizes.append(len(entry))
    if not ids:
        raise InputError(f"{path} lists no feature for any node. Add some, or remove the file.")
    repeats = sum(map(len, entries.values())) - len(ids)
    notes.count("repeated_feature_ids", repeats, "Feature ids repeated within a node: {n}.")
    columns, distinct = pd.factorize(pd.Index(ids, dtype=str), sort=True)
    names, width = tuple(distinct), len(distinct)
    numbered = distinct.str.fullmatch(r"[0-9]{1,100}")
    is_numbered = bool(numbered.all())
    if not is_numbered and np.mean(numbered[columns]) > 0.9:
        stray = int(np.argmin(numbered[columns]))
        key = list(entries)[np.searchsorted(np.cumsum(sizes), stray, side="right")]
        raise InputError(
            f"{path}, node {key!r}: {ids[stray]!r} stands among numbered feature ids. Give it a "
            "number too, or remove it."
        )
    if is_numbered:
        width = max(map(int, distinct)) + 1
        check_size(path, features=width)
        columns = distinct.to_numpy().astype(np.int64)[columns]
    rows = np.repeat(np.arange(len(sizes)), sizes)
    x = sparse.csr_array((values, (rows, columns)), shape=(len(sizes), width), dtype=np.float32)
    return x, None if is_numbered else names


def _feature_id(path: Path, key: Any, item: Any) -> str:
    if isinstance(item, str):
        return item.strip()
    if type(item) in (int, float) and 0 <= item < math.inf and item % 1 == 0:
        return str(int(item))
    raise InputError(
        f"{path}, node {key!r}: {item!r} is no feature id. Use whole numbers from 0 up, or names."
    )
