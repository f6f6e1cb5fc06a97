"""Make up two tables of accounts and contacts, and train two releases of the model on them."""

from pathlib import Path

import pandas as pd
import torch
from model import CLASSES, FEATURES, Blend
from torch.nn.functional import cross_entropy
from torch_geometric.utils import stochastic_blockmodel_graph

ACCOUNTS = 800
SEGMENTS = ["business", "family", "senior", "student"]  # sorted, as Graphward orders classes

torch.manual_seed(0)
y = torch.arange(ACCOUNTS) // (ACCOUNTS // CLASSES)
x = (1.8 * torch.eye(CLASSES, FEATURES)[y] + torch.randn(ACCOUNTS, FEATURES)).round(decimals=3)
chances = 0.0004 + 0.01 * torch.eye(CLASSES)
edge_index = stochastic_blockmodel_graph([ACCOUNTS // CLASSES] * CLASSES, chances)
part = torch.arange(ACCOUNTS) % 5

ids = pd.Index([f"acct-{number:03d}" for number in range(ACCOUNTS)], name="account_id")
nodes = pd.DataFrame(x.numpy(), ids, [f"usage_{number}" for number in range(FEATURES)])
nodes["segment"] = [SEGMENTS[label] for label in y]
nodes["split"] = [("train", "val", "test", "test", "test")[number] for number in part]
Path("tables").mkdir(exist_ok=True)
nodes.to_csv("tables/nodes.csv")
source, target = edge_index.numpy()
pd.DataFrame({"src": ids[source], "dst": ids[target]}).to_csv("tables/edges.csv", index=False)

for release, neighbour_share in (("v1", 0.2), ("v2", 1.0)):
    model = Blend(neighbour_share)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02, weight_decay=0.01)
    for _ in range(60):
        optimiser.zero_grad()
        cross_entropy(model(x, edge_index)[part == 0], y[part == 0]).backward()
        optimiser.step()
    torch.save(model.state_dict(), f"{release}.pt")
    accuracy = (model(x, edge_index).argmax(dim=1) == y)[part > 1].float().mean()
    print(f"Wrote {release}.pt, which is right on {accuracy:.0%} of test accounts.")
