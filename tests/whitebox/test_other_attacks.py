"""The black-box form, MC-GRA, and what every attack here must do on any model."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric import nn

from graphward.access.endpoint import Endpoint
from graphward.attacks.inversion.blackbox import GraphMiBlackBox, QueriedObjective
from graphward.attacks.inversion.graphmi.attack import GraphMi, Map
from graphward.attacks.inversion.graphmi.relaxation import Relaxation
from graphward.attacks.inversion.mcgra import McGra, alignment_with
from graphward.attacks.inversion.weights.attack import Weights
from graphward.graph.inputs import Inputs
from graphward.targets.resolve import as_model
from graphward.targets.subject import local_subject
from graphward.tracks.inversion.access import inversion_view
from graphward.tracks.inversion.run import QUICK, attack_scores, quick_auc, run_inversion

WHITE_BOX = [GraphMi(steps=4, draws=2), Map(steps=4), McGra(steps=4), Weights()]
ALL = [*WHITE_BOX, GraphMiBlackBox(steps=2)]


def class_name(attack):
    return type(attack).__name__


def test_a_flip_of_a_lone_pair_is_credited_with_its_true_change_in_loss(small):
    subject, attack = small(), GraphMiBlackBox(alpha=0, beta=0, directions=2)
    view = inversion_view(subject.graph, None, attack.knowledge(), 0)
    objective = QueriedObjective(attack, view, Endpoint(subject.service), np.random.default_rng(0))
    pairs = np.arange(12).reshape(6, 2).T

    def loss(edges):
        answers = subject.model.probabilities(Inputs(view.x, edges))
        return -np.log(answers[np.arange(70), view.y]).mean()

    expected = [loss(pairs[:, [at]]) - loss(pairs[:, :0]) for at in range(6)]
    graph = Relaxation(Inputs(view.x, pairs), np.float32([0, 1, 0, 1, 0, 1]))
    found_loss, gradient = objective.gradient(graph)
    assert found_loss == pytest.approx(loss(pairs[:, 1::2]), abs=1e-3)
    np.testing.assert_allclose(gradient, expected, atol=1e-3)


def test_the_black_box_form_optimises(demo_subject):
    start, end = (attack_scores(demo_subject, GraphMiBlackBox(steps=n), 0) for n in (0, 8))
    assert end.details["losses"][-1] < end.details["losses"][0] / 2
    assert quick_auc(end, demo_subject.graph) > quick_auc(start, demo_subject.graph) + 0.03


@pytest.mark.parametrize(
    ("attack", "cap"), [(GraphMiBlackBox(steps=2), 9000), (McGra(steps=2), 300)]
)
def test_a_cap_on_queries_shrinks_the_sample_or_rules_the_attack_out(demo_subject, attack, cap):
    record = run_inversion(demo_subject, attack, 0, limits=replace(QUICK, queries=cap)).record
    assert record.status == "ok"
    assert 0 < record.cost["queries"] <= cap
    assert record.details["sources"] < 1200
    starved = run_inversion(demo_subject, attack, 0, limits=replace(QUICK, queries=10)).record
    assert (starved.status, starved.cost["queries"]) == ("not_applicable", 0)


@pytest.mark.parametrize("width", [4, 100])
def test_alignment_is_that_of_the_centred_kernels(width):
    rng = np.random.default_rng(0)
    first, second = torch.tensor(rng.standard_normal((2, 30, 4)) @ rng.standard_normal((4, width)))
    centre = torch.eye(30, dtype=torch.float64) - 1 / 30
    kernels = [(centre @ rows @ rows.T @ centre).flatten() for rows in (first, second)]
    expected = torch.cosine_similarity(*kernels, dim=0)
    assert alignment_with(second)(first) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("knows", "gain"), [("outputs", 0.04), ("embeddings", 0.04), ("labels", -0.02)]
)
def test_mcgra_gains_from_what_it_knows(demo_subject, knows, gain):
    record = run_inversion(demo_subject, McGra(knows=knows, steps=15), 0, edge_free=False).record
    assert record.details["losses"][-1] < record.details["losses"][0] / 2
    assert record.metrics["auc"] > record.controls["prior"] + gain
    assert record.cost["queries"] == (0 if knows == "labels" else 1200)


@pytest.fixture(scope="module")
def users_subject(small):
    graph = small().graph
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = nn.GAT(128, 8, 3, graph.classes, v2=True, heads=2, norm="batch_norm", jk="cat")
    return local_subject(graph, as_model(module, graph), {"target": "user"})


@pytest.mark.parametrize("attack", ALL, ids=class_name)
def test_a_users_model_can_be_attacked(users_subject, attack):
    scores = attack_scores(users_subject, attack, 0)
    tile = scores.tile(np.arange(70), np.arange(70)).numpy()
    assert tile.std() > 0
    np.testing.assert_allclose(tile, tile.T, atol=1e-5)
    if isinstance(attack, GraphMi | McGra):
        assert scores.details["losses"][-1] < scores.details["losses"][0]


@pytest.mark.parametrize("attack", WHITE_BOX[:3], ids=class_name)
@pytest.mark.parametrize("is_exact", [True, False])
def test_an_approximate_gradient_is_noted(small, attack, is_exact):
    subject = small(arch="sage")
    view = inversion_view(subject.graph, subject.model, attack.knowledge(), 0)
    view.model.has_exact_edge_gradients = is_exact
    scores = attack.run(view, Endpoint(subject.service), np.random.default_rng(0))
    assert any("approximate" in note for note in scores.notes) != is_exact


@pytest.mark.parametrize("attack", ALL, ids=class_name)
@pytest.mark.parametrize("case", ["mlp", "one layer", "zero", "huge", "no features", "one label"])
def test_degenerate_models_and_graphs_give_finite_scores(small, attack, case):
    subject = small(**{"mlp": {"arch": "mlp"}, "one layer": {"layers": 1}}.get(case, {}))
    model, graph = subject.model, copy.copy(subject.graph)
    if factor := {"zero": 1e-60, "huge": 1e3}.get(case):
        model = model.with_weights({name: w * factor for name, w in model.weights().items()})
    if case == "no features":
        graph = replace(graph, inputs=graph.inputs.with_features(0 * graph.inputs.x))
    if case == "one label":
        attack = attack.changed({"label_fraction": 0.001})
    with torch.no_grad(), np.errstate(divide="raise", invalid="raise"):
        scores = attack_scores(local_subject(graph, model, {}), attack, 0)
    assert scores.tile(np.arange(70), np.arange(70)).isfinite().all()
