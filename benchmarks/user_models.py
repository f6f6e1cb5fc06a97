"""Users' own models on Cora: `kernel` at budget 1.0, and the time of one probe.

python benchmarks/user_models.py [--seeds 3] [--weights DIR]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from common import graph_named, one_thread, print_header, print_row, spread

from graphward.access.threat import Threat
from graphward.core.arrays import dense
from graphward.core.registry import create
from graphward.graph.preprocess import to_data
from graphward.models.base import Edit, Model
from graphward.targets.resolve import open_subject
from graphward.tracks.extraction.run import run_extraction

FEATURES, CLASSES, EPOCHS = 1433, 7, 100


class Gat(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = gnn.GATConv(FEATURES, 8, heads=8, dropout=0.6)
        self.last = gnn.GATConv(64, CLASSES, dropout=0.6)

    def forward(self, x, edge_index):
        h = F.dropout(F.elu(self.first(x, edge_index)), 0.6, self.training)
        return self.last(h, edge_index).log_softmax(dim=1)


class Appnp(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = gnn.MLP([FEATURES, 64, CLASSES], dropout=0.5, norm=None)
        self.spread = gnn.APPNP(K=10, alpha=0.1)

    def forward(self, x, edge_index):
        return self.spread(self.mlp(x), edge_index)


MODELS = {
    "GraphSAGE": lambda: gnn.GraphSAGE(FEATURES, 32, 2, CLASSES, dropout=0.5),
    "GAT": Gat,
    "APPNP": Appnp,
    "3-layer GCN, BatchNorm": lambda: gnn.GCN(
        FEATURES, 64, 3, CLASSES, dropout=0.5, norm="batch_norm"
    ),
}


def trained(name, data, seed, folder):
    torch.manual_seed(seed)
    model, path = MODELS[name](), folder and folder / f"{name}-{seed}.pt"
    if path and path.exists():
        model.load_state_dict(torch.load(path, weights_only=True))
        return model
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        logits = model(data.x, data.edge_index)
        F.cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        optimiser.step()
    if path:
        folder.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), path)
    return model


def probe_milliseconds(edited_logits, inputs, count):
    nodes = np.random.default_rng(0).choice(inputs.nodes, (count + 1, 1), replace=False)
    answers = edited_logits(inputs, (Edit(node, 2 * dense(inputs.x[node])) for node in nodes))
    next(answers)
    started = time.process_time()
    for _ in answers:
        pass
    return 1000 * (time.process_time() - started) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--weights", type=Path, help="keeps the trained models between runs")
    arguments = parser.parse_args()
    one_thread()
    graph = graph_named("Cora")
    data, attack = to_data(graph), create("extraction", "kernel")
    print_header("Model", "Accuracy", "Fidelity", "Lowest", "Probe, ms", "By full passes, ms")
    for name in MODELS:
        records = []
        for seed in range(arguments.seeds):
            subject = open_subject(graph, trained(name, data, seed, arguments.weights), {})
            theft = run_extraction(subject, attack, Threat(budget=1.0), seed, independent=False)
            records.append(theft.record)
        fidelity, model = [record.metrics["fidelity"] for record in records], subject.model
        quick = probe_milliseconds(model.edited_logits, graph.inputs, 200)
        full = probe_milliseconds(Model.edited_logits.__get__(model), graph.inputs, 10)
        accuracy = spread([record.details["target_accuracy"] for record in records])
        cells = (spread(fidelity), f"{min(fidelity):.3f}", f"{quick:.1f}", f"{full:.1f}")
        print_row(name, accuracy, *cells)


if __name__ == "__main__":
    main()
