from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import normalize
from synthetic_graphs import synthetic_graph

from graphward.access.threat import Threat
from graphward.attacks.extraction.kernel import filters, labels
from graphward.attacks.extraction.kernel.attack import Kernel
from graphward.attacks.extraction.kernel.design import Design
from graphward.attacks.extraction.kernel.filters import FILTERS, Smoothed, filtered_sum
from graphward.attacks.extraction.kernel.lift import Lift
from graphward.attacks.extraction.kernel.logistic import softmax_duals
from graphward.attacks.extraction.kernel.made_up import linear_map
from graphward.attacks.extraction.kernel.surrogate import KernelModel
from graphward.attacks.extraction.steps import random_features
from graphward.core.arrays import dense, margins
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.models.engine.scaling import Scaling
from graphward.models.folder import load_model, save_model
from graphward.models.recipe import Recipe
from graphward.targets.folders import model_kinds
from graphward.targets.subject import default_subject, local_subject
from graphward.tracks.extraction.guarded import guarded_extraction
from graphward.tracks.extraction.run import run_extraction
from graphward.tracks.guards.setup import parse_guards


@pytest.mark.parametrize("count", [5, 300])  # few rows go backward, many go forward
def test_filtered_rows_equal_the_dense_form(demo, count):
    graph = demo.inputs.subgraph(np.arange(300))
    x, links = dense(graph.x)[:, :40], dense(graph.adjacency).astype(float)
    looped = links + np.eye(300)
    directed = np.tril(links)
    weighted = directed * np.random.default_rng(0).uniform(0.5, 2, links.shape)
    counts, (targets, sources) = np.maximum(directed.sum(1, keepdims=True), 1), directed.nonzero()
    given = GivenEdges(np.stack([sources, targets]), weighted[targets, sources])

    def normalised(matrix):
        degrees = matrix.sum(1) + 1
        return (matrix + np.eye(300)) / np.sqrt(np.outer(degrees, degrees))

    operators = {
        "symmetric": normalised(links),
        "mean": links / np.maximum(links.sum(1, keepdims=True), 1),
        "walk": looped / looped.sum(1, keepdims=True),
        "sum": looped,
        "given sum": directed,
        "given mean": directed / counts,
        "given symmetric": normalised(directed),
        "weighted sum": weighted,
        "weighted mean": weighted / counts,
        "weighted share": weighted / np.maximum(weighted.sum(1, keepdims=True), 1e-9),
        "weighted symmetric": normalised(weighted),
    }
    nodes = np.random.default_rng(0).permutation(300)[:count]
    whole = Inputs(graph.x, graph.edges, given)
    rows = Smoothed(whole, graph.x[:, :40]).rows([*FILTERS], nodes)
    for name, (operator, coefficients) in FILTERS.items():
        powers = (np.linalg.matrix_power(operators[operator], k) for k in range(len(coefficients)))
        expected = sum(c * power for c, power in zip(coefficients, powers, strict=True)) @ x
        np.testing.assert_allclose(rows[name], expected[nodes], atol=1e-4, err_msg=name)
    signals = {name: (1 + at) * x for at, name in enumerate(FILTERS)}
    total = sum((1 + at) * rows[name] for at, name in enumerate(FILTERS))
    for found in (filtered_sum(whole, signals, nodes), filtered_sum(whole, signals, None)[nodes]):
        np.testing.assert_allclose(found, total, rtol=1e-4, atol=1e-3)


def test_rows_that_are_kept_or_scaled_late_are_those_of_the_scaled_features(monkeypatch):
    monkeypatch.setattr(filters, "_TILE_ENTRIES", 12_000)
    monkeypatch.setattr("graphward.models.engine.scaling._CACHED_ENTRIES", 5_000)
    rng = np.random.default_rng(0)
    x = rng.normal(50, 7, (2000, 8)).astype(np.float32)
    graph, scaling = Inputs(x).with_edges(rng.integers(2000, size=(2, 3000))), Scaling.fit(x)
    expected = graph.normalised @ (graph.normalised @ ((x - x.mean(0)) / x.std(0)))
    weights, nodes = rng.normal(size=(8, 3)), np.array([1999, 7, 40, 7, 0, 1200])
    for shortlist in (np.arange(100), np.arange(100), np.arange(30, 60)):
        smoothed = Smoothed(graph, x, scaling)
        smoothed.expect(shortlist)
        rows = smoothed.rows(["gcn2"], nodes)["gcn2"]
        np.testing.assert_allclose(rows, expected[nodes], atol=1e-3)
        np.testing.assert_allclose(smoothed.times("gcn2", weights), expected @ weights, atol=1e-3)
        assert "x" not in vars(smoothed)


def test_a_copy_is_the_same_after_other_thefts_of_its_graph():
    def copy_after(*earlier):
        subject = default_subject(synthetic_graph(400), Recipe(epochs=10))
        for queries, answers, seed in (*earlier, (60, "scores", 0)):
            threat, attack = Threat(queries=queries, answers=answers), Kernel(candidates=30)
            theft = run_extraction(subject, attack, threat, seed, independent=False)
        return theft.surrogate.fingerprint

    assert copy_after() == copy_after((12, "scores", 1), (12, "labels", 0), (12, "scores", 0))


def test_each_query_most_reduces_the_weighted_posterior_variance():
    rng = np.random.default_rng(0)
    own, other = (rng.normal(size=(n, 12)).astype(np.float32) for n in (25, 40))
    design = Design(own @ own.T, own @ other.T, 8)
    among, across, chosen = design.among + np.diag(design.noise), design.across, []
    for _ in range(2):
        importance = rng.random(40)

        def explained(nodes, importance=importance):
            solved = np.linalg.solve(among[np.ix_(nodes, nodes)], across[nodes])
            return (across[nodes] * solved).sum(axis=0) @ importance

        for node in design.choose(4, importance, np.ones(25)):
            assert node == max(set(range(25)) - set(chosen), key=lambda n: explained([*chosen, n]))
            chosen.append(node)


def test_kernel_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    x, classes = rng.normal(size=(60, 80)) / 4, rng.integers(3, size=60)
    duals = softmax_duals(x @ x.T, np.eye(3)[classes])
    expected = LogisticRegression(fit_intercept=False, tol=1e-8).fit(x, classes).predict_proba(x)
    np.testing.assert_allclose(softmax(x @ x.T @ duals, axis=1), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("threat", "least"),
    [
        (Threat(budget=0.05), 0.8),
        (Threat(budget=0.25), 0.92),
        (Threat(budget=0.25, answers="labels"), 0.87),
        (Threat(budget=0.25, regime="x_only"), 0.87),
        (Threat(budget=0.25, regime="a_only"), 0.78),
        (Threat(budget=1, regime="data_free"), 0.88),
    ],
)
def test_it_steals_cora(cora_subject, threat, least):
    theft = run_extraction(cora_subject, Kernel(), threat, 0, independent=False)
    assert theft.record.metrics["fidelity"] >= least


def test_it_follows_a_bent_model_over_directed_edges_to_its_threshold(demo):
    rng, nodes = np.random.default_rng(0), demo.inputs.nodes
    edges, x = demo.inputs.edges, rng.normal(size=(nodes, 4)).astype(np.float32)
    inputs = Inputs(x, edges, GivenEdges(edges, rng.uniform(0.2, 2, edges.shape[1])))
    lift = Lift("weighted-sum1", rng.normal(size=(9, 6)).astype(np.float32))
    maps = {name: rng.normal(size=(7, 2)) / 8 for name in ("lifted-own", "lifted-weighted-sum1")}
    target = KernelModel(Scaling.none(4), maps, lift)
    graph = replace(demo, inputs=inputs, y=demo.y % 2, class_names=("honest", "fraud"))
    threshold = np.quantile(target.probabilities(inputs)[:, 1], 0.85)
    subject = local_subject(graph, target, {}, threshold=threshold)
    theft = run_extraction(subject, Kernel(), Threat(queries=400), 0, independent=False)
    assert theft.surrogate.lift.filter == "weighted-sum1"
    assert theft.record.metrics["kappa"] > 0.85


def linear_subject(graph, name):
    weights = np.random.default_rng(0).normal(size=(graph.inputs.features + 1, graph.classes)) / 30
    weights[-1] = 0
    target = KernelModel(Scaling.none(graph.inputs.features), {name: weights})
    return local_subject(graph, target, {})


@pytest.mark.parametrize("name", ["own", "gcn2", "mean1", "gin2"])
def test_it_finds_how_an_unknown_model_propagates(demo, name):
    subject = linear_subject(demo, name)
    theft = run_extraction(subject, Kernel(), Threat(queries=500), 0, independent=False)
    assert name in theft.surrogate.maps
    assert theft.record.metrics["fidelity"] > 0.97


@pytest.mark.parametrize("name", ["own", "gcn2", "mean1"])
def test_labels_alone_tell_how_it_propagates(demo, name, tmp_path):
    threat = Threat(queries=600, answers="labels")
    copy = run_extraction(linear_subject(demo, name), Kernel(), threat, 0).surrogate
    assert max(copy.maps, key=lambda own: np.linalg.norm(copy.maps[own][:-1])) == name
    save_model(copy, tmp_path)
    restored = load_model(tmp_path, model_kinds())
    np.testing.assert_array_equal(restored.logits(demo.inputs), copy.logits(demo.inputs))


def test_with_labels_later_queries_are_the_targets_close_calls(cora_subject):
    threat = Threat(queries=200, answers="labels")
    asked = run_extraction(cora_subject, Kernel(), threat, 0, independent=False).looked_up
    leads = margins(cora_subject.model.logits(cora_subject.graph.inputs))
    assert len(set(asked)) == 200
    assert np.median(leads[asked[100:]]) < np.quantile(leads[cora_subject.graph.split.pool], 0.3)


def test_the_fit_to_labels_matches_scikit_learn_on_unit_rows():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(80, 6)) * rng.uniform(0.2, 5, size=(80, 1))).astype(np.float32)
    axes, classes = rng.normal(size=(6, 2)).astype(np.float32), rng.integers(3, size=80)
    parts = [part / np.sqrt(2 * (part**2).sum(axis=1).mean()) for part in (x, x @ axes)]
    wide = np.hstack([*parts, np.full((80, 1), 0.3)])
    oracle = LogisticRegression(C=1000, fit_intercept=False, tol=1e-8).fit(normalize(wide), classes)
    matrix = labels.classify({"own": x}, axes, np.eye(3)[classes])["own"]
    np.testing.assert_allclose(x @ matrix[:-1] + matrix[-1], wide @ oracle.coef_.T, atol=0.05)


def test_left_out_logits_equal_refitting_without_each_answer():
    rng = np.random.default_rng(0)
    unit, answers = normalize(rng.normal(size=(20, 8))), np.eye(3)[rng.integers(3, size=20)]
    ridge = Ridge(alpha=0.1, fit_intercept=False)
    expected = cross_val_predict(ridge, unit, answers - 1 / 3, cv=LeaveOneOut())
    np.testing.assert_allclose(labels.left_out_logits(unit, answers), expected, atol=1e-4)


@pytest.mark.parametrize("row_sum", [1, 16, 300])
def test_made_up_rows_tell_what_grows_with_a_rows_sum_from_the_bias(row_sum):
    rng = np.random.default_rng(0)
    slopes, bias = rng.normal(size=(40, 3)) / 20 + [0.2, 0, -0.2], np.array([-1.0, 0, 1])
    slopes -= slopes.mean(axis=1, keepdims=True)
    x = random_features(400, 40, 16, rng)
    matrix = linear_map(x, lambda rows: softmax(bias + rows @ slopes, axis=1), has_scores=True)
    real = rng.dirichlet(np.ones(40), 20) * row_sum
    expected = bias + real @ slopes
    np.testing.assert_allclose(real @ matrix[:-1] + matrix[-1], expected, atol=0.01 * row_sum)


@pytest.mark.parametrize("guard", ["round", "noise", "misinformation", "prada"])
def test_no_guard_turns_the_data_free_copy_against_itself(cora_subject, guard):
    threat = Threat(budget=1, regime="data_free")
    theft = guarded_extraction(
        cora_subject, Kernel(), threat, 0, parse_guards(guard), independent=False
    )
    assert theft.record.metrics["fidelity"] > 0.7


def test_it_steals_pubmed_whose_rows_are_far_smaller_than_made_up_ones(named):
    threat, subject = Threat(budget=1, regime="data_free"), default_subject(named("PubMed"))
    theft = run_extraction(subject, Kernel(), threat, 0, independent=False)
    assert theft.record.metrics["fidelity"] > 0.9
