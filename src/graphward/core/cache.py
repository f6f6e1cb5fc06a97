"""Work on one target that several runs reuse, such as a control."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, NewType, TypeVar, cast

T = TypeVar("T")
CacheKey = tuple[Hashable, ...]
Cache = NewType("Cache", dict[CacheKey, object])


def new_cache() -> Cache:
    return Cache({})


class LocalKey(tuple[Hashable, ...]):
    """The key of an entry that stays in the process that built it."""


@dataclass(frozen=True)
class Cached(Generic[T]):
    """One kind of entry, and the type of its values.

    Entries of a portable kind are passed between workers, so their keys hold plain values only.
    """

    name: str
    is_portable: bool = False

    def get(self, cache: Cache, key: CacheKey, build: Callable[[], T]) -> T:
        """The entry under `key`, which is built on first need."""
        whole = (self.name, *key) if self.is_portable else LocalKey((self.name, *key))
        if whole not in cache:
            cache[whole] = build()
        return cast(T, cache[whole])
