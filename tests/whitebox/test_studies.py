import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphward.attacks.inversion.graphmi.attack import GraphMi
from graphward.attacks.inversion.scores import SameGroup, cosine
from graphward.core.errors import InputError
from graphward.graph.inputs import Inputs
from graphward.models.recipe import Recipe
from graphward.targets.subject import Subject, default_subject
from graphward.tracks.inversion.run import run_inversion
from graphward.tracks.studies.influence import edge_influence, recovered
from graphward.tracks.studies.run import STUDIES, run_study


def influence_by_full_passes(subject, numbers):
    graph = subject.graph

    def accuracy(edges):
        return (subject.model.logits(Inputs(graph.inputs.x, edges)).argmax(1) == graph.y).mean()

    edges = graph.inputs.edges
    return accuracy(edges) - np.array([accuracy(np.delete(edges, at, axis=1)) for at in numbers])


@pytest.mark.parametrize(
    ("arch", "layers"), [("gcn", 1), ("gcn", 2), ("gcn", 3), ("sage", 2), ("gat", 2), ("gin", 3)]
)
def test_influence_equals_a_full_pass_for_each_edge(small, arch, layers):
    subject = small(arch=arch, layers=layers)
    numbers = np.arange(0, 350, 3)
    expected = influence_by_full_passes(subject, numbers)
    assert expected.any()
    found = edge_influence(subject, subject.graph.inputs.edges[:, numbers])
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("arch", ["gcn", "sage"])
def test_influence_with_sparse_features_and_nodes_of_one_edge(demo, arch):
    subject, edges = default_subject(demo, Recipe(arch=arch, epochs=20)), demo.inputs.edges
    numbers = np.flatnonzero((demo.inputs.degrees[edges] == 1).any(axis=0))[:60]
    expected = influence_by_full_passes(subject, numbers)
    assert expected.any()
    np.testing.assert_allclose(edge_influence(subject, edges[:, numbers]), expected, atol=1e-9)


def test_recovery_agrees_with_scikit_learn_and_counts_ties_at_chance(small):
    graph, rng = small().graph, np.random.default_rng(0)
    pairs, scores = np.triu_indices(70, 1), cosine(graph.inputs.x)
    expected = roc_auc_score(graph.inputs.adjacency[pairs], scores.pairs(*pairs))
    found = recovered(scores, graph, graph.inputs.edges, None, rng)
    assert found["auc"].mean() == pytest.approx(expected, abs=0.005)
    tied = recovered(SameGroup(np.zeros(70, int)), graph, graph.inputs.edges, None, rng)
    assert (tied["auc"].mean(), tied["recall"].mean()) == pytest.approx((0.5, 0.1))


@pytest.mark.parametrize("name", STUDIES)
def test_each_point_is_a_record_of_its_own(small, name):
    records = run_study(small(), name, 0, GraphMi(steps=4, draws=0))
    assert len({record.id for record in records}) == len(records) > 1
    for record in records:
        assert (record.track, record.status, record.params["study"]) == ("study", "ok", name)
    if name == "edge-influence":
        assert sum(record.details["edges"] for record in records) == 350
    elif name == "gradient-noise":
        assert [record.params["value"] for record in records] == [1, 5, 10]
        assert len({record.details["losses"][0] for record in records}) == 3
    else:
        point = records[1]
        assert point.params["settings"][point.params["varied"]] == point.params["value"]
        alone = run_inversion(small(), GraphMi(**point.params["settings"]), 0, edge_free=False)
        assert point.metrics["auc"] == pytest.approx(alone.record.metrics["auc"])


def test_without_weights_a_study_is_not_applicable(small):
    served = Subject(small().graph, small().service, None, {}, "served")
    (record,) = run_study(served, "convergence", 0)
    assert record.status == "not_applicable"
    with pytest.raises(InputError, match="label-share"):
        run_study(served, "label-shares", 0)
