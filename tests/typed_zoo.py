"""A small library as a `HeteroData`, and typed models written with plain PyG."""

import torch
import torch_geometric.transforms as T
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HANConv, HeteroConv, HGTConv, Linear, RGCNConv, SAGEConv, to_hetero


def library(seed=0, cites=True):
    """Papers in three fields, whose authors and citations mostly keep to a field."""
    torch.manual_seed(seed)
    data, papers, authors = HeteroData(), 150, 60
    data["author"].x = torch.eye(3, 7)[torch.arange(authors) % 3] + torch.randn(authors, 7) / 2
    data["paper"].y = y = torch.arange(papers) % 3
    data["paper"].x = torch.eye(3, 12)[y] * 1.5 + torch.randn(papers, 12) / 2
    data["paper"].train_mask = torch.arange(papers) < 30
    data["paper"].test_mask = torch.arange(papers) >= 105
    own = torch.arange(papers).repeat(2)
    writers = 3 * torch.randint(authors // 3, own.shape) + y[own]
    data["author", "writes", "paper"].edge_index = torch.stack([writers, own])
    if cites:
        cited = 3 * torch.randint(papers // 3, y.shape) + y
        data["paper", "cites", "paper"].edge_index = torch.stack([torch.arange(papers), cited])
    return T.ToUndirected()(data)


class Sage(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = SAGEConv((-1, -1), 8), SAGEConv((-1, -1), 3)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


class Convs(nn.Module):
    def __init__(self, relations, hidden=8):
        super().__init__()
        self.convs = nn.ModuleList(
            HeteroConv({key: SAGEConv((-1, -1), width) for key in relations})
            for width in (hidden, 3)
        )

    def forward(self, x_dict, edge_index_dict):
        h = {name: h.relu() for name, h in self.convs[0](x_dict, edge_index_dict).items()}
        return self.convs[1](h, edge_index_dict)["paper"]


class Hgt(nn.Module):
    def __init__(self, metadata):
        super().__init__()
        self.conv, self.out = HGTConv(-1, 8, metadata, heads=2), Linear(8, 3)

    def forward(self, data):
        return self.out(self.conv(data.x_dict, data.edge_index_dict)["paper"]).log_softmax(-1)


class Han(nn.Module):
    def __init__(self, metadata):
        super().__init__()
        self.conv = HANConv(-1, 3, metadata)

    def forward(self, x_dict, edge_index_dict):
        return self.conv(x_dict, edge_index_dict)


class Rgcn(nn.Module):
    def __init__(self, relations):
        super().__init__()
        self.conv = RGCNConv(12, 3, len(relations))

    def forward(self, x, edge_index, edge_type):
        return self.conv(x, edge_index, edge_type)


MODELS = {
    "to_hetero": lambda data: to_hetero(Sage(), data.metadata()),
    "hetero_conv": lambda data: Convs(data.edge_types),
    "hgt": lambda data: Hgt(data.metadata()),
    "han": lambda data: Han(data.metadata()),
    "rgcn": lambda data: Rgcn(data.edge_types),
}


def paper_scores(model, data):
    if isinstance(model, Rgcn):
        flat = data.to_homogeneous()
        return model(flat.x, flat.edge_index, flat.edge_type)[flat.node_type == 1]
    out = model(data) if isinstance(model, Hgt) else model(data.x_dict, data.edge_index_dict)
    return out["paper"] if isinstance(out, dict) else out


def trained(name, data):
    model, papers = MODELS[name](data), data["paper"]
    paper_scores(model, data)
    for _ in range(25):
        loss = nn.functional.cross_entropy(paper_scores(model, data)[:30], papers.y[:30])
        weights = list(model.parameters())
        slopes = torch.autograd.grad(loss, weights, materialize_grads=True)
        with torch.no_grad():
            for values, slope in zip(weights, slopes, strict=True):
                values -= 0.02 * slope.sign()
    return model.eval()
