import numpy as np
import pytest

from graphward.core.arrays import dense
from graphward.graph.inputs import typed_inputs, undirected

WROTE, BY, CITES = (
    ("author", "wrote", "paper"),
    ("paper", "by", "author"),
    ("paper", "cites", "paper"),
)


def _library(seed=0):
    rng = np.random.default_rng(seed)
    wrote = np.stack([rng.integers(0, 4, 9), rng.integers(0, 6, 9)])
    edges = {WROTE: wrote, BY: wrote[::-1], CITES: rng.integers(0, 6, (2, 5))}
    nodes = {"author": rng.random((4, 2)), "venue": 2, "paper": rng.random((6, 3))}
    return typed_inputs(nodes, edges), nodes, edges


def test_types_are_blocks_of_nodes_and_columns():
    inputs, nodes, edges = _library()
    kinds = inputs.kinds
    assert [kinds.range_of(name) for name in nodes] == [range(4), range(4, 6), range(6, 12)]
    assert [len(kinds.columns_of(name)) for name in nodes] == [2, 0, 3]
    assert np.allclose(dense(inputs.x)[6:, 2:], nodes["paper"])
    assert not dense(inputs.x)[4:, :2].any()
    for key, index in edges.items():
        assert np.array_equal(kinds.within_type[kinds.relation(key).index], index)
    assert [relation.key for relation in kinds.distinct_relations] == [WROTE, CITES]


def test_no_type_needs_features():
    inputs = typed_inputs({"user": 2, "item": 3}, {("user", "rates", "item"): [[0, 1], [2, 0]]})
    assert inputs.x.shape == (5, 0)
    assert inputs.edges.tolist() == [[0, 1], [4, 2]]


@pytest.mark.parametrize("seed", range(5))
def test_edges_stay_the_union_of_the_relations(seed):
    inputs, rng = _library(seed)[0], np.random.default_rng(seed)
    for changed in (
        inputs.subgraph(rng.permutation(12)[:8]),
        inputs.with_edges(rng.integers(0, 12, (2, 40))),
        inputs.without_edges(),
        inputs.with_features(inputs.x * 2),
    ):
        kinds = changed.kinds
        assert np.array_equal(changed.edges, undirected(kinds.all_edges, changed.nodes))
        for relation in kinds.relations:
            for name, ends in zip(relation.key[::2], relation.index, strict=True):
                assert np.isin(ends, kinds.nodes_of(name)).all()
        assert np.array_equal(kinds.relation(WROTE).index, kinds.relation(BY).index[::-1])


def test_the_fingerprint_tells_relations_apart():
    _, nodes, edges = _library()
    turned = {**edges, CITES: edges[CITES][::-1]}
    assert typed_inputs(nodes, edges).fingerprint != typed_inputs(nodes, turned).fingerprint
