"""Declare an option once, for Python, the command line and TOML files.

A group of options is a `TypedDict`, which type-checks `**options`. Each of its keys is annotated
with a `Flag`, and None always means "not given".
"""

from dataclasses import dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

CONFIG_FILE = "graphward.toml"


@dataclass(frozen=True)
class Flag:
    """How the command line shows an option. A metavar that starts with FILE marks a path."""

    help: str
    metavar: str | None = None


def declared(group: type) -> dict[str, tuple[Any, Flag]]:
    """The type and the flag of each option in a group, by name."""
    hints = get_type_hints(group, include_extras=True)
    return {name: (hint.__origin__, hint.__metadata__[0]) for name, hint in hints.items()}


def accepted_types(annotation: Any) -> set[Any]:
    """The members of a union without their parameters: `Sequence` for `Sequence[str]`."""
    is_union = get_origin(annotation) in (Union, UnionType)
    return {
        get_origin(kind) or kind for kind in (get_args(annotation) if is_union else [annotation])
    }
