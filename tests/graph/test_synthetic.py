import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from synthetic_graphs import synthetic_graph, write_parquet

from graphward.graph.loading import load_graph


@pytest.mark.parametrize("make", [load_graph, lambda: synthetic_graph(3000)])
def test_the_edges_carry_much_of_the_signal(make):
    graph = make()
    inputs, train, test = graph.inputs, graph.split.train, graph.split.test
    alone, smoothed = (
        LogisticRegression().fit(x[train], graph.y[train]).score(x[test], graph.y[test])
        for x in (inputs.x, inputs.normalised @ (inputs.normalised @ inputs.x))
    )
    assert smoothed > max(0.8, alone + 0.2)


def test_the_demo_is_sparse_and_fixed(demo):
    assert sparse.issparse(demo.inputs.x) and demo.fingerprint == load_graph("Demo").fingerprint


def test_the_generator_is_seeded_and_heavy_tailed():
    graph = synthetic_graph(5000, seed=1)
    assert graph.inputs.x.shape == (5000, 128) and graph.inputs.degrees.mean() == 10
    assert graph.inputs.degrees.max() > 100
    assert graph.fingerprint == synthetic_graph(5000, 1).fingerprint
    assert graph.fingerprint != synthetic_graph(5000, 2).fingerprint


def test_parquet_reads_back(tmp_path):
    graph = synthetic_graph(500)
    write_parquet(graph, tmp_path / "g")
    back = load_graph(tmp_path / "g")
    assert np.array_equal(back.inputs.x, graph.inputs.x) and np.array_equal(back.y, graph.y)
    assert np.array_equal(back.inputs.edges, graph.inputs.edges)
    assert np.array_equal(back.split.test, graph.split.test) and not back.warnings
