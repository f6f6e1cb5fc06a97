"""Link predictors in plain PyG, as an owner would write and train them."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize
from torch_geometric.nn import GCNConv

from graphward.core.arrays import dense


class Predictor(nn.Module):
    """A GCN of widths 128 and 64 on rows that sum to one, with a dot product or an MLP."""

    def __init__(self, features, has_mlp):
        super().__init__()
        self.first, self.second = GCNConv(features, 128), GCNConv(128, 64)
        self.mlp = None
        if has_mlp:
            self.mlp = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))

    def embed(self, rows, edge_index):
        return self.second(self.first(rows, edge_index).relu(), edge_index)

    def encode(self, x, edge_index):
        return self.embed(normalize(x, p=1), edge_index)

    def decode(self, z, pairs):
        product = z[pairs[0]] * z[pairs[1]]
        return (product if self.mlp is None else self.mlp(product)).sum(dim=1)


def trained_predictor(graph, seed, has_mlp=False):
    torch.manual_seed(seed)
    inputs = graph.inputs
    rows = normalize(torch.tensor(dense(inputs.x)), p=1).to_sparse()
    edge_index, links = torch.tensor(inputs.edge_index), torch.tensor(inputs.edges)
    model = Predictor(inputs.features, has_mlp)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    wanted = torch.tensor([1.0, 0.0]).repeat_interleave(links.shape[1])
    for _ in range(100):
        optimiser.zero_grad()
        pairs = torch.cat([links, torch.randint(inputs.nodes, links.shape)], dim=1)
        scores = model.decode(model.embed(rows, edge_index), pairs)
        binary_cross_entropy_with_logits(scores, wanted).backward()
        optimiser.step()
    return model.eval()
