import numpy as np
import pytest

from graphward.access.endpoint import Endpoint
from graphward.access.service import LocalService
from graphward.access.threat import Threat
from graphward.core.arrays import dense
from graphward.core.errors import BudgetExceededError, NotApplicableError, RunError
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit
from graphward.tracks.extraction.run import access_for


def test_repeats_and_submitted_nodes_are_charged_until_the_budget_raises(demo_subject):
    view, endpoint = access_for(demo_subject, Threat(queries=10), 0)
    endpoint.lookup(view.pool[[0, 0, 1]])
    endpoint.submit(Inputs(view.graph.x[view.pool[:5]]))
    with pytest.raises(BudgetExceededError, match="3 answers with 2"):
        endpoint.lookup(view.pool[:3])
    assert (endpoint.spent, endpoint.remaining) == (8, 2)


def test_each_probe_costs_the_whole_graph(demo_subject):
    inputs = demo_subject.graph.inputs
    endpoint = Endpoint(demo_subject.service, budget=2 * inputs.nodes)
    answers = endpoint.probe(inputs.x, [Edit(np.array([0]), inputs.x[[1]])] * 3)
    next(answers), next(answers)
    with pytest.raises(BudgetExceededError):
        next(answers)


def test_extraction_cannot_reach_test_nodes(cora_subject):
    view, endpoint = access_for(cora_subject, Threat(queries=100), 0)
    test = cora_subject.graph.split.test
    with pytest.raises(RunError, match="outside its pool"):
        endpoint.lookup(test[:1])
    for rows in (view.graph.x[test[:5]], dense(view.graph.x[test[:5]])):
        with pytest.raises(RunError, match="test node's row"):
            endpoint.submit(Inputs(rows))
    with pytest.raises(NotApplicableError):
        endpoint.probe(view.graph.x, [])
    assert endpoint.spent == 0


def test_labels_hold_nothing_but_the_decision(demo_subject):
    nodes = demo_subject.graph.split.pool
    scores = demo_subject.service.lookup(nodes)
    labels = Endpoint(demo_subject.service, answers="labels").lookup(nodes)
    np.testing.assert_array_equal(labels, scores == scores.max(axis=1, keepdims=True))


def test_embeddings_are_the_last_layers_input(demo_subject):
    model, inputs = demo_subject.model, demo_subject.graph.inputs
    endpoint = Endpoint(LocalService(model, inputs), answers="embeddings")
    hidden, weights = endpoint.lookup(np.arange(inputs.nodes)), model.weights()
    logits = inputs.normalised @ hidden @ weights["convs.1.lin.weight"].T + weights["convs.1.bias"]
    np.testing.assert_allclose(logits, model.logits(inputs), atol=1e-4)


@pytest.mark.parametrize(("x_ratio", "a_ratio"), [(0, 0), (1, 0), (0, 1), (0.3, 0.6)])
def test_a_view_holds_its_shares_and_no_more(demo_subject, x_ratio, a_ratio):
    truth = demo_subject.graph.inputs
    view, _ = access_for(demo_subject, Threat(x_ratio=x_ratio, a_ratio=a_ratio), 0)
    assert view.has_features.sum() == round(x_ratio * truth.nodes)
    np.testing.assert_array_equal(dense(view.graph.x), dense(truth.x) * view.has_features[:, None])
    assert view.graph.edges.shape[1] == round(a_ratio * truth.edges.shape[1])
    assert (view.graph.adjacency > truth.adjacency).nnz == 0
    assert sorted(view.pool) == sorted(demo_subject.graph.split.pool)
