"""GCN, GraphSAGE, GAT, GIN and linear layers, for many models side by side.

Activations are (nodes, models, width). A weight matrix is (inputs, models, outputs) and a vector
is (models, width). Parameters carry the names that PyG's layers give them.
"""

from collections.abc import Callable, Mapping
from math import sqrt
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from graphward.models.engine.plan import Block, Rows
from graphward.models.engine.sparse import SparseMatrix

Weights: TypeAlias = Mapping[str, Tensor]
Activations: TypeAlias = Rows | Tensor


class Parameter(NamedTuple):
    shape: tuple[int, ...]  # in PyG
    bound: float  # it starts uniform within ± this, as in PyG


def _linear(h: Activations, weight: Tensor) -> Tensor:
    if isinstance(h, Rows):
        return h.times(weight)
    if weight.shape[1] == 1:
        return (h.squeeze(1) @ weight.squeeze(1)).unsqueeze(1)
    return torch.bmm(h.transpose(0, 1), weight.transpose(0, 1)).transpose(0, 1)


def _own_rows(h: Activations, block: Block) -> Activations:
    return h.first(block.outputs) if isinstance(h, Rows) else h[: block.outputs]


def _matrix(block: Block) -> SparseMatrix:
    assert block.matrix is not None
    return block.matrix


def _aggregate(h: Tensor, block: Block) -> Tensor:
    return _matrix(block).times(h.flatten(1), block.values).view(block.outputs, *h.shape[1:])


def _propagate(h: Activations, block: Block, weight: Tensor) -> Tensor:
    """Aggregate and transform, in the cheaper order."""
    if isinstance(h, Rows):
        aggregated = h.aggregated(_matrix(block)) if block.values is None else None
        return (
            _aggregate(h.times(weight), block) if aggregated is None else aggregated.times(weight)
        )
    if weight.shape[0] <= 2 * max(weight.shape[2], 16):
        return _linear(_aggregate(h, block), weight)
    return _aggregate(_linear(h, weight), block)


def _gcn(h: Activations, block: Block, weights: Weights) -> Tensor:
    return _propagate(h, block, weights["lin.weight"]) + weights["bias"]


def _sage(h: Activations, block: Block, weights: Weights) -> Tensor:
    own = _linear(_own_rows(h, block), weights["lin_r.weight"])
    return _propagate(h, block, weights["lin_l.weight"]) + weights["lin_l.bias"] + own


def _gin(h: Activations, block: Block, weights: Weights) -> Tensor:
    inner = (_propagate(h, block, weights["nn.0.weight"]) + weights["nn.0.bias"]).relu()
    return _linear(inner, weights["nn.2.weight"]) + weights["nn.2.bias"]


def _mlp(h: Activations, block: Block, weights: Weights) -> Tensor:
    return _linear(h, weights["weight"]) + weights["bias"]


def _attend(messages: Tensor, source: Tensor, destination: Tensor, block: Block) -> Tensor:
    matrix = _matrix(block)
    scores = source.index_select(0, matrix.columns) + destination.index_select(0, matrix.rows)
    scores = torch.nn.functional.leaky_relu(scores, 0.2)
    # Softmax subtracts each row's largest score. An edge of weight zero must not set it.
    present = scores.detach()
    if block.values is not None:
        present = present.masked_fill(block.values == 0, -torch.inf)
    largest = torch.segment_reduce(present, "max", offsets=matrix.offsets, unsafe=True)
    scores = scores - largest.index_select(0, matrix.rows)
    attention = scores.exp() if block.values is None else scores.clamp(max=20).exp() * block.values
    total = attention.new_zeros(block.outputs).index_add(0, matrix.rows, attention)
    return matrix.times(messages, attention) / total.unsqueeze(1)


def _gat(h: Activations, block: Block, weights: Weights) -> Tensor:
    messages = _linear(h, weights["lin.weight"]).transpose(0, 1).contiguous()
    per_model = zip(messages, weights["att_src"], weights["att_dst"], strict=True)
    heads = [_attend(own, own @ source, own @ target, block) for own, source, target in per_model]
    return torch.stack(heads, dim=1) + weights["bias"]


LAYERS: dict[str, Callable[[Activations, Block, Weights], Tensor]] = {
    "gcn": _gcn,
    "sage": _sage,
    "gat": _gat,
    "gin": _gin,
    "mlp": _mlp,
}


def layer_parameters(arch: str, inputs: int, outputs: int, hidden: int) -> dict[str, Parameter]:
    def linear(prefix: str, fan_in: int, fan_out: int) -> dict[str, Parameter]:
        bound = 1 / sqrt(fan_in)
        weight, bias = Parameter((fan_out, fan_in), bound), Parameter((fan_out,), bound)
        return {f"{prefix}weight": weight, f"{prefix}bias": bias}

    glorot = Parameter((outputs, inputs), sqrt(6 / (inputs + outputs)))
    convolution = {"lin.weight": glorot, "bias": Parameter((outputs,), 0)}
    attention = Parameter((1, 1, outputs), sqrt(6 / (1 + outputs)))
    root = Parameter((outputs, inputs), 1 / sqrt(inputs))
    return {
        "gcn": convolution,
        "gat": {**convolution, "att_src": attention, "att_dst": attention},
        "sage": {**linear("lin_l.", inputs, outputs), "lin_r.weight": root},
        "gin": {**linear("nn.0.", inputs, hidden), **linear("nn.2.", hidden, outputs)},
        "mlp": linear("", inputs, outputs),
    }[arch]
