"""The base of every attack and defense, and its line in a registry."""

from collections.abc import Callable
from dataclasses import dataclass

from graphward.core.settings import Settings


class Method(Settings):
    """An attack or a defense. Its fields are its settings.

    It runs on node classification, unless it defines `supports_task(self, task) -> bool`, which is
    then asked before every run. This class leaves that name undefined, since pydantic would take
    it for the default of a setting of the same name.
    """


@dataclass(frozen=True)
class Entry:
    """A method named by an import string, so that listing methods loads no torch."""

    target: str  # "package.module:Class"
    summary: str
    aliases: tuple[str, ...] = ()


def entry_maker(package: str) -> Callable[..., Entry]:
    """Makes entries from a "module:Class" inside `package`, a summary and any aliases."""
    return lambda target, summary, *aliases: Entry(f"{package}.{target}", summary, aliases)
