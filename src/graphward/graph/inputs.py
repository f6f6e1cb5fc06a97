"""What a model is run on: features and edges, with no label."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from graphward.core.arrays import (
    Array,
    Features,
    as_features,
    digest,
    runs,
    stack_rows,
    with_values,
)
from graphward.graph.extras import Extras, Layout, digest_of, padded
from graphward.graph.kinds import Kinds, RelationKey

T = TypeVar("T")
_OF_EDGES_ALONE = ("edge_index", "adjacency", "degrees", "normalised", "mean_of_neighbours")


def undirected(pairs: Array, nodes: int) -> Array:
    """Distinct pairs as a sorted (2, E) array with the lower node first, without self-loops."""
    pairs = np.asarray(pairs, dtype=np.int64).reshape(2, -1)
    low, high = pairs.min(axis=0), pairs.max(axis=0)
    codes = np.sort((low * nodes + high)[low != high])
    codes = codes[np.diff(codes, prepend=-1) > 0]
    return np.stack(np.divmod(codes, max(nodes, 1)))


def _grouped(owners: Array, count: int) -> tuple[Array, Array]:
    """Positions in the order of their owners, and how many each owner has."""
    return np.argsort(owners, kind="stable"), np.bincount(owners, minlength=count)


@dataclass(frozen=True, eq=False)
class GivenEdges:
    """Edges as the user gave them: directions, repeats, self-loops and values included."""

    index: Array
    weight: Array | None = None
    attributes: Array | None = None
    extras: Mapping[str, Array] = field(default_factory=dict)  # other attributes, by name
    matrix: tuple[str, Layout] | None = None  # its name and layout, if they came as a matrix
    attribute_names: tuple[str, ...] | None = None  # of the columns of `attributes`, from a table

    def _mapped(self, index: Array, change: Callable[[Array], Array]) -> "GivenEdges":
        weight = None if self.weight is None else change(self.weight)
        attributes = None if self.attributes is None else change(self.attributes)
        extras = {name: change(values) for name, values in self.extras.items()}
        return replace(self, index=index, weight=weight, attributes=attributes, extras=extras)

    def select(self, keep: Array) -> "GivenEdges":
        return self._mapped(self.index[:, keep], lambda values: values[keep])

    def extended(self, index: Array) -> "GivenEdges":
        """With more edges, which carry the median of each value."""
        both = np.concatenate([self.index, index], axis=1)
        return self._mapped(both, lambda values: padded(values, index.shape[1]))


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a model is run on: features and edges. Both are read-only, as what they give is cached.

    Attributes:
        x: A dense or sparse row of features for each node.
        edges: Distinct pairs as a sorted (2, E) array, with the lower node first and no self-loop.
            Built-in models and attacks read these.
        given: The edges as the user gave them, which a user's model receives. Without them, it
            receives both directions of `edges`.
        extras: The graph's other attributes, for a user's model. None on a made-up graph.
        kinds: The types and relations, where there are several kinds of node. `x` then has a block
            of columns for each type, and `edges` is the union of the relations.
        batch: For a collection of whole graphs, the sorted number of each node's graph. Every
            graph has a node, and no edge joins two graphs.
    """

    x: Features
    edges: Array = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))
    given: GivenEdges | None = None
    extras: Extras | None = None
    kinds: Kinds | None = None
    batch: Array | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def nodes(self) -> int:
        return int(self.x.shape[0])

    @property
    def features(self) -> int:
        return int(self.x.shape[1])

    @property
    def is_collection(self) -> bool:
        return self.batch is not None

    @property
    def examples(self) -> int:
        """The count of graphs in a collection, and otherwise of nodes."""
        return self.nodes if self.batch is None else int(self.batch[-1:].sum()) + bool(self.nodes)

    @cached_property
    def sizes(self) -> Array:
        """The count of nodes in each graph. What is no collection is one graph."""
        return np.array([self.nodes]) if self.batch is None else np.bincount(self.batch)

    @cached_property
    def edge_index(self) -> Array:
        """Both directions of every edge: first `edges`, then `edges` reversed."""
        return np.concatenate([self.edges, self.edges[::-1]], axis=1)

    @cached_property
    def adjacency(self) -> Any:
        """The symmetric 0/1 adjacency matrix, as CSR."""
        low, high = self.edges.astype(np.int32)
        # In this order each row's columns come out sorted.
        rows, columns = np.concatenate([high, low]), np.concatenate([low, high])
        ones = np.ones(len(rows), dtype=np.float32)
        return sparse.csr_array((ones, (rows, columns)), shape=(self.nodes, self.nodes))

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.edges.ravel(), minlength=self.nodes)

    @cached_property
    def normalised(self) -> Any:
        """Â: the adjacency with self-loops, normalised symmetrically, as CSR."""
        looped = self.adjacency + sparse.eye_array(self.nodes, dtype=np.float32, format="csr")
        scale = ((self.degrees + 1) ** -0.5).astype(np.float32)
        looped.data = np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
        return looped

    @cached_property
    def mean_of_neighbours(self) -> Any:
        """The adjacency with rows that sum to one, or to zero for an isolated node, as CSR."""
        shares = 1 / np.maximum(self.degrees, 1).astype(np.float32)
        return with_values(self.adjacency, np.repeat(shares, self.degrees))

    @cached_property
    def fingerprint(self) -> str:
        given = self.given
        values = () if given is None else (given.index, given.weight, given.attributes)
        kinds = () if self.kinds is None else (self.kinds.fingerprint,)
        batch = () if self.batch is None else ("batch", self.sizes)
        return digest(self.x, self.edges, *values, *kinds, *batch)

    @cached_property
    def extra_digests(self) -> tuple[str, ...]:
        """Of the other attributes, which stored keys do not check and `fingerprint` leaves out."""
        extras = self.extras or Extras()
        of_edges = self.given.extras if self.given else {}
        return digest_of(extras.of_nodes, extras.of_graph, of_edges, extras.per_graph)

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something from these inputs once, and keep it for as long as they live."""
        if key not in self._derived:
            self._derived[key] = build()
        return self._derived[key]

    def within(self, nodes: Array, hops: int) -> Array:
        """The sorted nodes at most `hops` edges from any of `nodes`."""
        reached = np.zeros(self.nodes, dtype=bool)
        reached[nodes] = True
        for _ in range(hops):
            reached[self.adjacency[np.flatnonzero(reached)].indices] = True
        return np.flatnonzero(reached)

    def subgraph(self, nodes: Array) -> "Inputs":
        """The subgraph that distinct `nodes` induce, numbered in their order.

        It is a collection, of the graphs that keep a node, if `nodes` keep the graphs' order.
        """
        position = np.full(self.nodes, -1)
        position[nodes] = np.arange(len(nodes))
        edges = position[self.edges]
        given = self.given
        if given is not None:
            index = position[given.index]
            given = replace(given, index=index).select(index.min(axis=0) >= 0)
        kept = undirected(edges[:, (edges >= 0).all(0)], len(nodes))
        graphs = batch = None
        if self.batch is not None and (np.diff(self.batch[nodes]) >= 0).all():
            graphs, batch = np.unique(self.batch[nodes], return_inverse=True)
        extras = self.extras and self.extras.select(nodes, graphs)
        kinds = self.kinds and self.kinds.select(nodes)
        return Inputs(self.x[nodes], kept, given, extras, kinds, batch)

    def nodes_of(self, graphs: Array) -> Array:
        """The nodes of some graphs of a collection, one graph after another."""
        return runs((np.cumsum(self.sizes) - self.sizes)[graphs], self.sizes[graphs])

    def graphs(self, which: Array) -> "Inputs":
        """The collection of these graphs, in this order, which may repeat one."""
        if (batch := self.batch) is None:
            raise ValueError("only a collection has graphs to choose from")
        which = np.asarray(which, dtype=np.int64).reshape(-1)
        nodes, sizes = self.nodes_of(which), self.sizes[which]
        moved = np.cumsum(sizes) - np.cumsum(self.sizes)[which]

        def chosen(name: str, index: Array) -> tuple[Array, Array]:
            """The positions of the graphs' edges, and those edges renumbered."""
            order, counts = self.derived(name, lambda: _grouped(batch[index[0]], self.examples))
            keep = order[runs((np.cumsum(counts) - counts)[which], counts[which])]
            return keep, index[:, keep] + np.repeat(moved, counts[which])

        if (given := self.given) is not None:
            keep, index = chosen("given edges by graph", given.index)
            given = replace(given.select(keep), index=index)
        edges = chosen("edges by graph", self.edges)[1]
        extras = self.extras and self.extras.select(nodes, which)
        return Inputs(
            self.x[nodes], edges, given, extras, batch=np.repeat(np.arange(len(which)), sizes)
        )

    def with_features(self, x: Features) -> "Inputs":
        extras, kinds = (self.extras, self.kinds) if x.shape[0] == self.nodes else (None, None)
        if kinds is not None and x.shape[1] != self.features:
            kinds = kinds.sharing_columns(x.shape[1])
        batch = self.batch if x.shape[0] == self.nodes else None
        changed = Inputs(x, self.edges, self.given, extras, kinds, batch)
        if changed.nodes == self.nodes:
            vars(changed).update({k: v for k, v in vars(self).items() if k in _OF_EDGES_ALONE})
        return changed

    def with_edges(self, pairs: Array) -> "Inputs":
        """The same nodes with other edges, in any order and direction, but none across graphs."""
        edges = undirected(pairs, self.nodes)
        if self.batch is not None:
            edges = edges[:, self.batch[edges[0]] == self.batch[edges[1]]]
        if self.kinds is None:
            return Inputs(self.x, edges, extras=self.extras, batch=self.batch)
        edges = edges[:, self.kinds.allows(edges)]
        return Inputs(self.x, edges, extras=self.extras, kinds=self.kinds.with_edges(edges))

    def without_edges(self) -> "Inputs":
        kinds = self.kinds and self.kinds.without_edges()
        return Inputs(self.x, extras=self.extras, kinds=kinds, batch=self.batch)

    def without_extras(self) -> "Inputs":
        if not self.extra_digests:
            return self
        given = self.given and replace(self.given, extras={})
        bare = Inputs(self.x, self.edges, given, kinds=self.kinds, batch=self.batch)
        return self.derived("without extras", lambda: bare)


def typed_inputs(nodes: Mapping[str, Features | int], edges: Mapping[RelationKey, Array]) -> Inputs:
    """Inputs with several kinds of node.

    Args:
        nodes: For each type its features or, where it has none, its count of nodes.
        edges: For each (source type, name, destination type), (2, E) nodes numbered within types.

    Example:
        >>> rated = {("user", "rates", "item"): np.array([[0, 1], [2, 0]])}
        >>> typed_inputs({"user": 2, "item": 3}, rated).edges.tolist()
        [[0, 1], [4, 2]]
    """
    blocks = {
        name: sparse.csr_array((x, 0) if isinstance(x, Integral) else x, dtype=np.float32)
        for name, x in nodes.items()
    }
    counts, widths = ({name: x.shape[axis] for name, x in blocks.items()} for axis in (0, 1))
    kinds = Kinds.of(counts, widths, edges)
    x = as_features(sparse.block_diag(list(blocks.values()), format="csr"))
    return Inputs(x, undirected(kinds.all_edges, x.shape[0]), kinds=kinds)


def disjoint_union(parts: Sequence[Inputs]) -> Inputs:
    """The parts side by side, numbered one after another, with undirected edges only."""
    starts = np.cumsum([0, *(part.nodes for part in parts)])
    edges = [part.edges + start for part, start in zip(parts, starts, strict=False)]
    return Inputs(stack_rows([part.x for part in parts]), np.concatenate(edges, axis=1))
