from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from synthetic_graphs import synthetic_graph

from graphward.attacks.inversion.controls import Attributes, Prior, prior_scores
from graphward.attacks.inversion.link_stealing import LinkStealing
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.inversion.run import Limits, quick_auc, run_inversion


def test_figures_on_cora(cora_subject):
    attributes = run_inversion(cora_subject, Attributes(), 0).record
    assert attributes.metrics["auc"] == pytest.approx(0.803, abs=0.001)
    leak = run_inversion(cora_subject, LinkStealing(), 0)
    assert leak.record.metrics["auc"] > 0.955 > leak.record.controls["prior"] > 0.89
    assert leak.record.controls["edge_free"] < 0.9
    glance = quick_auc(leak.scores, cora_subject.graph)
    assert glance == pytest.approx(leak.record.metrics["auc"], abs=0.003)


def test_the_prior_control_is_the_prior_attack(subject_of):
    record = run_inversion(subject_of(300), Prior(), 0).record
    assert record.metrics["auc"] == record.controls["prior"] == record.controls["edge_free"]


def test_two_classes_give_more_than_their_sign(demo):
    graph = replace(demo, y=(demo.y < 2).astype(int), class_names=("no", "yes"))
    subject = default_subject(graph, Recipe(epochs=60))
    scores = run_inversion(subject, LinkStealing(features=False), 0, edge_free=False).scores
    predicted = replace(graph, y=subject.model.logits(graph.inputs).argmax(axis=1))
    assert len(np.unique(scores.pairs(*graph.inputs.edges))) > 1000
    assert quick_auc(scores, graph) > quick_auc(
        prior_scores(graph.inputs.x * 0, predicted.y), graph
    )


def test_known_edges_are_neither_scored_nor_guessed(subject_of):
    subject = subject_of(300)
    leak = run_inversion(subject, LinkStealing(known_edges=0.4), 0)
    known = set(map(tuple, leak.space.excluded.T))
    assert len(known) == 600
    assert leak.record.details["guesses"] == 900
    assert not known & set(map(tuple, leak.top_pairs().pairs.T))
    assert leak.record.metrics["auc"] > leak.record.controls["edge_free"]


def test_capped_lookups_score_attack_and_prior_among_the_nodes_looked_up(subject_of):
    subject = subject_of(300)
    graph, leak = (
        subject.graph,
        run_inversion(subject, LinkStealing(), 0, limits=Limits(queries=120)),
    )
    assert leak.record.cost["queries"] == len(leak.scores.sources) == 120
    u, v = leak.scores.sources[np.stack(np.triu_indices(120, 1))]
    is_edge, prior = graph.inputs.adjacency[u, v], prior_scores(graph.inputs.x, graph.y)
    auc = roc_auc_score(is_edge, leak.scores.pairs(u, v))
    assert leak.record.metrics["auc"] == pytest.approx(auc, abs=1e-5)
    auc = roc_auc_score(is_edge, prior.pairs(u, v))
    assert leak.record.controls["prior"] == pytest.approx(auc, abs=1e-5)
    assert "edge_free" in leak.record.controls


@pytest.mark.parametrize("attack", [Attributes(), Prior(), LinkStealing()])
def test_rows_too_many_to_copy_give_the_same_figures(attack, monkeypatch):
    def leak():
        subject = default_subject(synthetic_graph(400), Recipe(epochs=10))
        return run_inversion(subject, attack, 0)

    copied = leak()
    monkeypatch.setattr("graphward.attacks.inversion.scores.TOO_MANY_TO_COPY", 1)
    on_demand = leak()
    assert on_demand.record.metrics == pytest.approx(copied.record.metrics, abs=1e-4)
    assert on_demand.top_pairs(50).pairs.tolist() == copied.top_pairs(50).pairs.tolist()
