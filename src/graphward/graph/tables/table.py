"""A table in memory, which remembers where in its file each row stood."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphward.core.arrays import Array
from graphward.core.errors import InputError, unknown
from graphward.graph.notes import listing
from graphward.graph.tables import words


@dataclass(eq=False)
class RawTable:
    path: Path
    columns: list[Any]  # pandas Series: stripped text, or typed values where the format has types
    lines: Array  # each row's number in the file
    names: list[str] | None = None  # None when there is no header, or while that is undecided
    unit: str = "line"
    separator: str = ","
    decimal: str | None = None  # the mark that the user named
    marks: set[str] | None = None  # those that its cells prove, once someone has asked
    dropped: set[int] = field(default_factory=set)  # columns that keep their number, but no role

    @property
    def rows(self) -> int:
        return len(self.lines)

    @property
    def positions(self) -> list[int]:
        return [column for column in range(len(self.columns)) if column not in self.dropped]

    def name(self, column: int) -> str:
        """A column's heading or, where it has none, its number from 1."""
        return (self.names[column] if self.names else "") or str(column + 1)

    def headings(self, **columns: int | None) -> dict[str, str]:
        """The names of those among `columns` that `find` would tell by name."""
        names = [self.name(column) for column in self.positions]
        found = {key: self.name(column) for key, column in columns.items() if column is not None}
        return {
            k: name for k, name in found.items() if names.count(name) == 1 and name == name.strip()
        }

    def listing(self, columns: Iterable[int]) -> str:
        return listing(map(self.name, columns))

    def place(self, column: int | None = None, row: Any = None) -> str:
        line = "" if row is None else f", {self.unit} {self.lines[row]}"
        heading = "" if column is None else f", column {self.name(column)!r}"
        return f"{self.path}{line}{heading}"

    def cell(self, column: int, row: Any) -> str:
        return f"{self.place(column, row)}: {listing([self.columns[column].iloc[row]])}"

    def row(self, row: int) -> list[str]:
        return [str(column.iloc[row]) for column in self.columns]

    def sliced(self, rows: slice | Array) -> "RawTable":
        kept = np.arange(self.rows)[rows]
        if len(kept) and (np.diff(kept) == 1).all():
            rows = slice(kept[0], kept[-1] + 1)  # copies nothing
        columns = [column.iloc[rows].reset_index(drop=True) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def named(self, choices: Iterable[str]) -> list[int]:
        """The columns whose heading spells one of `choices`."""
        wanted = set(choices)
        return [c for c in self.positions if self.names and words.plain(self.names[c]) in wanted]

    def is_row_index(self, column: int) -> bool:
        """Whether this is the nameless index that pandas and R write."""
        name = self.names[column] if self.names else "?"
        return not name or words.plain(name) in ("unnamed0", "indexlevel0")

    def find(self, name: str, flag: str) -> int:
        """The column that the user means by `name`."""
        names = {column: self.name(column) for column in self.positions}
        for spell in (str, str.casefold, words.plain):
            found = [i for i, other in names.items() if spell(other) == spell(name.strip())]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(
                    f"{self.path} has {len(found)} columns named {name!r}, so {flag} is "
                    "ambiguous. Rename all but one."
                )
        error = unknown("column", name, list(names.values())[:200])
        numbers = "" if self.names else " The file has no header, so columns are numbered from 1."
        raise InputError(f"{flag} for {self.path}: {error}{numbers}")
