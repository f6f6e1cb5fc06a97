"""Twelve models as their owners would write and train them in plain PyG, on four real graphs."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from scipy.sparse.csgraph import breadth_first_order
from torch import nn
from torch_geometric.data import Data
from torch_geometric.utils import subgraph, to_undirected

from graphward.core.arrays import dense
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions

MEAN_DEGREE = 6  # denser graphs are thinned, so that a thorough audit of each takes minutes


def _sample(graph, nodes, rng, connected):
    inputs = graph.inputs
    if connected:
        kept = breadth_first_order(inputs.adjacency, inputs.degrees.argmax())[0][:nodes]
    else:
        kept = rng.permutation(np.argsort(-inputs.degrees, kind="stable")[: 3 * nodes])[:nodes]
    part = inputs.subgraph(np.sort(kept))
    edges = rng.permutation(part.edges.T)[: MEAN_DEGREE * part.nodes // 2].T
    return torch.tensor(dense(part.x)), to_undirected(torch.tensor(edges)), graph.y[np.sort(kept)]


@cache
def data_for(name, nodes):
    """A sample of a real graph: a quarter to train on, a third to test on, the rest unused."""
    rng, folder = np.random.default_rng(0), Path(os.environ["GRAPHWARD_DATA"])
    if name == "German credit":
        graph = load_graph(folder / "csv/german_credit", ReadOptions(label_column="GoodCustomer"))
    else:
        graph = load_graph(name.removesuffix(", one rare class"))
    x, edge_index, y = _sample(graph, nodes, rng, connected=name == "Cora")
    if name.endswith("rare class"):
        y = y == np.abs(np.bincount(y) / len(y) - 0.07).argmin()
    if name in ("Tolokers", "German credit"):
        x = (x - x.mean(0)) / x.std(0).clamp(min=1e-6)
    part = torch.tensor(rng.random(len(y)))
    masks = {"train_mask": part < 0.25, "val_mask": (part >= 0.25) & (part < 0.3)}
    y = torch.tensor(np.unique(y, return_inverse=True)[1])
    return Data(x=x, edge_index=edge_index, y=y, test_mask=part > 2 / 3, **masks)


class Residual(nn.Module):
    """GraphSAGE with BatchNorm and skip connections, which gives one logit."""

    def __init__(self, features, classes):
        super().__init__()
        self.first, self.last = nn.Linear(features, 32), nn.Linear(32, 1)
        self.convs = nn.ModuleList(gnn.SAGEConv(32, 32) for _ in range(2))
        self.norms = nn.ModuleList(nn.BatchNorm1d(32) for _ in range(2))

    def forward(self, x, edge_index):
        h = self.first(x).relu()
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = h + F.dropout(norm(conv(h, edge_index)).relu(), 0.3, self.training)
        return self.last(h).squeeze(1)


class Propagated(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.mlp = gnn.MLP([features, 32, classes], dropout=0.5, norm=None)
        self.spread = gnn.APPNP(K=5, alpha=0.15)

    def forward(self, x, edge_index):
        return self.spread(self.mlp(x), edge_index).log_softmax(1)


class Transformer(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.first = gnn.TransformerConv(features, 8, heads=2)
        self.last = gnn.TransformerConv(16, classes)

    def forward(self, x, edge_index):
        h = F.dropout(F.elu(self.first(x, edge_index)), 0.5, self.training)
        return self.last(h, edge_index)


class Plain(nn.Module):
    """Takes no edges."""

    def __init__(self, features, classes):
        super().__init__()
        self.mlp = gnn.MLP([features, 32, classes], dropout=0.5, norm=None)

    def forward(self, x):
        return self.mlp(x)


class Ignoring(Plain):
    """Takes the edges, and leaves them unread."""

    def forward(self, x, edge_index):
        return self.mlp(x)


def _stack(kind, layers=2, **settings):
    return lambda features, classes: kind(features, 16, layers, classes, dropout=0.5, **settings)


class Member(NamedTuple):
    graph: str
    build: object
    is_inductive: bool = False
    threshold: float | None = None


RARE = "Photo, one rare class"
ZOO = {
    "gcn": Member("Cora", _stack(gnn.GCN)),
    "gat": Member("Cora", _stack(gnn.GAT, heads=4)),
    "appnp": Member("Cora", Propagated),
    "mlp": Member("Cora", Plain),
    "residual-sage": Member("Tolokers", Residual, threshold=0.4),
    "gin": Member("Tolokers", _stack(gnn.GIN)),
    "ignoring-mlp": Member("Tolokers", Ignoring),
    "inductive-sage": Member(RARE, _stack(gnn.GraphSAGE), is_inductive=True),
    "deep-gcn": Member(RARE, _stack(gnn.GCN, 3, jk="cat"), threshold=0.3),
    "transformer": Member("German credit", Transformer),
    "inductive-gcn": Member("German credit", _stack(gnn.GCN), is_inductive=True),
    "gatv2": Member("German credit", _stack(gnn.GAT, v2=True)),
}


def trained(name, nodes):
    """A member's graph and its trained module."""
    member, data = ZOO[name], data_for(ZOO[name].graph, nodes)
    torch.manual_seed(0)
    model, mask, edges = (
        member.build(data.num_features, int(data.y.max()) + 1),
        data.train_mask,
        data.edge_index,
    )
    if member.is_inductive:
        edges = subgraph(mask, edges)[0]
    weights = data.y[mask].bincount(minlength=int(data.y.max()) + 1).clamp(min=1) ** -0.5
    optimiser = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    for _ in range(100):
        out = (model(data.x) if type(model) is Plain else model(data.x, edges))[mask]
        out = torch.stack([-out, out], 1) / 2 if out.ndim == 1 else out
        optimiser.zero_grad()
        F.cross_entropy(out, data.y[mask], weights).backward()
        optimiser.step()
    return data, model.eval()
