"""A small graph with a rare class, and a model in plain PyG that gives one logit for it."""

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv

THRESHOLD = 0.3


def rare_class_data(nodes=400, rare=1, seed=0):
    rng = np.random.default_rng(seed)
    is_rare = rng.random(nodes) < 0.2
    x = rng.normal(size=(nodes, 6)) + 0.7 * is_rare[:, None]
    pairs = rng.integers(nodes, size=(2, 5 * nodes))
    pairs = pairs[:, (is_rare[pairs[0]] == is_rare[pairs[1]]) | (rng.random(5 * nodes) < 0.5)]
    pairs = np.unique(np.sort(pairs[:, pairs[0] != pairs[1]], axis=0), axis=1)
    part = np.arange(nodes) % 10
    return Data(
        x=torch.tensor(x, dtype=torch.float32),
        edge_index=torch.tensor(np.hstack([pairs, pairs[::-1]])),
        y=torch.tensor(np.where(is_rare, rare, 1 - rare)),
        train_mask=torch.tensor(part < 4),
        val_mask=torch.tensor(part == 4),
        test_mask=torch.tensor((part > 4) & (part < 9)),
    )


class OneLogit(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = SAGEConv(6, 8), SAGEConv(8, 1)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index).squeeze(1)


def trained(data):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = OneLogit()
    optimiser, train = torch.optim.Adam(model.parameters(), lr=0.03), data.train_mask
    for _ in range(15):
        optimiser.zero_grad()
        logits = model(data.x, data.edge_index)[train]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, data.y[train].float())
        loss.backward()
        optimiser.step()
    return model.eval()


def scores(model, data):
    """The probability of the second class, for every node."""
    return model(data.x, data.edge_index).sigmoid().detach().numpy()
