"""Make a small graph, train the model on it, and write all that the server reads to out/."""

from pathlib import Path

import torch
from model import CLASSES, FEATURES, Sage
from torch_geometric.data import Data
from torch_geometric.utils import stochastic_blockmodel_graph

import graphward

PER_CLASS = 200


def make_graph() -> Data:
    y = torch.arange(CLASSES).repeat_interleave(PER_CLASS)
    x = 0.3 * torch.randn(CLASSES, FEATURES)[y] + torch.randn(len(y), FEATURES)
    chances = 0.003 + 0.02 * torch.eye(CLASSES)
    edge_index = stochastic_blockmodel_graph([PER_CLASS] * CLASSES, chances)
    draw = torch.rand(len(y))
    masks = {"train_mask": draw < 0.2, "val_mask": (draw > 0.7) & (draw <= 0.8)}
    return Data(x=x, edge_index=edge_index, y=y, test_mask=draw > 0.8, **masks)


def train(data: Data) -> Sage:
    model = Sage()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-3)
    for _ in range(60):
        optimiser.zero_grad()
        logits = model(data.x, data.edge_index)[data.train_mask]
        torch.nn.functional.cross_entropy(logits, data.y[data.train_mask]).backward()
        optimiser.step()
    return model


def prepare(out: Path) -> None:
    torch.manual_seed(0)
    data = make_graph()
    model = train(data)
    out.mkdir(exist_ok=True)
    torch.save(data, out / "graph.pt")
    torch.save(model.state_dict(), out / "weights.pt")
    graphward.protect(data, defense="keyed", model=model, out=out / "protected", overwrite=True)
    graphward.train(
        "demo-recommender", settings={"epochs": 30}, out=out / "recommender", overwrite=True
    )


if __name__ == "__main__":
    prepare(Path("out"))
