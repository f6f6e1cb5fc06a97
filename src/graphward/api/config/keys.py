"""The keys of graphward.toml. They are the audit's keywords, so no list of them is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

import graphward
from graphward.core.errors import InputError, unknown
from graphward.core.options import accepted_types, declared
from graphward.graph.options import GraphOptions
from graphward.targets.options import SubjectOptions

_STRICT = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
_IN_WORDS = {
    str: "text in quotes",
    bool: "true or false, without quotes",
    int: "a whole number, without quotes",
    float: "a number, without quotes",
    Sequence: 'a list of texts, such as ["a", "b"]',
    Mapping: 'a table, such as { name = "value" }',
}


@dataclass(frozen=True)
class Key:
    name: str
    kind: Any
    is_path: bool
    help: str = ""

    @property
    def subject(self) -> str:
        """What the key describes: the graph, the model or the audit."""
        if self.name == "graph" or self.name in GraphOptions.__annotations__:
            return "graph"
        is_model = self.name == "model" or self.name in SubjectOptions.__annotations__
        return "model" if is_model else "audit"

    @property
    def is_table_file(self) -> bool:
        return self.name in GraphOptions.__annotations__ and Path in accepted_types(self.kind)

    def check(self, value: Any) -> None:
        try:
            TypeAdapter(self.kind, config=_STRICT).validate_python(value)
        except ValidationError:
            accepted = accepted_types(self.kind)
            forms = " or ".join(words for kind, words in _IN_WORDS.items() if kind in accepted)
            # A table may hold a secret that was meant for an environment variable.
            shown = "that table" if isinstance(value, Mapping) else repr(value)
            raise InputError(f"{self.name} must be {forms}, and not {shown}.") from None
        if self.is_path and isinstance(value, str):
            if not value.strip():
                raise InputError(f"{self.name} is empty. Give a path, or leave the key out.")
            if any(char < " " for char in value):
                raise InputError(
                    f"The path in {self.name} holds a control character, as a backslash makes "
                    "between double quotes. Write it with forward slashes."
                )


def _key(name: str, kind: Any, metavar: str | None = None, text: str = "") -> Key:
    # What may be any object in Python, as the graph and the model may, is a path in a file.
    is_path = kind is Any or Path in accepted_types(kind) or (metavar or "").startswith("FILE")
    return Key(name, str if kind is Any else kind, is_path, text)


@cache
def keys() -> dict[str, Key]:
    own = get_type_hints(graphward.audit)
    found = [_key(name, own[name]) for name in own if name not in ("config", "options", "return")]
    for name, (kind, flag) in declared(SubjectOptions).items():
        found.append(_key(name, kind, flag.metavar, flag.help))
    return {key.name: key for key in found}


def checked(table: Mapping[str, Any]) -> dict[str, Any]:
    """The values under their keywords, once every name and type is known to be right."""
    values = {}
    for spelling, value in table.items():
        name = spelling.replace("-", "_")
        takes_table = name in keys() and Mapping in accepted_types(keys()[name].kind)
        if isinstance(value, Mapping) and not takes_table and value.keys() & keys():
            raise InputError(f"There are no sections. Remove the line [{spelling}].")
        if name not in keys():
            raise unknown("key", spelling, keys())
        if name in values:
            raise InputError(f"{name} is given twice, in two spellings. Keep one.")
        keys()[name].check(value)
        values[name] = value
    return values
