"""Declare an option once, for Python, the command line and TOML files.

A group of options is a `TypedDict`, which type-checks `**options`. Each of its keys is annotated
with a `Flag`, and None always means "not given".
"""

from dataclasses import dataclass
from typing import Any, get_type_hints


@dataclass(frozen=True)
class Flag:
    """How the command line shows an option. A metavar that starts with FILE marks a path."""

    help: str
    metavar: str | None = None


def declared(group: type) -> dict[str, tuple[Any, Flag]]:
    """The type and the flag of each option in a group, by name."""
    hints = get_type_hints(group, include_extras=True)
    return {name: (hint.__origin__, hint.__metadata__[0]) for name, hint in hints.items()}
