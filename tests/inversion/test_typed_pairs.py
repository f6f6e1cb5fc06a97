"""Scoring on the pairs that relations allow, against scikit-learn on the listed pairs."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphward.attacks.inversion.scores import Listed, Product
from graphward.graph.inputs import typed_inputs
from graphward.graph.labelled import Graph, Split
from graphward.tracks.inversion.pairs import space as pair_space
from graphward.tracks.inversion.pairs.metrics import score_pairs
from graphward.tracks.inversion.pairs.search import top_pairs
from graphward.tracks.inversion.pairs.space import DEFAULT, Limits, PairSpace

COUNTS = {"user": 50, "item": 70, "tag": 9}
BUYS, VIEWS = ("user", "buys", "item"), ("user", "views", "item")
KNOWS = ("user", "knows", "user")
NODES = sum(COUNTS.values())


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(pair_space, "TILE_SIDE", 17)


def _shop(relation, rng):
    edges = {
        key: np.stack([rng.integers(COUNTS[end], size=120) for end in key[::2]])
        for key in (BUYS, VIEWS, KNOWS)
    }
    y = np.where(np.arange(NODES) < 50, np.arange(NODES) % 2, -1)
    split, ids = Split(*[np.arange(0)] * 4), np.arange(NODES).astype(str)
    return Graph("shop", typed_inputs(COUNTS, edges), y, ("a", "b"), ids, split, relation=relation)


def _listed_pairs(graph, sources):
    """Every scored pair, and whether it is an edge."""
    edges = {r.key: set(map(frozenset, r.index.T.tolist())) for r in graph.inputs.kinds.relations}
    everything = set().union(*edges.values())
    private = edges[graph.relation] if graph.relation else everything
    others = range(50, 120) if graph.relation else range(120)
    pairs = [
        (u, v)
        for u in range(50)
        for v in others
        if u < v and {u, v} & set(sources) and ({u, v} in private or {u, v} not in everything)
    ]
    return np.array(pairs).T, np.array([set(pair) in private for pair in pairs])


@pytest.mark.parametrize("relation", [None, BUYS])
@pytest.mark.parametrize("form", ["product", "listed"])
@pytest.mark.parametrize("covered", [NODES, 60])
def test_only_allowed_pairs_count(relation, form, covered):
    rng = np.random.default_rng(0)
    graph, sources = _shop(relation, rng), rng.permutation(NODES)[:covered]
    if form == "product":
        scores = Product(rng.normal(size=(NODES, 4)) + graph.inputs.degrees[:, None] / 5)
    else:
        scores = Listed(NODES, rng.integers(NODES, size=(2, 3000)), rng.random(3000))
    space = PairSpace.on(graph, scores.covering(sources))
    pairs, is_edge = _listed_pairs(graph, sources)
    values = scores.pairs(*pairs).astype(np.float32)
    scored = score_pairs(scores, graph, space, DEFAULT, rng)
    best = np.argsort(-values)[: is_edge.sum()]

    assert (space.size, space.is_partial) == (len(values), covered < NODES)
    assert scored.metrics["auc"] == pytest.approx(roc_auc_score(is_edge, values))
    assert scored.metrics["precision_at_edges"] == pytest.approx(is_edge[best].mean())
    assert np.array_equal(top_pairs(scores, space, len(best), DEFAULT, rng).pairs, pairs[:, best])
    rows = {row["name"]: row for row in scored.curves["exposure_by_relation"]}
    assert len(rows) == (1 if relation else 3)
    bought = graph.inputs.kinds.relation(BUYS).holds(pairs, NODES)
    assert rows["user,buys,item"]["recall"] == pytest.approx(bought[best].sum() / bought.sum())


def test_a_sample_of_allowed_pairs_brackets_the_exact_figure():
    rng = np.random.default_rng(1)
    graph = _shop(BUYS, rng)
    scores = Product(rng.normal(size=(NODES, 4)) + graph.inputs.degrees[:, None] / 5)
    space, limits = PairSpace.on(graph, scores), Limits(exact_pairs=100, sampled_pairs=1000)
    low, high = score_pairs(scores, graph, space, limits, rng).intervals["auc"]
    assert low < score_pairs(scores, graph, space, DEFAULT, rng).metrics["auc"] < high < low + 0.2
