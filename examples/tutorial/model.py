"""The model to audit, in plain PyG. It blends an account's own evidence with its neighbours'."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import SimpleConv

FEATURES, CLASSES = 8, 4


class Blend(nn.Module):
    neighbour_share: Tensor

    def __init__(self, neighbour_share: float = 0.0) -> None:
        super().__init__()
        self.own = nn.Sequential(nn.Linear(FEATURES, 16), nn.ReLU(), nn.Linear(16, CLASSES))
        self.mean = SimpleConv(aggr="mean", combine_root="self_loop")
        self.register_buffer("neighbour_share", torch.tensor(neighbour_share))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        own = self.own(x)
        around = self.mean(self.mean(own, edge_index), edge_index)
        return torch.lerp(own, around, self.neighbour_share)


def build() -> Blend:
    return Blend()
