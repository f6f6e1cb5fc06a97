"""Training speed against PyG's own layers, on one thread: `python benchmarks/engine.py [GRAPH]`."""

import sys
import time

import numpy as np
import torch
import torch.nn.functional as F
from common import SEEDS, graph_named, one_thread, print_header, print_row, train_plain
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_torch_csr_tensor

from graphward.core.seeds import stream
from graphward.models.engine.fitting import Supervision, fit_many
from graphward.models.recipe import ARCHITECTURES, Recipe
from graphward.tasks.task import task_of

BATCH = 16
# Plain PyG needs minutes for 200 epochs on the larger graphs, so a few are timed and scaled up.
PLAIN_EPOCHS = {"Cora": 40, "PubMed": 15, "Computers": 5, "CoauthorPhysics": 2}


def train_ours(graph, arch, seeds, epochs=200):
    """CPU seconds per model, set-up included, and the mean test accuracy."""
    inputs = graph.inputs.with_edges(graph.inputs.edges)  # nothing cached
    supervisions = [
        Supervision(graph.split.train, task_of(graph).training_answers(graph), stream(s, "target"))
        for s in seeds
    ]
    started = time.process_time()
    models = fit_many(Recipe(arch=arch, epochs=epochs), inputs, supervisions)
    seconds, test = time.process_time() - started, graph.split.test
    right = [model.logits(inputs, test).argmax(axis=1) == graph.y[test] for model in models]
    return seconds / len(seeds), np.mean(right)


def train_careful(graph, seed):
    """PyG as a careful user runs it: cached layers, and sparse features and edges."""
    torch.manual_seed(seed)
    inputs, train, y = graph.inputs, torch.tensor(graph.split.train), torch.tensor(graph.y)
    x = torch.tensor(inputs.x.toarray()).to_sparse_csr()
    edges = to_torch_csr_tensor(torch.tensor(inputs.edge_index), size=inputs.nodes)
    started = time.process_time()
    first, last = GCNConv(inputs.features, 16, cached=True), GCNConv(16, graph.classes, cached=True)
    optimiser = torch.optim.Adam([*first.parameters(), *last.parameters()], 0.01, weight_decay=5e-4)
    for _ in range(200):
        optimiser.zero_grad()
        logits = last(F.dropout(first(x, edges).relu(), 0.5), edges)
        F.cross_entropy(logits[train], y[train]).backward()
        optimiser.step()
    right = last(first(x, edges).relu(), edges).argmax(1) == y
    return time.process_time() - started, right[graph.split.test].float().mean().item()


def default_gcn():
    cora = graph_named("Cora")
    train_plain(cora, epochs=2), train_ours(cora, "gcn", [0], epochs=2)
    runs = []
    for seed in SEEDS:
        alone, batch = [seed], range(BATCH * seed, BATCH * (seed + 1))
        ours = [train_ours(cora, "gcn", seeds) for seeds in (alone, batch)]
        runs.append([train_plain(cora, seed=seed), train_careful(cora, seed), *ours])
    means = np.mean(runs, axis=0)
    print_header("200 epochs of the default GCN on Cora", "Seconds a model", "Speed-up", "Accuracy")
    names = ("Plain `GCNConv`", "Cached and sparse `GCNConv`", "Alone", f"In a batch of {BATCH}")
    for name, (seconds, accuracy) in zip(names, means, strict=True):
        print_row(name, f"{seconds:.3f}", f"{means[0, 0] / seconds:.1f}×", f"{accuracy:.3f}")


def every_architecture(names):
    print_header("Alone / batched", *(f"`{arch}`" for arch in ARCHITECTURES))
    ratios = []
    for name in names:
        graph, epochs = graph_named(name), PLAIN_EPOCHS[name]
        for arch in ARCHITECTURES:
            plain = train_plain(graph, arch, epochs)[0] / epochs
            alone = train_ours(graph, arch, [0])[0] / 200
            batched = train_ours(graph, arch, range(BATCH), epochs=25)[0] / 25
            ratios.append((plain / alone, plain / batched))
        print_row(name, *(f"{a:.1f}× / {b:.1f}×" for a, b in ratios[-len(ARCHITECTURES) :]))
    alone, batched = np.exp(np.log(ratios).mean(axis=0))
    print(f"\nGeometric mean: {alone:.1f}× alone, {batched:.1f}× batched.")


if __name__ == "__main__":
    one_thread()
    if not sys.argv[1:]:
        default_gcn()
    every_architecture(sys.argv[1:] or PLAIN_EPOCHS)
