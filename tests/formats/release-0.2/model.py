"""A user's own class. Stored folders hold a digest of its source, so it must stay as it is."""

from torch import nn
from torch_geometric.nn import GCNConv


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GCNConv(64, 8, cached=True)
        self.norm = nn.BatchNorm1d(8)
        self.second = GCNConv(8, 3)

    def forward(self, x, edge_index):
        hidden = self.norm(self.first(x, edge_index)).relu()
        return self.second(hidden, edge_index).log_softmax(-1)


def build():
    return Net()
