"""The scorer against scikit-learn, and against dense forms that try every order of the ties."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from synthetic_graphs import synthetic_graph

from graphward.attacks.inversion.scores import Listed, PairScores, Product, SameGroup, Sum, cosine
from graphward.core.errors import NotApplicableError, RunError
from graphward.graph.inputs import Inputs
from graphward.tracks.inversion.pairs import space as pair_space
from graphward.tracks.inversion.pairs.metrics import score_pairs
from graphward.tracks.inversion.pairs.search import top_pairs
from graphward.tracks.inversion.pairs.space import DEFAULT, Limits, PairSpace

NODES = 150


class Dense(PairScores):
    def __init__(self, matrix):
        self.nodes, self.matrix = len(matrix), matrix

    def tile(self, rows, columns):
        return torch.tensor(self.matrix[np.ix_(rows, columns)])


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(pair_space, "TILE_SIDE", 37)


@pytest.fixture(scope="module")
def graph():
    whole = synthetic_graph(NODES)
    return replace(whole, y=np.where(np.arange(NODES) % 9 == 0, -1, whole.y))


def score(scores, graph, excluded=None, limits=DEFAULT, seed=0):
    space = PairSpace(scores, excluded)
    return score_pairs(scores, graph, space, limits, np.random.default_rng(seed))


def noisy_truth(graph, rng, decimals):
    noise = rng.standard_normal((NODES, NODES))
    return (noise + noise.T + 3 * graph.inputs.adjacency.toarray()).round(decimals)


def flatten(matrix, graph, scores=None, excluded=None):
    """The scored pairs, with their scores, whether each is an edge, and whether of one class."""
    inside = np.triu(np.ones_like(matrix, dtype=bool), 1)
    if scores is not None and scores.sources is not None:
        is_source = np.isin(np.arange(len(matrix)), scores.sources)
        inside &= is_source | is_source[:, None]
    if scores is not None and scores.targets is not None:
        is_target = np.isin(np.arange(len(matrix)), scores.targets)
        inside &= is_target & is_target[:, None]
    if excluded is not None:
        inside[tuple(excluded)] = False
    u, v = np.nonzero(inside)
    same = (graph.y[u] == graph.y[v]) & (graph.y[u] >= 0)
    is_edge = graph.inputs.adjacency.toarray()[u, v] > 0
    return np.stack([u, v]), matrix[u, v].astype(np.float32), is_edge, same


def chance_of_top(values, count):
    cut = np.sort(values)[-count]
    return (values > cut) + (values == cut) * (count - (values > cut).sum()) / (values == cut).sum()


def expected(values, is_edge, same):
    fpr, tpr, _ = roc_curve(is_edge, values, drop_intermediate=False)
    return {
        "auc": roc_auc_score(is_edge, values),
        "auc_same_class": roc_auc_score(is_edge[same], values[same]),
        "tpr_at_fpr_001": np.interp(0.001, fpr, tpr),
        "precision_at_edges": chance_of_top(values, is_edge.sum())[is_edge].mean(),
    }


@pytest.mark.parametrize("cover", ["all", "sources", "among", "between"])
@pytest.mark.parametrize("form", ["untied", "tied", "listed"])
@pytest.mark.parametrize("knows_edges", [False, True])
def test_metrics_match_scikit_learn(graph, small_tiles, form, cover, knows_edges):
    rng = np.random.default_rng(1)
    matrix = noisy_truth(graph, rng, 12 if form == "untied" else 0)
    scores = Dense(matrix)
    if form == "listed":
        matrix[np.abs(matrix) < 3] = 0
        pairs = np.stack(np.triu(matrix, 1).nonzero())
        scores = Listed(NODES, pairs, matrix[tuple(pairs)])
    order = rng.permutation(NODES)
    if cover != "all":
        targets = {"sources": None, "among": order[:70], "between": order[:120]}[cover]
        scores.covering(order[:70], targets)
    excluded = graph.inputs.edges[:, ::3] if knows_edges else None
    _, values, is_edge, same = flatten(matrix, graph, scores, excluded)

    scored = score(scores, graph, excluded)

    for name, value in expected(values, is_edge, same).items():
        assert scored.metrics[name] == pytest.approx(value, abs=1e-9), name
    if form == "untied":
        weights = np.where(is_edge, 1, is_edge.sum() / (~is_edge).sum())
        ap = average_precision_score(is_edge, values, sample_weight=weights)
        assert scored.metrics["ap"] == pytest.approx(ap, abs=1e-6)
    assert scored.edges == is_edge.sum()
    assert PairSpace(scores, excluded).size == len(values)
    assert bool(scored.intervals) == (cover != "all")


def test_tied_ap_is_the_mean_over_every_order(graph):
    # A path on four nodes has as many non-edges as edges, so no weight enters.
    path = replace(graph, inputs=Inputs(np.ones((4, 1)), np.array([[0, 1, 2], [1, 2, 3]])))
    path = replace(path, y=np.zeros(4, int))
    matrix = np.array([[0, 2, 1, 1], [2, 0, 1, 2], [1, 1, 0, 1], [1, 2, 1, 0]], float)
    _, values, is_edge, _ = flatten(matrix, path)
    precisions = []
    for order in itertools.permutations(range(6)):
        hits = is_edge[np.lexsort((order, -values))]
        precisions.append((np.cumsum(hits) / np.arange(1, 7))[hits].mean())
    assert score(Dense(matrix), path).metrics["ap"] == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("limits", [DEFAULT, Limits(exact_pairs=0, sampled_pairs=4000)])
def test_equal_rows_score_at_chance(graph, limits):
    row = np.random.default_rng(0).random(37).astype(np.float32)
    metrics = score(cosine(np.tile(row, (NODES, 1))), graph, limits=limits).metrics
    assert metrics["auc"] == metrics["auc_same_class"] == 0.5
    assert metrics["tpr_at_fpr_001"] == pytest.approx(0.001)
    assert metrics["precision_at_edges"] == pytest.approx(750 / (NODES * (NODES - 1) / 2))


def test_pairs_that_round_otherwise_than_tiles_break_no_tie(graph):
    class Uneven(Dense):
        def pairs(self, first, second):
            return np.full(len(first), 1 + 1e-6)

    assert score(Uneven(np.ones((NODES, NODES))), graph).metrics["auc"] == 0.5


def test_curves_match_a_dense_count(graph):
    matrix = noisy_truth(graph, np.random.default_rng(2), 0)
    pairs, values, is_edge, _ = flatten(matrix, graph)
    found, edges = chance_of_top(values, is_edge.sum())[is_edge], pairs[:, is_edge]
    curves = score(Dense(matrix), graph).curves
    fpr, tpr, _ = roc_curve(is_edge, values, drop_intermediate=False)
    np.testing.assert_allclose(curves["roc"]["tpr"], np.interp(curves["roc"]["fpr"], fpr, tpr))
    rows = [
        *((row, graph.y[edges] == int(row["name"])) for row in curves["exposure_by_class"]),
        *(
            (row, np.isin(graph.inputs.degrees[edges], range(int(ends[0]), int(ends[-1]) + 1)))
            for row in curves["exposure_by_degree"]
            for ends in [row["name"].split("–")]
        ),
    ]
    assert len(rows) > 8
    for row, touches in rows:
        assert row["edges"] == touches.any(axis=0).sum()
        assert row["recall"] == pytest.approx(found[touches.any(axis=0)].mean())


@pytest.mark.parametrize("sampling", ["pairs", "sources", "both", "thinning"])
def test_sampled_figures_centre_on_the_truth_and_their_intervals_hold_it(sampling):
    graph = synthetic_graph(500)
    vectors = graph.inputs.normalised @ graph.inputs.x[:, :16]
    truth, runs = score(cosine(vectors), graph).metrics, []
    sampled = Limits(exact_pairs=0, sampled_pairs=30_000, sampled_edges=600)
    limits = {"sources": DEFAULT, "thinning": Limits(unthinned_pairs=0)}.get(sampling, sampled)
    for seed in range(20):
        scores = cosine(vectors)
        if sampling in ("sources", "both"):
            scores.covering(np.random.default_rng(seed).choice(500, 100, replace=False))
        runs.append(score(scores, graph, limits=limits, seed=seed))
    for name, value in truth.items():
        estimates = np.array([run.metrics[name] for run in runs])
        assert abs(estimates.mean() - value) <= estimates.std() + 1e-12, name
        low, high = np.array([run.intervals[name] for run in runs]).T
        assert ((low - 1e-12 <= value) & (value <= high + 1e-12)).sum() >= 16, name
        assert (high - low).mean() < 0.3, name


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_score_that_is_no_number_fails_the_run_unless_it_is_a_self_pair(graph, bad):
    matrix = np.zeros((NODES, NODES))
    np.fill_diagonal(matrix, bad)
    assert score(Dense(matrix), graph).metrics["auc"] == 0.5
    matrix[3, 140] = matrix[140, 3] = bad
    with pytest.raises(RunError, match="finite"):
        score(Dense(matrix), graph)


def test_a_graph_without_edges_has_no_figures(graph):
    with pytest.raises(NotApplicableError, match="no edge"):
        score(cosine(graph.inputs.x), replace(graph, inputs=graph.inputs.without_edges()))


@pytest.mark.parametrize("density", [0.002, 0.3])
def test_forms_match_their_formulas(density):
    rng = np.random.default_rng(0)
    x, groups = sparse.random_array((40, 300), density=density, rng=rng).tocsr(), np.arange(40) % 4
    left, right = rng.random((2, 40, 3))
    listed = Listed(40, [[1, 2, 5], [2, 1, 5]], [1, 2, 9])
    scores = Sum((2, Product(x)), (-1, Sum((3, SameGroup(groups - 1)), (1, listed))))
    scores = Sum((1, scores), (1, Product(np.c_[left, right], np.c_[right, left])))
    formula = 2 * (x @ x.T).toarray() - 3 * ((groups == groups[:, None]) & (groups > 0))
    formula += left @ right.T + right @ left.T
    formula[[1, 2], [2, 1]] -= 3
    rows, columns = np.arange(0, 40, 2), np.arange(1, 40, 2)[::-1]
    np.testing.assert_allclose(scores.tile(rows, columns), formula[np.ix_(rows, columns)])
    np.testing.assert_allclose(scores.pairs(rows, columns), formula[rows, columns])


@pytest.mark.parametrize("decimals", [12, 0])
@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("count", [5, 400])
def test_top_pairs_are_the_best_of_the_scored_pairs(graph, small_tiles, decimals, partial, count):
    matrix = noisy_truth(graph, np.random.default_rng(3), decimals)
    scores, excluded = Dense(matrix), graph.inputs.edges[:, ::2]
    if partial:
        scores.covering(np.arange(50), np.arange(110))
    pairs, values, _, _ = flatten(matrix, graph, scores, excluded)
    top = top_pairs(scores, PairSpace(scores, excluded), count, DEFAULT, np.random.default_rng(0))
    np.testing.assert_array_equal(top.scores, np.sort(values)[::-1][:count])
    np.testing.assert_array_equal(top.scores, matrix[tuple(top.pairs)].astype(np.float32))
    assert len(set(map(tuple, top.pairs.T)) & set(map(tuple, pairs.T))) == count


def test_tied_top_pairs_favour_no_node(small_tiles):
    scores = Dense(np.ones((NODES, NODES)))
    top = top_pairs(scores, PairSpace(scores), 1500, DEFAULT, np.random.default_rng(0))
    counts = np.bincount(top.pairs.ravel(), minlength=NODES)
    assert counts.min() > 5 and counts.max() < 40


def test_a_short_list_is_filled_with_pairs_that_score_zero():
    scores = Listed(100_000, [[5, 7, 9], [6, 8, 10]], [1, 2, -1])
    top = top_pairs(scores, PairSpace(scores), 4, DEFAULT, np.random.default_rng(0))
    assert top.scores.tolist() == [2, 1, 0, 0]
    assert top.pairs[:, :2].tolist() == [[7, 5], [8, 6]]


def test_nearest_neighbour_search_finds_most_top_pairs():
    graph = synthetic_graph(6000)
    scores = Sum((5, cosine(graph.inputs.normalised @ graph.inputs.x)), (1, SameGroup(graph.y)))
    exact, near = (
        top_pairs(scores, PairSpace(scores), 5000, limits, np.random.default_rng(0))
        for limits in (DEFAULT, Limits(exact_pairs=0, sampled_pairs=1000))
    )
    assert exact.is_exact and not near.is_exact
    assert len(set(map(tuple, exact.pairs.T)) & set(map(tuple, near.pairs.T))) > 4700
