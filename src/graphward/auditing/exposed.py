"""The true edges that attacks found. Only the graph's owner may see these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphward.auditing.steps import Outcome
from graphward.core.arrays import Array

HEADER = ("source", "target", "attacker", "attack", "rank")


@dataclass(frozen=True, eq=False)
class ExposedEdges:
    """Each edge once, under the attack that ranked it highest, from the surest guess down."""

    ends: Array  # (edges, 2), as the user's ids
    attacks: Array
    attackers: dict[str, str | None]  # who runs each attack
    ranks: Array

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], ids: Array) -> "ExposedEdges":
        lists = {o.step.method: o.found for o in outcomes if o.found is not None}
        found = np.concatenate([np.zeros((0, 3), np.int64), *lists.values()])
        attacks = np.repeat(np.array(list(lists), object), [len(each) for each in lists.values()])
        order = np.argsort(found[:, 2], kind="stable")
        first = np.unique(found[order, 0] * len(ids) + found[order, 1], return_index=True)[1]
        kept = order[np.sort(first)]
        attackers = {outcome.step.method: outcome.step.attacker for outcome in outcomes}
        return cls(ids[found[kept, :2]], attacks[kept], attackers, found[kept, 2])

    def __len__(self) -> int:
        return len(self.ranks)

    def rows(self) -> Iterator[tuple[str, str, str | None, str, int]]:
        columns = (self.ends.tolist(), self.attacks, self.ranks.tolist())
        for (source, target), attack, rank in zip(*columns, strict=True):
            yield source, target, self.attackers[attack], attack, rank
