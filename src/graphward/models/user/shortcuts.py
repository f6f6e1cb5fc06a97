"""The same function at less cost, for PyG layers that pass wide rows along every edge.

SAGEConv and GraphConv aggregate and then multiply. With a sum or a mean the order is free, and
multiplying first sends 16 numbers along an edge in place of, say, 1,433.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import GraphConv, SAGEConv
from torch_geometric.nn.aggr import MeanAggregation, SumAggregation

_WORTHWHILE_NARROWING = 4


def _sage(layer: Any, x: Any, edge_index: Any, size: Any = None) -> Tensor:
    if not isinstance(x, Tensor):
        return SAGEConv.forward(layer, x, edge_index, size)
    sent = nn.functional.linear(x, layer.lin_l.weight)
    out = layer.propagate(edge_index, x=(sent, sent), size=size)
    if layer.lin_l.bias is not None:
        out = out + layer.lin_l.bias
    if layer.root_weight:
        out = out + layer.lin_r(x)
    return nn.functional.normalize(out, dim=-1) if layer.normalize else out


def _graph(
    layer: Any, x: Any, edge_index: Any, edge_weight: Any = None, size: Any = None
) -> Tensor:
    if not isinstance(x, Tensor):
        return GraphConv.forward(layer, x, edge_index, edge_weight, size)
    sent = nn.functional.linear(x, layer.lin_rel.weight)
    out = layer.propagate(edge_index, x=(sent, sent), edge_weight=edge_weight, size=size)
    if layer.lin_rel.bias is not None:
        out = out + layer.lin_rel.bias
    return out + layer.lin_root(x)


def quicker_forward(layer: Any) -> Callable[..., Tensor] | None:
    """A stand-in for the layer's `forward`, if it is PyG's own, unaltered, and narrows a lot."""
    if type(layer) is SAGEConv and not layer.project:
        forward, linear = partial(_sage, layer), layer.lin_l
    elif type(layer) is GraphConv:
        forward, linear = partial(_graph, layer), layer.lin_rel
    else:
        return None
    attributes = [item for part in layer.modules() for item in vars(part).items()]
    is_altered = any(
        (name.endswith(("forward_hooks", "forward_pre_hooks")) and value) or callable(value)
        for name, value in attributes
    )
    is_linear = type(layer.aggr_module) in (MeanAggregation, SumAggregation)
    if is_altered or not is_linear or list(linear.children()):
        return None
    outputs, inputs = linear.weight.shape
    return forward if inputs >= _WORTHWHILE_NARROWING * outputs else None
