"""How much the loss gains from each pair of nodes, in a form that never holds all pairs."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphward.attacks.inversion.scores import PairScores, Product, Sum
from graphward.core.arrays import Array, Features, dense, row_norms
from graphward.models.engine.sparse import SparseMatrix, array, tensor

_TILE_ENTRIES = 2**20  # a tile stays in the processor's cache
_GROUP = 32


@dataclass(frozen=True, eq=False)
class Pull:
    """Minus the gradient: left[u] · right[v] + alike[u] · alike[v], which is symmetric."""

    left: Tensor
    right: Tensor
    alike: Features | None = None

    @classmethod
    def of(cls, first: Tensor, second: Tensor, own: Tensor, alike: Features = None) -> "Pull":
        """first[u] · second[v] + first[v] · second[u] + own[u] + own[v], and the features' term."""
        ones = torch.ones_like(own)
        left, right = (first, second, own, ones), (second, first, ones, own)
        return cls(torch.column_stack(left).detach(), torch.column_stack(right).detach(), alike)

    def scores(self) -> PairScores:
        """The pull, scaled to lie within ±1."""
        left, right = array(self.left), array(self.right)
        terms = [Product(left, right)] + ([] if self.alike is None else [Product(self.alike)])
        bound = sum(float(row_norms(t.left).max()) * float(row_norms(t.right).max()) for t in terms)
        return Sum(*((1 / bound if bound else 0.0, term) for term in terms))

    def strongest(self, count: int) -> Array:
        """Each node with the `count` others that pull it most, as (2, pairs).

        Time is nodes² × rank, and memory is one tile.
        """
        nodes, left, right, alike = len(self.left), self.left, self.right, self.alike
        count, padding = min(count, nodes - 1), -nodes % _GROUP
        words = None
        if sparse.issparse(alike):
            assert alike is not None
            words = SparseMatrix(alike)
        elif alike is not None:
            left, right = (
                torch.cat([side, tensor(alike, np.float32)], 1) for side in (left, right)
            )
        width = max(_TILE_ENTRIES // nodes, 64)
        if words is not None:
            width = max(1, min(width, 8 * _TILE_ENTRIES // words.shape[1]))
        # Allocated once: small results left between freed tiles fragment the heap by gigabytes.
        partners = torch.empty((nodes, count), dtype=torch.int64, device=left.device)
        room = left.new_empty((nodes + padding) * min(width, nodes))
        for start in range(0, nodes, width):
            part = slice(start, start + width)
            tile = room[: (nodes + padding) * len(right[part])].view(nodes + padding, -1)
            torch.mm(left, right[part].T, out=tile[:nodes])
            if words is not None:
                tile[:nodes] += words.times(tensor(dense(words.scipy[part].T), np.float32))
            tile[nodes:] = -torch.inf
            tile[part].diagonal().fill_(-torch.inf)
            partners[part] = _largest_rows(tile, count)
        return np.stack([np.repeat(np.arange(nodes), count), array(partners).ravel()])


def _largest_rows(tile: Tensor, count: int) -> Tensor:
    """The rows of each column's largest entries, as (columns, count).

    They lie in the groups of rows with the largest maxima, and a maximum costs a tenth of `topk`.
    """
    maxima = tile.view(-1, _GROUP, tile.shape[1]).amax(1).T
    groups = maxima.topk(min(count, maxima.shape[1]), sorted=False).indices
    rows = (groups.unsqueeze(2) * _GROUP + torch.arange(_GROUP, device=tile.device)).flatten(1)
    return rows.gather(1, tile.T.gather(1, rows).topk(count, sorted=False).indices)
