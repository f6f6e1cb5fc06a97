"""Compute only what can matter: a query's receptive field, and the rows that an edit reaches."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from graphward.core.arrays import dense
from graphward.models.base import Edit
from graphward.models.engine.sparse import tensor
from graphward.models.user.feed import Feed
from graphward.models.user.isolation import LOCK
from graphward.models.user.runner import Interceptor, Runner
from graphward.models.user.wide_features import KeptProducts, is_wide

_SMALL_LAYER = 300_000  # rows and edges times width, below which a layer is as quick run whole
_WORTHWHILE_SHARE = 0.3  # of the nodes, above which a part is no quicker than the whole


def _edges_touching(edge_index: Tensor, inside: Tensor) -> Tensor:
    sources, targets = (inside.index_select(0, ends) for ends in edge_index)
    return (sources | targets).nonzero().flatten()


def grown(edge_index: Tensor, inside: Tensor, hops: int) -> Tensor:
    """A mask of nodes, widened by `hops` edges in either direction."""
    for _ in range(hops):
        ends = edge_index.index_select(1, _edges_touching(edge_index, inside))
        inside = inside.index_fill(0, ends.flatten(), True)
    return inside


class Subgraph(NamedTuple):
    """Some nodes with all of their edges. One extra node stands for every node outside.

    So each node inside keeps its degree, which a normalising layer would otherwise read from one
    hop further out.
    """

    nodes: Tensor
    position: Tensor  # of each node of the whole graph
    edges: Tensor  # where the kept edges are in the whole list
    edge_index: Tensor

    @classmethod
    def of(cls, edge_index: Tensor, inside: Tensor) -> "Subgraph":
        nodes = inside.nonzero().flatten()
        position = torch.full_like(inside, len(nodes), dtype=torch.int64)
        position[nodes] = torch.arange(len(nodes), device=nodes.device)
        edges = _edges_touching(edge_index, inside)
        return cls(nodes, position, edges, position[edge_index[:, edges]])

    def rows(self, values: Tensor) -> Tensor:
        return values.index_select(0, torch.cat([self.nodes, self.nodes[:1]]))

    def feed(self, whole: Feed) -> Feed:
        return whole.rearranged(
            torch.cat([self.nodes, self.nodes[:1]]), self.edge_index, self.edges
        )


def receptive_field(feed: Feed, nodes: Tensor, hops: int) -> Subgraph:
    asked = torch.zeros(len(feed.x), dtype=torch.bool, device=nodes.device)
    return Subgraph.of(
        feed.edge_index, grown(feed.edge_index, asked.index_fill(0, nodes, True), hops)
    )


def counted(layer: nn.Module, forward: Any, *arguments: Any, **keywords: Any) -> tuple[Any, int]:
    """A layer's output, and how many rounds of messages it passed."""
    if not isinstance(layer, MessagePassing):
        return forward(*arguments, **keywords), 0
    rounds: list[None] = []
    with layer.register_propagate_forward_pre_hook(lambda *_: rounds.append(None)):
        return forward(*arguments, **keywords), len(rounds)


class _Call(NamedTuple):
    layer: nn.Module
    h: Tensor
    others: list[Any]
    out: Tensor
    hops: int


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one is other or (one.layout == torch.strided and torch.equal(one, other))
    return one is other


class Edits:
    """Runs the model once, then for each edit recomputes only the layers' rows that it reaches.

    The model's own `forward` still runs each time, so whatever it does between layers holds.
    """

    def __init__(self, runner: Runner, feed: Feed, small: int = _SMALL_LAYER) -> None:
        self.runner, self.small = runner, small
        self.feed = feed._replace(x=feed.x.to(runner.dtype, copy=True))
        self.calls: list[_Call | None] = []
        self._products = KeptProducts(self.feed.x) if is_wide(self.feed.x) else None
        self._base = self._scores(self._record)

    def scores(self, edits: Iterable[Edit]) -> Iterator[Tensor]:
        return map(self._edited, edits)

    def _scores(self, intercept: Interceptor) -> Tensor:
        return self.runner.scores(self.feed, intercept=intercept, products=self._products).clone()

    def _edited(self, edit: Edit) -> Tensor:
        x = self.feed.x
        with LOCK, torch.no_grad():
            self._nodes, self._waiting = tensor(edit.nodes, np.int64), iter(self.calls)
            self._former = x[self._nodes]
            try:
                x[self._nodes] = tensor(dense(edit.rows)).to(x.dtype)
                if torch.equal(x[self._nodes], self._former):
                    return self._base.clone()
                if self._products:
                    self._products.edited((self._nodes, self._former))
                return self._scores(self._replay)
            finally:
                x[self._nodes] = self._former

    def _record(self, layer: nn.Module, forward: Any, *arguments: Any, **keywords: Any) -> Any:
        h, others = arguments[0] if arguments else None, [*arguments[1:], *keywords.values()]
        if not isinstance(h, Tensor) or h.dim() != 2 or len(h) != len(self.feed.x):
            self.calls.append(None)
            return forward(*arguments, **keywords)
        before = h if h is self.feed.x else h.clone()
        out, hops = counted(layer, forward, *arguments, **keywords)
        tensors = [item for item in others if isinstance(item, Tensor)]
        is_plain = isinstance(out, Tensor) and len(out) == len(h) and not (tensors and not hops)
        edges = 0
        if hops:
            index = others[0] if len(arguments) > 1 else None
            if isinstance(index, Tensor) and index.dtype == torch.int64 and len(index) == 2:
                edges = index.shape[1]
            is_plain &= edges > len(h) // 8 and edges != len(h)
            is_plain &= all(item.shape[:1] == (edges,) for item in tensors[1:])
        is_worthwhile = is_plain and (len(h) + edges) * h.shape[1] >= self.small
        self.calls.append(
            _Call(layer, before, others, out.clone(), hops) if is_worthwhile else None
        )
        return out

    def _replay(self, layer: nn.Module, forward: Any, *arguments: Any, **keywords: Any) -> Any:
        call, others = next(self._waiting, None), [*arguments[1:], *keywords.values()]
        if call is None or call.layer is not layer or not all(map(_is_same, call.others, others)):
            return forward(*arguments, **keywords)
        h = arguments[0]
        if call.h is self.feed.x:
            changed = h.new_zeros(len(h), dtype=torch.bool).index_fill(0, self._nodes, True)
        else:
            changed = (h - call.h).abs_().sum(dim=1) != 0
        if not changed.any():
            return call.out.clone()
        edge_index = others[0] if call.hops else self._nodes.new_zeros((2, 0))
        reached = grown(edge_index, changed, call.hops)
        needed = grown(edge_index, reached, call.hops)
        most = _WORTHWHILE_SHARE * len(h)
        if self._products and h is self.feed.x:  # the whole's product is kept, and a part's is not
            most = min(most, (len(h) + edge_index.shape[1]) * call.out[0].numel() / h.shape[1] / 2)
        if self.small and needed.sum() > most:
            return forward(*arguments, **keywords)
        part = Subgraph.of(edge_index, needed)

        def cut(item: Any) -> Any:
            if item is edge_index:
                return part.edge_index
            return item[part.edges] if isinstance(item, Tensor) else item

        rest = [cut(item) for item in arguments[1:]]
        named = {name: cut(item) for name, item in keywords.items()}
        former = part.rows(call.h)
        if call.h is self.feed.x:
            former[part.position[self._nodes]] = self._former
        # Adding a difference keeps rounding out of the rows that the edit does not truly move,
        # where an attack would read it as an edge.
        change = forward(part.rows(h), *rest, **named) - forward(former, *rest, **named)
        rows = reached.nonzero().flatten()
        return call.out.index_add(0, rows, change[part.position[rows]])
