"""The model to serve, in plain PyG."""

from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

FEATURES, CLASSES = 16, 3


class Sage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = SAGEConv(FEATURES, 16), SAGEConv(16, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.last(self.first(x, edge_index).relu(), edge_index)
