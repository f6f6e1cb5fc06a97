"""A table in memory, which remembers where in its file each row stood."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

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
    decimal_marks: set[str] = field(default_factory=set)  # those that some cell uses beyond doubt

    @property
    def rows(self) -> int:
        return len(self.lines)

    @property
    def positions(self) -> range:
        return range(len(self.columns))

    def name(self, column: int) -> str:
        """A column's heading or, where it has none, its number from 1."""
        return (self.names[column] if self.names else "") or str(column + 1)

    def listing(self, columns: Iterable[int]) -> str:
        return listing(map(self.name, columns))

    def place(self, column: int | None = None, row: Any = None) -> str:
        line = "" if row is None else f", {self.unit} {self.lines[row]}"
        heading = "" if column is None else f", column {self.name(column)!r}"
        return f"{self.path}{line}{heading}"

    def row(self, row: int) -> list[str]:
        return [str(column.iloc[row]) for column in self.columns]

    def sliced(self, rows: slice | Array) -> "RawTable":
        columns = [column.iloc[rows].reset_index(drop=True) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[rows])

    def named(self, choices: Iterable[str]) -> list[int]:
        """The columns whose heading spells one of `choices`."""
        wanted = set(choices)
        return [i for i, name in enumerate(self.names or ()) if words.plain(name) in wanted]

    def is_row_index(self, column: int) -> bool:
        """Whether this is the nameless index that pandas and R write."""
        name = self.names[column] if self.names else "?"
        return not name or words.plain(name) in ("unnamed0", "indexlevel0")

    def find(self, name: str, flag: str) -> int:
        """The column that the user means by `name`."""
        names = [self.name(column) for column in self.positions]
        for spell in (str, str.casefold, words.plain):
            found = [i for i, other in enumerate(names) if spell(other) == spell(name.strip())]
            if len(found) == 1:
                return found[0]
            if found:
                raise InputError(
                    f"{self.path} has {len(found)} columns named {name!r}, so {flag} is "
                    "ambiguous. Rename all but one."
                )
        error = unknown("column", name, names[:200])
        numbers = "" if self.names else " The file has no header, so columns are numbered from 1."
        raise InputError(f"{flag} for {self.path}: {error}{numbers}")
