"""Whole commands on users' own models."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
import user_zoo
from safetensors.torch import load_file
from torch_geometric.data import Data
from torch_geometric.nn import GraphConv, SAGEConv
from user_zoo import ZOO, fresh_answers, trained

import graphward
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core.arrays import dense
from graphward.graph.loading import load_graph
from graphward.graph.preprocess import to_data
from graphward.models.user import code
from graphward.targets.resolve import open_subject


@pytest.mark.parametrize("name", ZOO)
def test_every_model_passes_an_audit(name):
    module, data = trained(name)
    # Guards and marks see only a model's answers, so two models stand for all there.
    first, second, *_ = ZOO
    questions = {first: None, second: "defenses,ownership"}.get(name, "theft,leakage")
    audit = graphward.audit(data, module, effort="quick", questions=questions, workers=1)
    summary, test = audit.summary, load_graph(data).split.test
    assert summary["failed"] == [] and audit.passed
    right = fresh_answers(name, data).argmax(axis=1) == data.y.numpy()
    assert summary["target"]["accuracy"] == pytest.approx(right[test].mean())
    assert summary["theft"]["kappa"] > 0.5
    assert summary["leakage"]["probes"]["auc"] > 0.9


@pytest.mark.parametrize("attack", ["graphmi", "link-stealing", "linkteller"])
def test_a_cached_model_leaks_no_more_than_an_uncached_one(attack):
    cached, data = trained("cached-gcn")
    uncached = user_zoo.Gcn(cached=False)
    uncached.load_state_dict(cached.state_dict())
    assert cached.conv1._cached_edge_index is not None
    settings = {"steps": 10} if attack == "graphmi" else {}
    one, other = (
        graphward.invert(data, attack=attack, model=model, settings=settings)
        for model in (cached, uncached)
    )
    assert one.status == "ok" and one.metrics == other.metrics


def test_a_watermark_goes_into_the_users_own_class(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(code, "user_cache_path", lambda _: tmp_path / "cache")
    module, data = trained("batch-norm")
    graph, weights, out = tmp_path / "graph.pt", tmp_path / "w.pt", tmp_path / "protected"
    torch.save(data, graph)
    torch.save(module.state_dict(), weights)
    model = ["--model", f"{user_zoo.__file__}:DeepBatchNorm", "--weights", weights]
    made = cli("protect", graph, *model, "--defense", "random-wm", "--out", out, "--seed", 0)
    assert made.exit_code == 0, made.stderr
    marked = user_zoo.DeepBatchNorm().eval()
    marked.load_state_dict(load_file(out / "model" / "weights.safetensors"))
    assert (marked(data.x, data.edge_index).argmax(1) == data.y)[
        data.test_mask
    ].float().mean() > 0.7
    code._named.clear()
    verdict = cli("verify", graph, "--owner", out, "--suspect", out / "model", "--json")
    assert json.loads(verdict.stdout)["metrics"]["p_value"] < 0.05


class FraudNet(torch.nn.Module):
    def __init__(self, x):
        super().__init__()
        self.register_buffer("mean", x.mean(dim=0))
        self.register_buffer("spread", x.std(dim=0))
        self.conv = GraphConv(x.shape[1], 8, aggr="mean")
        self.last = GraphConv(8, 1, aggr="mean")

    def forward(self, x, edge_index, edge_weight):
        edge_weight = edge_weight.log1p()
        h = self.conv((x - self.mean) / self.spread, edge_index, edge_weight).relu()
        return self.last(h, edge_index, edge_weight).squeeze(1)


def write_fraud_tables(tolokers, folder, edge_share):
    """2% positives, columns rescaled by up to 100,000, and weighted edges in one direction."""
    rng, y = np.random.default_rng(0), tolokers.y
    honest = np.flatnonzero(y == 0)
    banned = rng.choice(np.flatnonzero(y == 1), len(honest) // 49, replace=False)
    nodes = np.sort(np.concatenate([honest, banned]))
    inputs = tolokers.inputs.subgraph(nodes)
    table = pd.DataFrame(dense(inputs.x) * np.logspace(0, 5, inputs.features)).add_prefix("f")
    split = rng.choice(["train", "val", "test", ""], len(nodes), p=[0.6, 0.05, 0.08, 0.27])
    table.assign(label=y[nodes], split=split).to_csv(folder / "nodes.csv", index_label="id")
    edges = inputs.edges[:, rng.random(inputs.edges.shape[1]) < edge_share]
    source, target = np.where(rng.random(edges.shape[1]) < 0.5, edges, edges[::-1])
    columns = {"source": source, "target": target, "weight": rng.lognormal(size=len(source))}
    pd.DataFrame(columns).to_csv(folder / "edges.csv", index=False)


def train_fraud_model(folder):
    data = to_data(load_graph(folder))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = FraudNet(data.x)
    optimiser, y = (
        torch.optim.Adam(model.parameters(), 0.02, weight_decay=0.01),
        data.y[data.train_mask].float(),
    )
    for _ in range(60):
        optimiser.zero_grad()
        logits = model(data.x, data.edge_index, data.edge_weight)[data.train_mask]
        F.binary_cross_entropy_with_logits(logits, y, pos_weight=torch.tensor(20.0)).backward()
        optimiser.step()
    scores = model(data.x, data.edge_index, data.edge_weight).sigmoid().detach().numpy()
    return model, data, scores


@pytest.fixture(scope="module")
def fraud(named, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fraud")
    write_fraud_tables(named("Tolokers"), folder, edge_share=0.1)
    model, data, scores = train_fraud_model(folder)
    expect = tmp_path_factory.mktemp("expect") / "predictions.csv"
    pd.DataFrame({"node": data.node_ids, "score": scores}).to_csv(expect, index=False)
    threshold = float(np.quantile(scores, 0.9))
    flagged = int((scores[data.test_mask] >= threshold).sum())
    return folder, {"model": model, "threshold": threshold, "expect": expect}, flagged


@pytest.mark.slow
def test_a_fraud_model_gets_a_sensible_audit(fraud):
    folder, options, flagged = fraud
    summary = graphward.audit(
        folder, effort="quick", questions="theft", workers=1, **options
    ).summary
    target, theft = summary["target"], summary["theft"]
    assert summary["status"] == "complete"
    assert (target["flagged_class"], target["flagged_nodes"]) == ("1", flagged)
    assert theft["majority"] > 0.88 and theft["flagged_overlap"] > 0
    assert theft["kappa"] > max(theft["independent_kappa"], 0.3)
    assert theft["working_copy"] == (theft["kappa"] >= 0.85)


class FlagsNobody(ExtractionAttack):
    def run(self, view, endpoint, rng):
        surrogate = torch.nn.Linear(view.graph.features, 2)
        surrogate.weight.data.zero_()
        surrogate.bias.data = torch.tensor([9.0, 0.0])
        return surrogate


def test_a_surrogate_that_flags_nobody_is_no_copy(fraud):
    folder, options, _ = fraud
    metrics = graphward.extract(folder, attack=FlagsNobody(), **options).metrics
    assert metrics["fidelity"] > 0.88
    assert metrics["kappa"] == metrics["flagged_overlap"] == 0


def test_a_model_that_misses_its_reverse_edges_draws_a_warning():
    rng, torch_seed = np.random.default_rng(0), torch.manual_seed(0)
    y = torch.arange(1500) % 2
    x = y[:, None] + 2 * torch.randn(1500, 2, generator=torch_seed)
    pairs = np.sort(2 * rng.integers(750, size=(2, 6000)) + rng.integers(2, size=6000), axis=0)
    one_way = torch.tensor(np.unique(pairs[:, pairs[0] != pairs[1]], axis=1))
    both, module = torch.cat([one_way, one_way.flip(0)], dim=1), SAGEConv(2, 2)
    optimiser = torch.optim.Adam(module.parameters(), 0.1)
    for _ in range(60):
        optimiser.zero_grad()
        F.cross_entropy(module(x, both), y).backward()
        optimiser.step()
    masks = {"train_mask": torch.arange(1500) < 200, "test_mask": torch.arange(1500) >= 400}

    def opened(edges):
        return open_subject(load_graph(Data(x, edges, y=y, **masks)), module, {})

    whole = opened(both)
    assert whole.warnings == ()
    right = (module(x, both).argmax(dim=1) == y)[whole.graph.split.test].float().mean()
    with pytest.warns(graphward.GraphwardWarning, match=f"both directions .* {right:.1%} of test"):
        opened(one_way)
