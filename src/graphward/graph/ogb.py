"""The raw layout of the Open Graph Benchmark's node tasks, as the arrays of a `Data`."""

from pathlib import Path
from typing import Any

import numpy as np

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.notes import Notes, listing
from graphward.graph.options import ReadOptions

_FILES = {"edge": "edges", "node-feat": "x", "node-label": "y", "edge-feat": "edge_attr"}


def _file(folder: Path, stem: str) -> Path | None:
    return next(iter(sorted(folder.glob(f"{stem}.csv*"))), None)


def raw_folder(folder: Path) -> Path | None:
    """The folder of raw files, given it or the data set's folder above it."""
    for raw in (folder, folder / "raw"):
        if _file(raw, "edge") and (_file(raw, "num-node-list") or _file(raw, "node-label")):
            return raw
    return None


def _matrix(path: Path, notes: Notes) -> Array:
    from graphward.graph.tables.formats import read_table
    from graphward.graph.tables.numbers import read_numbers

    table = read_table(path, notes, ReadOptions(separator=",", decimal="."))
    columns = []
    for column in table.positions:
        numbers, other = read_numbers(table, column)
        if other.any():
            raise InputError(
                f"{table.place(column, np.argmax(other))} is not a number. OGB's raw files hold "
                "numbers alone, with no header."
            )
        columns.append(numbers)
    return np.column_stack(columns)


def read_ogb(raw: Path, notes: Notes) -> dict[str, Any]:
    if (sizes := _file(raw, "num-node-list")) and (graphs := len(_matrix(sizes, notes))) > 1:
        raise InputError(f"{raw} holds {graphs:,} graphs. Give a data set of one graph.")
    found = {name: _file(raw, stem) for stem, name in _FILES.items()}
    splits = sorted(path for path in raw.resolve().parent.glob("split/*") if path.is_dir())
    if len(splits) > 1:
        names = listing(path.name for path in splits)
        notes.warn(f"Of the splits {names}, the first was read. Remove the others to choose.")
    for part in ("train", "valid", "test") if splits else ():
        found[f"{part}_idx"] = _file(splits[0], part)
    arrays = {name: _matrix(path, notes) for name, path in found.items() if path}
    for name in [name for name in arrays if name.endswith("_idx")]:
        arrays[name] = arrays[name].ravel().astype(np.int64)
    return arrays
