"""What an owner brings to a test."""

from dataclasses import dataclass, field

from graphward.core.cache import Cache, new_cache
from graphward.core.errors import NotApplicableError
from graphward.defenses.ownership.base import OwnershipDefense
from graphward.defenses.ownership.key import Key
from graphward.graph.labelled import Graph
from graphward.tracks.ownership.protect import Protection


@dataclass(frozen=True, eq=False)
class Claim:
    """A key with its method and its graph. `seed` is the one that the model was trained from."""

    graph: Graph
    defense: OwnershipDefense
    key: Key
    seed: int | None = None
    cache: Cache = field(default_factory=new_cache, repr=False)

    @classmethod
    def of(cls, protection: Protection) -> "Claim":
        if protection.key is None:
            raise NotApplicableError(protection.record.reason)
        subject, seed = protection.undefended, protection.record.seed
        return cls(subject.graph, protection.defense, protection.key, seed, subject.cache)
