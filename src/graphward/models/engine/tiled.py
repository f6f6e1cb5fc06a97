"""A first layer over many rows, a tile at a time.

Its product, bias, ReLU and dropout would each fill an array that no cache holds.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

_TILE_ROWS = 2**14


class Dropout(NamedTuple):
    """Each row's mask is one row of a table, whose entries are zero or one over `keep`."""

    table: Tensor
    rows: Tensor
    keep: float

    def masks(self, part: slice = slice(None)) -> Tensor:
        return self.table.index_select(0, self.rows[part])


def _tiles(rows: Tensor) -> Iterator[slice]:
    return (slice(start, start + _TILE_ROWS) for start in range(0, len(rows), _TILE_ROWS))


class _Activated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, dropout: Dropout) -> Tensor:
        out = rows.new_empty(len(rows), len(bias))
        for part in _tiles(rows):
            torch.addmm(bias, rows[part], weight, out=out[part])
            out[part].relu_().mul_(dropout.masks(part).flatten(1))
        ctx.save_for_backward(rows, out)
        ctx.keep = dropout.keep
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor, None]:
        rows, out = ctx.saved_tensors
        of_weight, of_bias = out.new_zeros(out.shape[1], rows.shape[1]), out.new_zeros(out.shape[1])
        for part in _tiles(rows):
            passed = torch.ops.aten.threshold_backward(gradients[0][part], out[part], 0)
            of_weight.addmm_(passed.T, rows[part])
            of_bias += passed.sum(dim=0)
        return None, of_weight.T.contiguous() / ctx.keep, of_bias / ctx.keep, None


def activated(rows: Tensor, weight: Tensor, bias: Tensor, dropout: Dropout) -> Tensor:
    """Dropout of relu(rows × weight + bias) for constant rows, as (rows, models, width)."""
    out = _Activated.apply(rows, weight.flatten(1), bias.flatten(), dropout)
    return out.view(len(rows), *bias.shape)
