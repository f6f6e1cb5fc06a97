"""Sparse × dense products with gradients, on CSR indices whose transpose is built once.

`embedding_bag` is the kernel: it is a CSR product, and quicker than `torch.sparse.mm`.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphward.core import device
from graphward.core.arrays import Array


def tensor(array: Array, dtype: Any = None, place: torch.device | None = None) -> Tensor:
    """An array on `place` or the current device. It may share memory, so never write to it."""
    array = np.ascontiguousarray(array, dtype=dtype)
    values = torch.from_numpy(array if array.flags.writeable else array.copy())
    return values.to(place or device.current())


def array(values: Tensor) -> Array:
    return values.detach().cpu().numpy()


class SparseMatrix:
    """A constant CSR matrix on `place` or the current device.

    What it builds later goes to the same place: a GPU's backward pass runs on another thread, to
    which the current device is the CPU.
    """

    def __init__(self, matrix: Any, place: torch.device | None = None) -> None:
        self.scipy = sparse.csr_array(matrix)
        index_type = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        self.offsets = tensor(self.scipy.indptr, index_type, place)
        self.columns = tensor(self.scipy.indices, index_type, place)
        self.values = tensor(self.scipy.data, np.float32, place)

    @property
    def shape(self) -> tuple[int, int]:
        return self.scipy.shape

    @cached_property
    def rows(self) -> Tensor:
        """The row of each stored entry."""
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.scipy.indptr))
        return tensor(rows, place=self.values.device)

    @cached_property
    def transposed(self) -> "SparseMatrix":
        return SparseMatrix(self.scipy.T.tocsr(), self.values.device)

    @cached_property
    def transposed_order(self) -> Tensor:
        """Where each entry of the transpose is stored here."""
        return tensor(np.argsort(self.scipy.indices, kind="stable"), place=self.values.device)

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """The product with a matrix. `values` stand in for the stored ones, and get gradients."""
        if dense.requires_grad or (values is not None and values.requires_grad):
            return _Product.apply(self, dense, values)
        return self.multiply(dense, self.values if values is None else values)

    def multiply(self, dense: Tensor, values: Tensor) -> Tensor:
        table, weights = dense.detach().contiguous(), values.detach().contiguous()
        bags = torch.embedding_bag(
            table, self.columns, self.offsets, False, 0, False, weights, True
        )
        return bags[0]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, dense: Tensor, values: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        if values is not None:
            ctx.save_for_backward(dense, values)
        return matrix.multiply(dense, matrix.values if values is None else values)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor | None, Tensor | None]:
        matrix, gradient = ctx.matrix, gradients[0].contiguous()
        if not ctx.saved_tensors:
            return None, matrix.transposed.times(gradient), None
        dense, values = ctx.saved_tensors
        of_dense = of_values = None
        if ctx.needs_input_grad[1]:
            reordered = values.index_select(0, matrix.transposed_order)
            of_dense = matrix.transposed.times(gradient, reordered)
        if ctx.needs_input_grad[2]:
            rows = matrix.rows.to(matrix.columns.dtype)
            of_values = torch.ops.aten._embedding_bag_per_sample_weights_backward(
                gradient, dense.contiguous(), matrix.columns, matrix.offsets, rows, 0
            )
        return None, of_dense, of_values
