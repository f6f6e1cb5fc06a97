"""The noise itself, against dense forms and the definition of differential privacy."""

import itertools
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from graphward.core.errors import InputError
from graphward.defenses.privacy.aggregation import NoisyAggregation, discrete_laplace
from graphward.defenses.privacy.noised_graph import EdgeRand, LapGraph
from graphward.defenses.privacy.noised_sums import vote_counts
from graphward.defenses.privacy.pairs import draw_distinct, numbers_of, pair_count, pairs_of
from graphward.graph.inputs import Inputs, undirected


def dense_edgerand(edges, pairs, mechanism, rng):
    present = np.isin(np.arange(pairs), edges)
    replaced = rng.random(pairs) < 2 / (np.exp(mechanism.epsilon) + 1)
    return np.flatnonzero(np.where(replaced, rng.random(pairs) < 0.5, present))


def dense_lapgraph(edges, pairs, mechanism, rng):
    for_count = mechanism.count_share * mechanism.epsilon
    count = np.clip(round(len(edges) + rng.laplace(0, 1 / for_count)), 0, pairs)
    noise = rng.laplace(0, 1 / (mechanism.epsilon - for_count), pairs)
    return np.argsort(-(np.isin(np.arange(pairs), edges) + noise))[:count]


def outcomes(draw, trials):
    """How often each of the 64 graphs on four nodes comes out."""
    return np.bincount([int((2 ** draw()).sum()) for _ in range(trials)], minlength=64)


@pytest.mark.parametrize("nodes", [2, 3, 17])
def test_pairs_are_numbered_in_order(nodes):
    pairs = np.stack(np.triu_indices(nodes, 1))
    assert np.array_equal(numbers_of(pairs, nodes), np.arange(pair_count(nodes)))
    assert np.array_equal(pairs_of(np.arange(pair_count(nodes)), nodes), pairs)


def test_numbering_is_exact_on_a_million_nodes():
    nodes = 10**6
    pairs = np.array([[0, 0, 499_999, nodes - 2], [1, nodes - 1, 500_000, nodes - 1]])
    assert numbers_of(pairs, nodes)[-1] == pair_count(nodes) - 1
    assert np.array_equal(pairs_of(numbers_of(pairs, nodes), nodes), pairs)


@pytest.mark.parametrize("count", [2, 4])
def test_every_free_set_is_equally_likely(count):
    rng, taken = np.random.default_rng(0), np.array([0, 3, 4])
    sets = dict.fromkeys(itertools.combinations([1, 2, 5, 6, 7], count), 0)
    for _ in range(2000):
        sets[tuple(draw_distinct(8, count, rng, taken))] += 1
    assert stats.chisquare(list(sets.values())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("mechanism", "dense_form"),
    [
        (EdgeRand(epsilon=1), dense_edgerand),
        (LapGraph(epsilon=2, count_share=0.4), dense_lapgraph),
    ],
)
def test_released_graphs_follow_the_dense_form(mechanism, dense_form):
    rng, edges = np.random.default_rng(0), np.array([1, 4])
    ours = outcomes(lambda: mechanism.release(edges, 6, rng), 4000)
    theirs = outcomes(lambda: dense_form(edges, 6, mechanism, rng), 4000)
    common = ours + theirs >= 10
    assert stats.chi2_contingency([ours[common], theirs[common]]).pvalue > 1e-3
    stronger = mechanism.changed({"epsilon": mechanism.epsilon * 0.6})
    other = outcomes(lambda: dense_form(edges, 6, stronger, rng), 4000)
    assert stats.chi2_contingency([ours[common], other[common]]).pvalue < 1e-6


def test_lapgraph_keeps_as_many_true_edges_as_the_dense_form():
    rng, mechanism = np.random.default_rng(1), LapGraph(epsilon=5, count_share=0.1)
    edges = np.sort(rng.choice(20_000, 300, replace=False))
    ours = [np.isin(mechanism.release(edges, 20_000, rng), edges).sum() for _ in range(150)]
    theirs = [
        np.isin(dense_lapgraph(edges, 20_000, mechanism, rng), edges).sum() for _ in range(150)
    ]
    assert stats.ttest_ind(ours, theirs).pvalue > 1e-3


@pytest.mark.parametrize("mechanism", [EdgeRand(epsilon=16), LapGraph(epsilon=4)])
def test_memory_follows_the_edges_not_the_pairs(mechanism):
    rng, pairs = np.random.default_rng(0), pair_count(10**6)
    edges = np.unique(rng.integers(pairs, size=50_000))
    tracemalloc.start()
    released = mechanism.release(edges, pairs, rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert (np.diff(released) > 0).all() and 49_000 < len(released) < 110_000


def test_a_graph_too_large_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"about 134,470,\d{3},\d{3} edges.* GB.*lapgraph"):
        EdgeRand(epsilon=1).release(np.arange(5), pair_count(10**6), np.random.default_rng(0))


@pytest.mark.parametrize("edges", [[], [0], [0, 1, 2]])
def test_empty_and_complete_graphs(edges):
    edges, rng = np.array(edges, dtype=np.int64), np.random.default_rng(0)
    for mechanism in (EdgeRand, LapGraph):
        assert np.array_equal(mechanism(epsilon=1e5).release(edges, 3, rng), edges)
        for _ in range(20):
            assert set(mechanism(epsilon=0.01).release(edges, 3, rng)) <= {0, 1, 2}


def test_one_edge_moves_the_counts_by_two():
    rng = np.random.default_rng(0)
    edges, votes = undirected(rng.integers(30, size=(2, 90)), 30), rng.integers(4, size=30)
    counts = vote_counts(edges, votes, 3)
    assert np.array_equal(counts, Inputs(np.eye(30), edges).adjacency @ np.eye(4)[votes])
    for at in range(edges.shape[1]):
        assert np.abs(counts - vote_counts(np.delete(edges, at, 1), votes, 3)).sum() == 2


def test_discrete_laplace_has_scipys_distribution():
    draws = discrete_laplace(0.7, (100_000,), np.random.default_rng(0))
    values = np.arange(-4, 5)
    shares = (draws[:, None] == values).mean(axis=0)
    assert shares == pytest.approx(stats.dlaplace(0.7).pmf(values), abs=0.004)


@pytest.mark.parametrize("hops", [1, 2])
def test_the_most_telling_event_has_a_ratio_of_exactly_epsilon(hops):
    """Many disjoint pairs are as many trials of one edge, over all the hops together."""
    mechanism, rng = NoisyAggregation(epsilon=2, hops=hops), np.random.default_rng(0)
    pairs, votes = np.arange(400_000).reshape(2, -1), np.zeros(400_000, np.int64)

    def chance(edges):
        counts = [mechanism.release(edges, votes, 1, rng)[:, 0] for _ in range(hops)]
        return np.all([own[pairs] >= 1 for own in counts], axis=(0, 1)).mean()

    assert np.log(chance(pairs) / chance(pairs[:, :0])) == pytest.approx(2, abs=0.06)
