"""Features in JSON: for each node, a list of feature ids or of values, or a map."""

import json
import math
import re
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
from graphward.graph.tables.cells import PLAIN
from graphward.graph.tables.text import decoded

Names = tuple[str, ...] | None
_EXAMPLE = 'Write it as {"node id": [feature id, ...], ...}.'


def load_json(path: Path, encoding: str | None, notes: Notes) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        pairs = [(unicodedata.normalize("NFC", key.strip()), value) for key, value in pairs]
        if len(content := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path} has the key {key!r} twice. Keep one.")
        return content

    with reading(path, "JSON", RecursionError, ValueError):
        try:
            content = json.loads(decoded(path, encoding, notes), object_pairs_hook=without_repeats)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, character {error.colno} is not valid JSON: "
                f"{error.msg}. Correct it there."
            ) from None
    if not isinstance(content, dict | list) or not content:
        raise InputError(f"{path} holds no features. {_EXAMPLE}")
    return content


def as_matrix(path: Path, content: Any, notes: Notes) -> tuple[Any, Names]:
    """A row for each entry, and the columns' names."""
    entries = content if isinstance(content, dict) else dict(enumerate(content))
    for key, entry in entries.items():
        if entry is None:
            entries[key] = []
        elif not isinstance(entry, list | dict):
            raise InputError(f"{path}, node {key!r}: {entry!r} is not a list. {_EXAMPLE}")
    same_length = len(set(map(len, entries.values()))) == 1
    numeric = entries
    if same_length and all(isinstance(entry, list) for entry in entries.values()):
        numeric = {key: list(map(_unquoted, entry)) for key, entry in entries.items()}
    if _are_vectors(list(numeric.values())):
        notes.say(f"{path.name}: each list was read as a node's feature values.")
        return _vectors(path, numeric), None
    sentence = f"{path.name}: each entry was read as the ids of the features that a node has."
    if numeric is entries:
        notes.say(sentence)
    else:
        notes.warn(f"{sentence} If the lists hold values, write them as 1.0, or as a table.")
    return _feature_sets(path, entries, notes)


def _unquoted(value: Any) -> Any:
    """The number that a text such as "0.7" spells. Any other value stays as it is."""
    if not isinstance(value, str) or not re.fullmatch(f"{PLAIN}|", text := value.strip()):
        return value
    return int(text) if text.isdigit() and len(text) < 20 else float(text or "nan")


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


def _feature_sets(path: Path, entries: dict[Any, Any], notes: Notes) -> tuple[Any, Names]:
    """Lists of feature ids, which mean a value of 1, or maps from feature id to value."""
    ids: list[str] = []
    values: list[float] = []
    sizes = []
    for key, entry in entries.items():
        if isinstance(entry, dict):
            entry = {name: _unquoted(value) for name, value in entry.items()}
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
    rows, named = np.repeat(np.arange(len(sizes)), sizes), pd.Index(ids, dtype=str)
    if 0.9 < np.mean(numbered := named.str.fullmatch(r"[0-9]{1,100}")) < 1:
        stray = int(np.argmin(numbered))
        raise InputError(
            f"{path}, node {list(entries)[rows[stray]]!r}: {ids[stray]!r} stands among numbered "
            "feature ids. Give it a number too, or remove it."
        )
    return entries_matrix(path, rows, named, values, len(sizes))


def entries_matrix(path: Path, rows: Any, ids: Any, values: Any, nodes: int) -> tuple[Any, Names]:
    """A sparse matrix. Numbered feature ids are its columns; others name them, in sorted order."""
    columns, distinct = pd.factorize(ids, sort=True)
    names, width = tuple(distinct), len(distinct)
    if is_numbered := distinct.str.fullmatch(r"[0-9]{1,100}").all():
        width = max(map(int, distinct)) + 1
        check_size(path, features=width)
        columns = distinct.to_numpy().astype(np.int64)[columns]
    x = sparse.csr_array((values, (rows, columns)), shape=(nodes, width), dtype=np.float32)
    return x, None if is_numbered else names


def _feature_id(path: Path, key: Any, item: Any) -> str:
    if isinstance(item, str):
        return item.strip()
    if type(item) in (int, float) and 0 <= item < math.inf and item % 1 == 0:
        return str(int(item))
    raise InputError(
        f"{path}, node {key!r}: {item!r} is no feature id. Use whole numbers from 0 up, or names."
    )
