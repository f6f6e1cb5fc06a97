"""What sets each published attack apart."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from sklearn.metrics.pairwise import cosine_similarity

from graphward.access.threat import Threat
from graphward.attacks.extraction import advmea, cega, dfea, mea, mea_graphs
from graphward.attacks.extraction.realistic import Realistic
from graphward.core import registry
from graphward.core.arrays import dense
from graphward.core.errors import InputError
from graphward.core.seeds import stream
from graphward.graph.inputs import Inputs
from graphward.models.engine.fitting import fit
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject, local_subject
from graphward.tasks.classes import one_hot
from graphward.tracks.extraction.run import access_for, run_extraction


def gathered(subject, attack, **threat):
    view, endpoint = access_for(subject, Threat(**threat), 0)
    return view, endpoint, attack.gather(view, endpoint, stream(0))


def test_mea0_synthesises_missing_features_by_wus_formula(demo_subject):
    view, _, data = gathered(demo_subject, mea.Mea0(), queries=20, x_ratio=0.4)
    hops, x = shortest_path(view.graph.adjacency, unweighted=True), dense(view.graph.x)
    expected = x.copy()
    for u in np.flatnonzero((hops[data.nodes] == 1).any(axis=0) & ~view.has_features):
        for distance, share in ((1, 0.8), (2, 0.2)):
            sources = np.flatnonzero((hops[u] == distance) & view.has_features)
            for v in sources:
                expected[u] += share * x[v] / np.sqrt(len(sources) * (hops[v] == distance).sum())
    assert (expected != x).any()
    np.testing.assert_allclose(dense(data.inputs.x), expected, atol=1e-5)


def test_mea1_links_the_most_similar_rows():
    x = np.random.default_rng(0).random((50, 6)).astype(np.float32)
    nearest = np.argsort(-cosine_similarity(x), axis=1)[:, 1:4]
    expected = {tuple(sorted((u, v))) for u in range(50) for v in nearest[u]}
    assert set(map(tuple, mea_graphs.similarity_graph(x, 3).edges.T)) == expected


def test_mea2_needs_no_features_and_serves_one_graph(demo_subject):
    theft = run_extraction(demo_subject, mea.Mea2(), Threat(budget=1, regime="a_only"), 0)
    assert theft.record.metrics["kappa"] > 0.4
    with pytest.raises(InputError, match="knows only"):
        theft.surrogate.logits(demo_subject.graph.inputs.subgraph(np.arange(10)))


def test_mea3_trains_on_a_connected_cut_of_the_pool_alone(demo_subject):
    view, endpoint, data = gathered(demo_subject, mea.Mea3(), queries=60)
    (shadow,) = endpoint.looked_up
    assert data.inputs.fingerprint == view.graph.subgraph(shadow).fingerprint
    assert data.inputs.edges.size > 2 * view.graph.subgraph(view.pool[:60]).edges.size


@pytest.mark.parametrize("attack", [mea.Mea4(), mea.Mea5()])
def test_mea4_and_mea5_share_the_budget_with_a_disjoint_shadow(demo_subject, attack):
    view, endpoint, data = gathered(demo_subject, attack, queries=60)
    own, shadow = endpoint.looked_up
    assert (len(own), len(shadow), len(np.intersect1d(own, shadow))) == (30, 30, 0)
    own_nodes = view.graph.nodes if isinstance(attack, mea.Mea4) else 30
    assert data.inputs.nodes == own_nodes + 30
    assert data.inputs.adjacency[:own_nodes, own_nodes:].nnz == 0


def test_advmea_draws_counts_columns_and_values_from_the_priors():
    examples = np.zeros((40, 30), dtype=np.float32)
    examples[:, 0] = 0.25
    examples[np.arange(40), 1 + np.arange(40) % 10] = 0.5
    drawn = dense(advmea.draw_from_priors(sparse.csr_array(examples), 2000, stream(0)))
    assert ((drawn != 0).sum(axis=1) == 2).all() and not drawn[:, 11:].any()
    assert set(drawn[:, 0]) == {0, 0.25} and set(drawn[:, 5]) == {0, 0.5}
    # Column 0 holds half of the mass: it is drawn first, or else second out of the 76 left.
    assert (drawn[:, 0] != 0).mean() == pytest.approx(0.5 + 0.5 * 40 / 76, abs=0.03)


def test_advmea_submits_complete_graphs(demo_subject):
    _, _, data = gathered(demo_subject, advmea.AdvMea(), queries=200)
    _, component = sparse.csgraph.connected_components(data.inputs.adjacency)
    made_up = component != component[0]
    assert made_up.sum() > 60
    assert (data.inputs.degrees == np.bincount(component)[component] - 1)[made_up].all()


def test_cega_pagerank_solves_the_dense_equation():
    graph = Inputs(np.ones((30, 1))).with_edges(np.random.default_rng(0).integers(27, size=(2, 50)))
    links = dense(graph.adjacency).astype(float)
    links[graph.degrees == 0] = 1
    walk = links / links.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(30) - 0.85 * walk.T, np.full(30, 0.15 / 30))
    np.testing.assert_allclose(cega.pagerank(graph), expected, atol=1e-4)


def test_cega_moves_weight_from_centrality_to_uncertainty_and_diversity():
    scores = np.array([3.0, 2, 1]), np.array([1.0, 2, 3]), np.array([1.0, 3, 2])
    np.testing.assert_allclose(cega.rank_sum(*scores, 0), [0.4, 1.0, 1.6])
    late = 0.644491 * np.array([0, 1, 2]) + 0.355509 * np.array([2, 1, 0])
    np.testing.assert_allclose(
        cega.rank_sum(*scores, 1), np.add(late, [0.252848, 0, 0.126424]), atol=1e-5
    )


def test_cega_queries_more_central_nodes_than_chance(demo_subject):
    view, _, data = gathered(demo_subject, cega.Cega(), queries=60)
    assert view.graph.degrees[data.nodes].mean() > 1.3 * view.graph.degrees[view.pool].mean()


def test_realistic_adds_only_similar_pairs_with_one_queried_end(demo_subject):
    view, _, data = gathered(demo_subject, Realistic(similarity=0.25), queries=40)
    added = np.stack(sparse.triu(data.inputs.adjacency > view.graph.adjacency).nonzero())
    candidates = Realistic(similarity=0.25).candidate_pairs(view, data.nodes)
    assert 0 < added.shape[1] < candidates.shape[1]
    assert (np.isin(added, data.nodes).sum(axis=0) == 1).all()
    assert (cosine_similarity(view.graph.x)[added[0], added[1]] > 0.25 - 1e-6).all()


def test_dfea_can_read_nothing_of_the_graph_and_differs_by_loss(demo_subject):
    sets = [
        gathered(demo_subject, attack, queries=100, regime=regime)[2]
        for attack, regime in ((dfea.Dfea1(real_rows=False), "both"), (dfea.Dfea3(), "data_free"))
    ]
    assert sets[0].inputs.fingerprint == sets[1].inputs.fingerprint
    assert (sets[0].answers > 0).all()
    assert ((sets[1].answers > 0).sum(axis=1) == 1).all()
    for data in sets:
        np.testing.assert_allclose(data.answers.sum(axis=0), 1, rtol=1e-5)

    def surrogate(attack):
        return run_extraction(demo_subject, attack, Threat(queries=50), 0).surrogate

    assert surrogate(dfea.Dfea2()).recipe.arch == "sage"
    assert surrogate(dfea.Dfea3()).fingerprint != surrogate(dfea.Dfea3(consistency=0)).fingerprint


@pytest.mark.parametrize("queries", [50, 100, 1000])
def test_dfea_covers_every_feature_at_any_budget_with_rows_of_one_sum(cora_subject, queries):
    x = dense(gathered(cora_subject, dfea.Dfea1(), queries=queries, regime="data_free")[2].inputs.x)
    assert (x != 0).any(axis=0).all()
    assert np.median(abs(x).sum(axis=1)) == pytest.approx(8)


def test_dfea_resamples_granted_rows_of_the_pool_unless_they_are_too_few(demo_subject):
    view, _, data = gathered(demo_subject, dfea.Dfea2(), queries=200, x_ratio=0.2, a_ratio=0)
    granted = dense(view.graph.x[view.pool[view.has_features[view.pool]]])
    assert 20 <= len(granted) < 200
    assert set(map(bytes, dense(data.inputs.x))) == set(map(bytes, granted))
    for signed in (True, False):
        attack = dfea.Dfea2(signed=signed)
        data = gathered(demo_subject, attack, queries=200, x_ratio=0.01, a_ratio=0)[2]
        assert (data.inputs.x.min() < 0) == signed
        assert len(set(map(bytes, dense(data.inputs.x)))) == 200


@pytest.mark.parametrize("name", ["dfea1", "dfea2", "dfea3"])
def test_dfea_copies_a_target_whose_biases_decide_the_class_of_small_rows(demo_subject, name):
    graph, first = demo_subject.graph, "convs.0.lin.weight"
    larger = replace(graph, inputs=graph.inputs.with_features(30 * graph.inputs.x))
    target = demo_subject.model.with_weights({first: demo_subject.model.weights()[first] / 30})
    attack = registry.create("extraction", name, {"recipe.epochs": 40})
    threat = Threat(budget=1, regime="data_free")
    theft = run_extraction(local_subject(larger, target, {}), attack, threat, 0, independent=False)
    assert theft.record.metrics["fidelity"] > theft.record.controls["majority"] + 0.25


def test_twins_stand_for_self_loops_in_graphsage(demo):
    import torch
    from plain_model import to_pyg

    graph, nodes, recipe = demo.inputs.subgraph(np.arange(200)), np.arange(200), Recipe(arch="sage")
    network = fit(recipe.changed({"epochs": 3}), graph, nodes, one_hot(nodes % 3, 3), stream(0))
    looped = torch.tensor(np.hstack([graph.edge_index, [nodes, nodes]]))
    expected = to_pyg(network)(torch.tensor(dense(graph.x)), looped).detach()
    twinned = network.logits(dfea.with_self_loops(graph, recipe), nodes)
    np.testing.assert_allclose(twinned, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("spelling", "name"), [("MEA0", "mea0"), ("DFEA_II", "dfea2"), ("AdvMEA", "advmea")]
)
def test_the_papers_spellings_work(spelling, name):
    assert registry.name_of(registry.create("extraction", spelling)) == name


def test_dfea_copies_a_target_of_few_columns_with_its_biases(demo):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(demo.inputs.nodes, 6)).astype(np.float32)
    y = (x[:, 0] + x[:, 1] > 1.2).astype(np.int64)  # no line through the origin parts these
    graph = replace(demo, inputs=Inputs(x), y=y, class_names=("low", "high"))
    threat = Threat(queries=500, regime="data_free")
    theft = run_extraction(default_subject(graph), dfea.Dfea1(), threat, 0, independent=False)
    assert theft.record.metrics["kappa"] > 0.7
