"""The built-in architectures in PyG's own layers: the engine's oracle and its yardstick."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv

from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe


def _layer(recipe: Recipe, inputs: int, outputs: int) -> nn.Module:
    if recipe.arch == "gin":
        inner = [nn.Linear(inputs, recipe.hidden), nn.ReLU(), nn.Linear(recipe.hidden, outputs)]
        return GINConv(nn.Sequential(*inner))
    layers = {"gcn": GCNConv, "sage": SAGEConv, "gat": GATConv, "mlp": nn.Linear}
    return layers[recipe.arch](inputs, outputs)


class PlainModel(nn.Module):
    """Called as `model(x, edge_index)`, with both directions of every edge. Returns logits."""

    shift: Tensor
    scale: Tensor

    def __init__(self, recipe: Recipe, features: int, classes: int) -> None:
        super().__init__()
        self.recipe, self.rescales = recipe, False
        widths = recipe.widths(features, classes)
        self.convs = nn.ModuleList(_layer(recipe, *pair) for pair in pairwise(widths))
        self.register_buffer("shift", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        h = (x - self.shift) * self.scale if self.rescales else x
        for depth, conv in enumerate(self.convs):
            if depth:
                h = nn.functional.dropout(h.relu(), self.recipe.dropout, self.training)
            h = conv(h, edge_index) if self.recipe.hops else conv(h)
        return h


def to_pyg(network: Network) -> PlainModel:
    with torch.random.fork_rng(devices=[]):
        model = PlainModel(network.recipe, network.features, network.classes)
    state = {name: torch.tensor(values) for name, values in network.stored().arrays.items()}
    model.load_state_dict({**model.state_dict(), **state})
    model.rescales = bool(model.shift.any() or (model.scale != 1).any())
    return model.eval()
