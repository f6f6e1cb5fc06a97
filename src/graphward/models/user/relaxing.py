"""Make any model differentiable in its edges, by weighting every sum that runs over them.

Masking messages alone is wrong wherever a layer normalises: degrees (GCN), counts (mean
aggregation) and softmax denominators (attention) would still include the absent edges. But each of
those is itself a scattered sum over the edge list. Weighting all such sums gives the subgraph
exactly, in PyG's layers and in hand-written ones alike.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric.nn.aggr import MaxAggregation, MinAggregation

from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import tensor

_SUMS = ("scatter_add", "scatter_add_", "index_add", "index_add_")
_REDUCTIONS = ("scatter_reduce", "scatter_reduce_")
_SCATTER_ARGUMENTS = ("input", "dim", "index", "src", "source")


def listed_weights(inputs: Inputs, weight: Tensor) -> Tensor:
    """The weight of each edge in the list that the model receives. Self-loops keep one."""
    if inputs.given is None:
        return torch.cat([weight, weight])
    low, high = np.sort(inputs.given.index.astype(np.int64), axis=0)
    codes = inputs.edges[0] * inputs.nodes + inputs.edges[1]
    position = np.where(low == high, len(codes), np.searchsorted(codes, low * inputs.nodes + high))
    return torch.cat([weight, weight.new_ones(1)])[tensor(position)]


def _is_cell_list(matrix: Tensor, key: Any) -> bool:
    """Whether an assignment has the form `adjacency[rows, columns] = values`."""
    is_pair = matrix.dim() == 2 and isinstance(key, tuple) and len(key) == 2
    are_lists = is_pair and all(isinstance(ends, Tensor) and ends.dim() == 1 for ends in key)
    return are_lists and matrix.is_floating_point()


class WeightedEdges(TorchFunctionMode):
    """While active, a sum whose index is one end of `edge_index` counts each edge by its weight."""

    def __init__(self, edge_index: Tensor, weight: Tensor, nodes: int) -> None:
        super().__init__()
        self.edge_index, self.weight, self.nodes = edge_index, weight, nodes
        self._takes_extremes = False

    @cached_property
    def _rearranged(self) -> list[tuple[Tensor, Tensor]]:
        """The list without its self-loops, and both lists sorted by either end."""
        ends, weight = self.edge_index, self.weight
        proper = ends[0] != ends[1]
        lists = [(ends[:, proper], weight[proper]), (ends, weight)]
        for index, values in lists[:2]:
            for first in (0, 1):
                order = (index[first] * self.nodes + index[1 - first]).argsort()
                lists.append((index[:, order], values[order]))
        return lists

    def _lists(self) -> Iterator[tuple[Tensor, Tensor]]:
        yield self.edge_index, self.weight
        yield from self._rearranged

    def _weights_for(self, index: Tensor) -> Tensor | None:
        """Layers append self-loops, so a list matches if it starts `index`."""
        if not len(self.weight):
            return None
        for ends, weight in self._lists():
            start = index[: len(weight)]
            if (
                torch.equal(start, ends[1])
                or torch.equal(start, ends[0])
                or torch.equal(start, ends[0] * self.nodes + ends[1])  # cells of a dense matrix
            ):
                return torch.cat([weight, weight.new_ones(len(index) - len(weight))])
        return None

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name in _SUMS + _REDUCTIONS:
            args += tuple(kwargs.pop(key) for key in _SCATTER_ARGUMENTS if key in kwargs)
            if len(args) >= 4 and args[3].is_floating_point():
                return self._scatter(func, name, args, kwargs)
        elif name == "bincount" and len(args) == 1 and "weights" not in kwargs:
            if (weight := self._weights_for(args[0])) is not None:
                return weight.new_zeros(len(func(*args, **kwargs))).index_add(0, args[0], weight)
        elif name == "sparse_coo_tensor":
            args += tuple(kwargs.pop(key) for key in ("indices", "values") if key in kwargs)
            if len(args) >= 2 and isinstance(args[0], Tensor):
                weight = self._weights_for(args[0][0])
                if weight is not None and args[1].shape == weight.shape:
                    args = (args[0], args[1] * weight, *args[2:])
        elif name == "__setitem__" and _is_cell_list(*args[:2]):
            weight = self._weights_for(args[1][0])
            if weight is not None:
                args = (*args[:2], weight.to(args[0].dtype) * args[2])
        return func(*args, **kwargs)

    def _scatter(self, func: Any, name: str, args: tuple[Any, ...], kwargs: Any) -> Tensor:
        out, dim, index, source, *rest = args
        how = "sum" if name in _SUMS else kwargs.get("reduce") or rest[0]
        # The maximum that a softmax subtracts is left alone: it cancels.
        if not index.numel() or not (how == "sum" or self._takes_extremes):
            return func(*args, **kwargs)
        dim %= source.dim()
        line = index if index.dim() == 1 else index.movedim(dim, -1)[(0,) * (index.dim() - 1)]
        if (weight := self._weights_for(line)) is None:
            return func(*args, **kwargs)
        shape = [-1 if axis == dim else 1 for axis in range(source.dim())]
        weight = weight.to(source.dtype)
        if how == "sum":
            return func(out, dim, index, source * weight.view(shape), *rest, **kwargs)
        # An absent edge sends the value that never wins, and a node with no edge left gets zero.
        losing = (source.amin if how == "amax" else source.amax)(dim, keepdim=True).detach()
        faded = torch.lerp(losing, source, weight.view(shape))
        present = weight.new_zeros(out.shape[dim]).index_add(0, line, weight).clamp(max=1)
        return func(out, dim, index, faded, *rest, **kwargs) * present.view(shape)

    @contextmanager
    def applied_to(self, module: nn.Module) -> Iterator[None]:
        def switch(state: bool) -> Callable[..., None]:
            return lambda *_: setattr(self, "_takes_extremes", state)

        handles = []
        for part in module.modules():
            if isinstance(part, MaxAggregation | MinAggregation):
                handles.append(part.register_forward_pre_hook(switch(True)))
                handles.append(part.register_forward_hook(switch(False)))
        try:
            with self:
                yield
        finally:
            for handle in handles:
                handle.remove()
