"""The true edges that attacks found. Only the graph's owner may see these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphward.auditing.runs import Outcome, Run, attacker_of
from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs
from graphward.tracks.inversion.run import Leak

HEADER = ("source", "target", "attacker", "attack", "rank")
_MOST_GUESSES = 200_000
_WORTH_A_SEARCH = 0.01  # the precision from which top pairs are sought on a large graph


def with_true_edges(run: Run, leak: Leak, inputs: Inputs) -> Outcome:
    """An attack's outcome, with the true edges among its top guesses."""
    record, found, note = leak.record, None, None
    guesses, is_large = record.details["guesses"], record.details["pairs"] > leak.limits.exact_pairs
    if is_large and record.metrics["precision_at_edges"] < _WORTH_A_SEARCH:
        note = "Under 1% of its top guesses are right, so exposed_edges.csv leaves them out."
    else:
        top = leak.top_pairs(min(guesses, _MOST_GUESSES))
        scale = np.array([inputs.nodes, 1])
        ranks = np.flatnonzero(np.isin(scale @ top.pairs, scale @ inputs.edges))
        found = np.column_stack([*top.pairs[:, ranks], ranks + 1])
        if guesses > _MOST_GUESSES or not top.is_exact:
            search = "" if top.is_exact else ", found by an approximate search"
            note = f"exposed_edges.csv draws on its top {top.pairs.shape[1]:,} guesses{search}."
    noted = record.model_copy(update={"notes": [*record.notes, note]}) if note else record
    return Outcome(run, noted, found)


@dataclass(frozen=True, eq=False)
class ExposedEdges:
    """Each edge once, under the attack that ranked it highest, from the surest guess down."""

    ends: Array  # (edges, 2), as the user's ids
    attacks: Array
    ranks: Array

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], ids: Array) -> "ExposedEdges":
        lists = {o.run.method: o.found for o in outcomes if o.found is not None}
        found = np.concatenate([np.zeros((0, 3), np.int64), *lists.values()])
        attacks = np.repeat(np.array(list(lists), object), [len(each) for each in lists.values()])
        order = np.argsort(found[:, 2], kind="stable")
        first = np.unique(found[order, 0] * len(ids) + found[order, 1], return_index=True)[1]
        kept = order[np.sort(first)]
        return cls(ids[found[kept, :2]], attacks[kept], found[kept, 2])

    def __len__(self) -> int:
        return len(self.ranks)

    def rows(self) -> Iterator[tuple[str, str, str | None, str, int]]:
        columns = (self.ends.tolist(), self.attacks, self.ranks.tolist())
        for (source, target), attack, rank in zip(*columns, strict=True):
            yield source, target, attacker_of(attack), attack, rank
