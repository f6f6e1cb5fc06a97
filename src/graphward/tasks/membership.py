"""For each level: which examples a model was trained on, and what is known of any example."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, Features, distinct, is_among
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph, Split
from graphward.graph.links.holding import serving
from graphward.tasks.classes import one_hot
from graphward.tasks.levels import Graphs, Links, Nodes
from graphward.tasks.task import task_of


class Population(Protocol):
    """The examples of one graph. Only `members` and `others` tell which were trained on."""

    def members(self, *, as_given: bool) -> Array:
        """Those that Graphward trains on or, `as_given`, those that the user marked."""

    def others(self, members: Array, *, as_given: bool = False) -> Array:
        """Examples of the same kind that are held out, with their truth known."""

    def trained_on(self, examples: Array) -> Graph:
        """The graph as it would be, had these been the training examples."""

    def inputs(self) -> Inputs:
        """A graph in which members and the others look alike."""

    def wanted(self, examples: Array) -> Array:
        """The answer that is exactly right for each."""

    def features(self, examples: Array) -> Features:
        """A row for each, by which it resembles others."""

    def degrees(self, examples: Array) -> Array:
        """For each, one count of edges or several. The first stands for its degree."""

    def neighbours(self, examples: Array) -> sparse.csr_array:
        """Which of them are joined by an edge."""

    def alone(self, examples: Array) -> Inputs | None:
        """A graph of them without their surroundings, where they have any."""


@dataclass(frozen=True)
class _Labelled:
    graph: Graph

    def members(self, *, as_given: bool) -> Array:
        given, train = self.graph.given_training, self.graph.split.train
        return given[self.graph.is_labelled[given]] if as_given and given is not None else train

    def others(self, members: Array, *, as_given: bool = False) -> Array:
        """Validation examples are neither: they may have chosen when training stopped."""
        graph, split = self.graph, self.graph.split
        is_other = graph.is_labelled.copy()
        if not as_given or graph.given_training is None:
            is_other &= is_among(np.arange(len(is_other)), np.r_[split.test, split.pool])
        elif graph.given_validation is not None:
            is_other &= ~graph.given_validation
        is_other[members] = False
        return np.flatnonzero(is_other)

    def trained_on(self, examples: Array) -> Graph:
        split = self.graph.split
        parts = (split.validation, np.r_[split.train, split.test], split.pool)
        rest = (distinct(part[~is_among(part, examples)]) for part in parts)
        return replace(self.graph, split=Split(distinct(examples), *rest), given_training=None)

    def inputs(self) -> Inputs:
        return self.graph.inputs.without_extras()  # an attribute may be a mask, or a time

    def wanted(self, examples: Array) -> Array:
        return task_of(self.graph).output.as_answers(self.graph.y[examples]).astype(np.float64)


class _Nodes(_Labelled):
    def features(self, examples: Array) -> Features:
        return self.graph.inputs.x[examples]

    def degrees(self, examples: Array) -> Array:
        return self.graph.inputs.degrees[examples, None]

    def neighbours(self, examples: Array) -> sparse.csr_array:
        return self.graph.inputs.adjacency[examples][:, examples]

    def alone(self, examples: Array) -> Inputs | None:
        return self.inputs().without_edges().subgraph(examples)


class _Unconnected:
    def neighbours(self, examples: Array) -> sparse.csr_array:
        return sparse.csr_array((len(examples), len(examples)), dtype=np.float32)

    def alone(self, examples: Array) -> Inputs | None:
        return None


class _Graphs(_Unconnected, _Labelled):
    def _sums(self, examples: Array) -> sparse.csr_array:
        inputs = self.graph.inputs
        entries = np.ones(inputs.nodes, np.float32), (inputs.batch, np.arange(inputs.nodes))
        return sparse.csr_array(entries)[examples]

    def features(self, examples: Array) -> Features:
        inputs = self.graph.inputs
        return sparse.diags_array(1 / inputs.sizes[examples]) @ self._sums(examples) @ inputs.x

    def degrees(self, examples: Array) -> Array:
        edges = self._sums(examples) @ self.graph.inputs.degrees // 2
        return np.column_stack([edges, self.graph.inputs.sizes[examples]]).astype(np.int64)


class _Links(_Unconnected):
    """A member is a served link, and the others are the true links that are held out.

    Where ratings are predicted, only links that have one count.
    """

    def __init__(self, graph: Graph) -> None:
        assert graph.links is not None
        self.graph, self.pairs, self.held_out = graph, graph.links.pairs, graph.links.held_out

    @cached_property
    def _whole(self) -> Inputs:
        """In the served graph, only a member has added to the degrees of its own ends."""
        served, added = self.graph.inputs, np.stack(self.pairs.ends(self.held_out))
        return Inputs(served.x).with_edges(np.c_[served.edges, added])

    def members(self, *, as_given: bool) -> Array:
        served = self.graph.split.train
        return served[~np.isnan(self.wanted(served)[:, 0])]

    def others(self, members: Array, *, as_given: bool = False) -> Array:
        return self.held_out

    def trained_on(self, examples: Array) -> Graph:
        return serving(self.graph, distinct(examples))

    def inputs(self) -> Inputs:
        return self._whole

    def wanted(self, examples: Array) -> Array:
        if self.graph.predicts == "values":
            return Links().truth(self.graph, examples).astype(np.float64)
        return one_hot(np.ones(len(examples), np.int64), 2).astype(np.float64)

    def features(self, examples: Array) -> Features:
        """Which two nodes each joins."""
        rows, ends = np.tile(np.arange(len(examples)), 2), np.concatenate(self.pairs.ends(examples))
        shape = (len(examples), self.pairs.nodes)
        return sparse.csr_array((np.ones(len(ends), np.float32), (rows, ends)), shape)

    def degrees(self, examples: Array) -> Array:
        degrees = self._whole.degrees[np.column_stack(self.pairs.ends(examples))]
        return np.sort(degrees, axis=1) if self.pairs.is_one_kind else degrees


_BY_LEVEL: dict[type, Any] = {Nodes: _Nodes, Graphs: _Graphs, Links: _Links}


def population_of(graph: Graph) -> Population:
    return _BY_LEVEL[type(task_of(graph).level)](graph)


def label_groups(graph: Graph, wanted: Array) -> dict[str, Array]:
    """For each class, label or quarter of the values, which of the `wanted` answers are in it."""
    if graph.links is not None and graph.predicts == "classes":
        return {}
    if graph.predicts != "values":
        return {name: wanted[:, at] == 1 for at, name in enumerate(graph.class_names)}
    groups = {}
    for name, column in zip(graph.class_names, wanted.T, strict=True):
        if not np.isnan(column).all():
            # A bound would be someone's own value, so the groups are named by rank.
            quarter = np.searchsorted(np.nanquantile(column, [0.25, 0.5, 0.75]), column)
            for at, word in enumerate(("lowest", "second", "third", "highest")):
                groups[f"{name}, {word} quarter"] = (quarter == at) & ~np.isnan(column)
    return groups
