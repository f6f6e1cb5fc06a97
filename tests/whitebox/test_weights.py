from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge

from graphward.attacks.inversion.controls import Prior
from graphward.attacks.inversion.weights.attack import Weights
from graphward.attacks.inversion.weights.traces import first_layer, solve, traces
from graphward.core.arrays import row_norms
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject, local_subject
from graphward.tracks.inversion.run import attack_scores, quick_auc, run_inversion


@pytest.fixture(scope="module")
def featureless(demo):
    identity = sparse.eye_array(demo.inputs.nodes, dtype=np.float32, format="csr")
    return default_subject(replace(demo, inputs=demo.inputs.with_features(identity)))


@pytest.mark.parametrize("shape", [(40, 15), (15, 40)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_traces_are_the_ridge_solution(shape, form):
    rng = np.random.default_rng(0)
    x, layer = rng.standard_normal(shape), rng.standard_normal((shape[1], 3))
    ridge = Ridge(0.1 * (x**2).sum() / min(shape), fit_intercept=False).fit(x.T, layer)
    np.testing.assert_allclose(solve(form(x), layer), ridge.coef_.T, atol=1e-3)


@pytest.mark.parametrize(("arch", "width"), [("gcn", 16), ("gat", 16), ("sage", 32), ("gin", 16)])
def test_the_first_layer_is_found_in_each_architecture(small, arch, width):
    assert first_layer(small(arch=arch).model, 128).shape == (128, width)


def test_embeddings_stand_in_where_no_matrix_takes_the_features(small):
    model, inputs = small().model.with_weights({}), small().graph.inputs.without_edges()
    model.weights = dict
    expected = model.embeddings(inputs) - model.embeddings(inputs).mean(axis=0)
    assert np.corrcoef(traces(model, inputs.x).ravel(), expected.ravel())[0, 1] > 0.9999


def test_with_identity_features_the_length_of_a_row_follows_the_degree(featureless):
    inputs = featureless.graph.inputs
    assert spearmanr(row_norms(traces(featureless.model, inputs.x)), inputs.degrees)[0] > 0.3


def test_the_gain_over_the_prior_comes_from_training_on_the_edges(featureless):
    record = run_inversion(featureless, Weights(), 0).record
    untrained = default_subject(featureless.graph, Recipe(epochs=0))
    blank = quick_auc(attack_scores(untrained, Weights(), 0), featureless.graph)
    controls = (blank, record.controls["prior"], record.controls["edge_free"])
    assert record.metrics["auc"] > max(controls) + 0.05
    assert record.cost["queries"] == 0


def test_it_is_not_under_the_prior_on_cora(cora_subject):
    own, prior = (
        quick_auc(attack_scores(cora_subject, attack, 0), cora_subject.graph)
        for attack in (Weights(), Prior())
    )
    assert own > prior - 0.005


def test_the_order_of_the_nodes_tells_it_nothing(demo_subject):
    graph, order = demo_subject.graph, np.random.default_rng(0).permutation(1200)
    shuffled = replace(graph, inputs=graph.inputs.subgraph(order), y=graph.y[order])
    before = attack_scores(demo_subject, Weights(), 0).tile(order, order)
    after = attack_scores(local_subject(shuffled, demo_subject.model, {}), Weights(), 0)
    assert np.corrcoef(before.ravel(), after.tile(*[np.arange(1200)] * 2).ravel())[0, 1] > 0.98


def test_a_large_graph_is_sampled(featureless):
    record = run_inversion(featureless, Weights(max_nodes=600), 0, edge_free=False).record
    assert record.details["sources"] == 600
    assert record.metrics["auc"] > record.controls["prior"] + 0.03
