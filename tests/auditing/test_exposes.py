"""Audits of a deployment that offers less than everything, and of too small a test."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import graphward
from graphward.access.service import LocalService
from graphward.tasks.intervals import agreement_intervals


def resplit(graph, test):
    """The graph as a `Data` with so many test nodes."""
    masks = {
        f"{name}_mask": torch.from_numpy(np.isin(np.arange(graph.inputs.nodes), nodes))
        for name, nodes in (("train", graph.split.train), ("test", graph.split.test[:test]))
    }
    x, edge_index = torch.tensor(graph.inputs.x.toarray()), torch.tensor(graph.inputs.edge_index)
    return Data(x=x, edge_index=edge_index, y=torch.tensor(graph.y), **masks)


def test_nothing_is_sent_that_the_deployment_does_not_allow(tables, monkeypatch):
    for query in ("probe", "submit"):
        monkeypatch.setattr(LocalService, query, lambda *_, query=query: pytest.fail(query))
    gate = "leakage.probes.auc>0.5"
    audit = graphward.audit(
        tables[0], exposes="labels", effort="quick", questions="defenses", fail_if=gate, workers=1
    )
    summary = audit.summary
    assert audit.passed and summary["exposes"] == ["labels"]
    assert {record.params.get("answers", "labels") for record in audit.records} == {"labels"}
    assert "--exposes probe" in summary["leakage"]["probes"]["reason"]
    assert not summary["theft"]["scores"]["exposed"] and summary["theft"]["labels"]["kappa"]


def test_served_embeddings_are_attacked(demo):
    summary = graphward.audit(
        demo, exposes="embeddings", effort="quick", questions="leakage"
    ).summary
    found = summary["leakage"]["embeddings"]
    assert found["auc"] == summary["leakage"]["auc"] > found["no_model"]["auc"]


def test_few_test_nodes_do_not_starve_the_thief(demo):
    asked = {"effort": "quick", "questions": "theft", "fail_if": "theft.kappa>0.85", "workers": 1}
    audit = graphward.audit(resplit(demo, 50), exposes="scores", **asked)
    assert audit.summary["theft"]["queries"] > 250 and audit.summary["theft"]["kappa"] > 0.85
    assert not audit.passed


def test_four_test_nodes_make_no_complete_audit(demo):
    audit = graphward.audit(resplit(demo, 4), exposes="weights", effort="quick", questions="theft")
    assert audit.summary["status"] == "inconclusive"
    assert "4 test nodes" in audit.summary["target"]["inconclusive"]


@pytest.mark.parametrize(("nodes", "rare"), [(50, 0.5), (1000, 0.05)])
def test_the_interval_of_kappa_covers_the_truth(nodes, rare):
    from sklearn.metrics import cohen_kappa_score

    rng = np.random.default_rng(0)
    target = (rng.random(200 * nodes) < rare).astype(int)
    copy = np.where(rng.random(len(target)) < 0.8, target, rng.permutation(target))
    truth = cohen_kappa_score(target, copy)
    samples = zip(np.split(target, 200), np.split(copy, 200), strict=True)
    spans = [agreement_intervals(*sample, 2)["kappa"] for sample in samples]
    assert 0.9 <= np.mean([low <= truth <= high for low, high in spans]) < 1
