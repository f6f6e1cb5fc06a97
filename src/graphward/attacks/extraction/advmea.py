"""Adversarial model extraction, from DeFazio and Ramesh (2019)."""

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import sparse

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.steps import TrainedAttack, TrainingSet, pool_with_features
from graphward.core.arrays import Array, Features
from graphward.graph.inputs import Inputs, disjoint_union


def draw_from_priors(examples: Features, count: int, rng: Generator) -> Features:
    """Rows like `examples`: as many non-zeros, in columns as frequent, with values as large."""
    by_row, by_column = sparse.csr_array(examples), sparse.csc_array(examples)
    frequency = np.diff(by_column.indptr)
    used = np.flatnonzero(frequency)
    filled = rng.choice(np.diff(by_row.indptr), count)
    # Sorting by exponential clocks draws distinct columns in proportion to their frequency.
    order = np.argsort(rng.exponential(size=(count, len(used))) / frequency[used], axis=1)
    rows, ranks = np.nonzero(np.arange(len(used)) < filled[:, None])
    columns = used[order[rows, ranks]]
    values = by_column.data[by_column.indptr[columns] + rng.integers(frequency[columns])]
    return sparse.csr_array((values, (rows, columns)), shape=(count, examples.shape[1]))


def two_hop_subgraph(graph: Inputs, pool: Array, size: int) -> Inputs:
    """The two-hop neighbourhood within the pool that comes closest to `size`, cut to it."""
    inside = graph.subgraph(pool)
    near = inside.adjacency[: 4 * size]
    reach = np.diff((near @ inside.adjacency + near).indptr)
    centre = np.array([np.abs(reach - size).argmin()])
    outward = np.concatenate([inside.within(centre, hops) for hops in range(3)])
    first_seen = np.sort(np.unique(outward, return_index=True)[1])
    return inside.subgraph(outward[first_seen][:size])


class AdvMea(TrainedAttack):
    """Submits one real subgraph, and cliques whose features follow each class's priors.

    After DeFazio and Ramesh (2019).

    Attributes:
        size: Nodes in the subgraph, and in the largest clique.
        prior_share: The share of the budget that goes to estimating the priors.
        rounds: The fewest cliques for each class. There are more if the budget allows.
    """

    size: int = Field(default=50, ge=1)
    prior_share: float = Field(default=0.4, gt=0, lt=1)
    rounds: int = Field(default=3, ge=1)

    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet:
        endpoint.require("submit")
        pool, budget = pool_with_features(view), endpoint.remaining
        parts = [two_hop_subgraph(view.graph, pool, min(self.size, max(1, budget // 5)))]

        # No true label is granted, so the endpoint's answers sort the examples into classes.
        sample = pool[: min(int(self.prior_share * budget), budget - parts[0].nodes)]
        if len(sample):
            examples = view.graph.x[sample]
            if "lookup" in endpoint.offers:
                labels = endpoint.labels(endpoint.lookup(sample))
            else:
                labels = endpoint.labels(endpoint.submit(Inputs(examples)))
            seen = np.unique(labels)
            each = (endpoint.remaining - parts[0].nodes) // len(seen)
            size = int(np.clip(each // self.rounds, 1, self.size))
            for label in seen if each else ():
                x = draw_from_priors(examples[labels == label], each, rng)
                parts.append(_in_cliques(x, size))
        graph = disjoint_union(parts)
        answers = self.kept(endpoint.submit(graph), endpoint)
        return TrainingSet(graph, np.arange(graph.nodes), answers)


def _in_cliques(x: Features, size: int) -> Inputs:
    """Rows joined into complete graphs of `size` nodes, and a smaller one of those left over."""
    starts = np.arange(0, x.shape[0], size)
    pairs = (np.stack(np.triu_indices(size, 1))[:, None] + starts[:, None]).reshape(2, -1)
    return Inputs(x).with_edges(pairs[:, pairs[1] < x.shape[0]])
