from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from graphward.access.service import LocalService
from graphward.core.arrays import centred_log, dense, replace_rows
from graphward.core.registry import create
from graphward.core.seeds import stream
from graphward.defenses.ownership import keyed_score
from graphward.defenses.ownership.carriers import keeping_classes
from graphward.defenses.ownership.keyed import directions_of
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.smoothing import SmoothRows, smoothing_for
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, as_probabilities
from graphward.models.engine.fitting import fit
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject, local_subject
from graphward.tasks.classes import decide, one_hot
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.run import run_verify


@pytest.mark.parametrize("hops", [0, 1, 2])
@pytest.mark.parametrize("is_dense", [False, True])
def test_smooth_rows_match_the_dense_form(hops, is_dense, demo):
    inputs, rng = demo.inputs, np.random.default_rng(hops)
    if is_dense:
        inputs = inputs.with_features(rng.random(inputs.x.shape, np.float32))
    offset, scale = rng.random(inputs.features) / 9, 0.5 + rng.random(inputs.features)
    looped = inputs.adjacency.toarray() + np.eye(inputs.nodes)
    operator = looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))
    smooth = (dense(inputs.x) - offset) * scale
    for _ in range(hops):
        smooth = operator @ smooth
    nodes = rng.integers(inputs.nodes, size=40)
    centred = (smooth - smooth.mean(0))[nodes]
    rows = SmoothRows(smoothing_for(inputs, hops, offset, scale), inputs, nodes)
    expected, right, left = centred * rows.weights, rng.random((400, 3)), rng.random((40, 3))
    np.testing.assert_allclose(rows.times(right), expected @ right, atol=1e-4)
    np.testing.assert_allclose(rows.transposed_times(left), expected.T @ left, atol=1e-4)
    assert np.linalg.norm(expected, axis=1) == pytest.approx(1, abs=0.6)


@pytest.mark.parametrize(("classes", "threshold"), [(2, None), (2, 0.03), (2, 0.9), (7, None)])
def test_a_shrunk_signal_never_changes_the_class(classes, threshold):
    rng = np.random.default_rng(classes)
    logits = (rng.standard_normal((5000, classes)) * 10.0 ** rng.integers(-7, 3, (5000, 1))).astype(
        "f"
    )
    logits[:100] = 0
    signal = 3 * rng.standard_normal(logits.shape)
    marked = (logits + keeping_classes(logits, signal, threshold)).astype("f")
    before, after = (decide(as_probabilities(values), threshold) for values in (logits, marked))
    assert (before == after).all() and (marked != logits).any(axis=1).mean() > 0.3


def test_the_services_threshold_is_the_rule_that_is_kept(demo):
    graph = replace(demo, y=(demo.y == 4).astype(int), class_names=("no", "yes"))
    subject = local_subject(graph, default_subject(graph).model, {}, threshold=0.2)
    protection = run_protect(subject, create("ownership", "keyed", {"strength": 3}), 0)
    nodes = np.arange(graph.inputs.nodes)
    before, after = (own.service.lookup(nodes)[:, 1] for own in (subject, protection.subject))
    assert ((before >= 0.2) == (after >= 0.2)).all() and ((before > 0.5) != (after > 0.5)).any()


def test_lookups_submitted_graphs_and_probes_carry_the_same_mark(protected, demo, demo_subject):
    model, inputs, nodes = protected("keyed").subject.model, demo.inputs, np.array([7, 3, 7, 900])
    service = LocalService(model, inputs)
    np.testing.assert_allclose(model.probabilities(inputs, nodes), service.lookup(nodes), atol=1e-5)
    edit = Edit(np.array([3]), inputs.x[[8]])
    submitted = service.submit(Inputs(replace_rows(inputs.x, *edit), inputs.edges))
    np.testing.assert_allclose(next(service.probe(inputs.x, [edit])), submitted, atol=1e-5)
    added = centred_log(service.lookup(nodes)) - centred_log(demo_subject.service.lookup(nodes))
    assert 0.1 < added.std() < 1


def test_the_mark_on_an_edge_free_model_reads_no_edge(demo):
    subject = default_subject(demo, Recipe(arch="mlp", epochs=20))
    model = run_protect(subject, create("ownership", "keyed"), 0).subject.model
    assert (model.logits(demo.inputs) == model.logits(demo.inputs.without_edges())).all()


@pytest.mark.parametrize("shape", [(1, 2), (3, 2), (20, 5)])
def test_decoy_scores_have_the_law_of_real_decoy_keys(shape):
    estimate, secret = np.random.default_rng(0).exponential(size=shape), Secret(b"a")
    keys = (directions_of(secret, *shape, name=str(index)) for index in range(2000))
    built = [keyed_score.cosine(estimate, key) for key in keys]
    drawn = keyed_score.decoy_cosines(estimate, 2000, secret)
    assert stats.ks_2samp(np.round(built, 9), drawn).pvalue > 0.001


def test_the_ridge_estimate_matches_the_direct_solution(dense_subject):
    inputs, rng = dense_subject.graph.inputs, np.random.default_rng(0)
    rows = SmoothRows(smoothing_for(inputs, 0, np.zeros(128), np.ones(128)), inputs)
    matrix, residual = rows.times(np.eye(128)), rng.standard_normal((600, 3))
    direct = np.linalg.solve(matrix.T @ matrix + 600 / 256 * np.eye(128), matrix.T @ residual)
    np.testing.assert_allclose(keyed_score.ridge_estimate(rows, residual), direct, atol=2e-3)


@pytest.mark.parametrize("answers", ["scores", "labels"])
@pytest.mark.parametrize("arch", ["gcn", "sage"])
def test_a_copy_trained_on_coras_answers_is_found(answers, arch, cora, cora_subject):
    protection = run_protect(cora_subject, create("ownership", "keyed", {"answers": answers}), 1)
    nodes = cora.split.pool[:1000]
    given = protection.subject.service.lookup(nodes)
    given = given if answers == "scores" else one_hot(given.argmax(1), cora.classes)
    copy = fit(Recipe(arch=arch, epochs=100), cora.inputs, nodes, given, stream(0))
    assert run_verify(protection, copy).metrics["p_value"] < 0.01
    metrics = protection.record.metrics
    assert metrics["kappa"] == pytest.approx(1 if answers == "scores" else 0.95, abs=0.025)
    assert abs(metrics["accuracy_drop"]) <= (0 if answers == "scores" else 0.02)
