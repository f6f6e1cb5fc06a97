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


@dataclass(frozen=True, kw_only=True)
class Work:
    """Roughly what one run of a method takes, in units that a plan can price."""

    trainings: float = 0  # of the built-in GCN
    passes: float = 0  # of the target, over the whole graph
    pair_readings: float = 0  # of every pair of nodes
    seconds: float = 0  # whatever the graph


def work_of(method: Method, queries: int) -> Work:
    """What a method's `estimated_work(queries)` says. One that has none costs a training."""
    estimate = getattr(type(method), "estimated_work", None)
    return estimate(method, queries) if estimate else Work(trainings=1)


@dataclass(frozen=True)
class Entry:
    """A method named by an import string, so that listing methods loads no torch."""

    target: str  # "package.module:Class"
    summary: str
    aliases: tuple[str, ...] = ()


def entry_maker(package: str) -> Callable[..., Entry]:
    """Makes entries from a "module:Class" inside `package`, a summary and any aliases."""
    return lambda target, summary, *aliases: Entry(f"{package}.{target}", summary, aliases)
