"""The model of noisy aggregation: an encoder, and cached counts of neighbours' votes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from graphward.access.view import Released
from graphward.core.arrays import Array, replace_rows
from graphward.defenses.privacy.base import Release
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, Model, Stored
from graphward.models.engine.network import Network


def vote_counts(edges: Array, votes: Array, classes: int) -> Array:
    """For each node, how many neighbours vote for each class; and last, how many abstain.

    Every node has one vote, so one undirected edge adds exactly 1 to each of two entries.
    """
    width = classes + 1
    cells = np.concatenate([edges[0] * width + votes[edges[1]], edges[1] * width + votes[edges[0]]])
    return np.bincount(cells, minlength=len(votes) * width).reshape(-1, width)


def squashed(counts: Array) -> Array:
    """Counts as features: no true count is negative, and a hub's must not drown all else."""
    return np.log1p(np.maximum(counts, 0), dtype=np.float32)


class Hop(NamedTuple):
    """New logits are keep × the old ones + squashed(counts) @ mix + bias."""

    votes: Array  # each node's class, or the number of classes where it abstains
    counts: Array  # noised
    keep: Array
    mix: Array
    bias: Array

    def applied(self, logits: Array, counts: Array) -> Array:
        return (self.keep * logits + squashed(counts) @ self.mix + self.bias).astype(np.float32)


class NoisedSums(Release):
    kind = "noised-sums"

    def __init__(self, encoder: Network, hops: Sequence[Hop]) -> None:
        self.encoder, self.hops = encoder, tuple(hops)
        self.classes, self.nodes = encoder.classes, len(hops[0].votes)

    def _corrected(self, logits: Array, nodes: Array | None) -> Array:
        for hop in self.hops:
            logits = hop.applied(logits, hop.counts if nodes is None else hop.counts[nodes])
        return logits

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        self.check_nodes(inputs)
        return self._corrected(self.encoder.logits(inputs.without_edges(), nodes), nodes)

    def edited_logits(self, inputs: Inputs, edits: Iterable[Edit]) -> Iterator[Array]:
        unedited = self.logits(inputs)
        for nodes, rows in edits:
            if len(nodes):
                own = self._corrected(self.encoder.logits(Inputs(rows)), nodes)
                yield replace_rows(unedited, nodes, own)
            else:
                yield unedited.copy()

    def for_own_graphs(self) -> Model:
        return _ExactSums(self)

    def white_box(self) -> Network:
        return self.encoder

    def released(self) -> Released:
        votes = tuple(hop.votes.copy() for hop in self.hops)
        return Released(votes=votes, counts=tuple(hop.counts.copy() for hop in self.hops))

    def evidence(self, others: Inputs, pairs: Array) -> Array:
        first, second = pairs
        found = np.zeros(len(first))
        for hop in self.hops:
            # Each of the other pairs in question is there with probability one half.
            unsure = vote_counts(pairs, hop.votes, self.classes) / 2
            surplus = hop.counts - vote_counts(others.edges, hop.votes, self.classes) - unsure
            found += surplus[first, hop.votes[second]] + surplus[second, hop.votes[first]]
        return found

    def stored(self) -> Stored:
        arrays = {
            f"{depth}.{name}": values
            for depth, hop in enumerate(self.hops)
            for name, values in hop._asdict().items()
        }
        return Stored({"hops": len(self.hops)}, arrays, {"encoder": self.encoder}, is_secret=True)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        encoder, count = stored.parts["encoder"], int(stored.config["hops"])
        hops = [
            Hop(*(stored.arrays[f"{at}.{name}"] for name in Hop._fields)) for at in range(count)
        ]
        fits = all(hop.counts.shape == (len(hop.votes), encoder.classes + 1) for hop in hops)
        if not (hops and fits and isinstance(encoder, Network)):
            raise ValueError("its counts do not fit its encoder")
        return cls(encoder, hops)


class _ExactSums(Model):
    """The same classifier on a caller's own graph, whose edges need no noise."""

    def __init__(self, private: NoisedSums) -> None:
        self.private, self.classes = private, private.classes

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        logits = self.private.encoder.logits(inputs.without_edges())
        for hop in self.private.hops:
            abstains = (hop.votes == self.classes).any()
            votes = np.full(inputs.nodes, self.classes) if abstains else logits.argmax(axis=1)
            logits = hop.applied(logits, vote_counts(inputs.edges, votes, self.classes))
        return logits if nodes is None else logits[nodes]
