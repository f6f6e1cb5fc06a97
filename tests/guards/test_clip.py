"""The guard that holds callers' features to their real range."""

import json

import numpy as np
import pytest
import torch
from rare_class import THRESHOLD, OneLogit, rare_class_data, scores, trained
from scipy import sparse

import graphward
from graphward.core.arrays import column_range, dense
from graphward.defenses.guards.clip import FeatureRange

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")
NODES = np.arange(400)


@pytest.fixture(scope="module")
def data():
    return rare_class_data()


@pytest.fixture(scope="module")
def model(data):
    return trained(data)


@pytest.fixture(scope="module")
def wild(data, model):
    """Features far outside the range, and what plain torch answers once they are clamped."""
    x, held = 30 * data.x.flip(0), data.clone()
    held.x = torch.clamp(x, data.x.min(dim=0).values, data.x.max(dim=0).values)
    return x, scores(model, held)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_dense_and_sparse_rows_are_clipped_alike(form, seed):
    rng = np.random.default_rng(seed)
    real, given = (rng.normal(size=(2, 20, 6)) * (rng.random((2, 20, 6)) < 0.3)).astype("f4")
    real[:, 0] += 10 * (seed % 2)  # a range that leaves out zero
    bounds, rows = FeatureRange(*column_range(form(real))), form(5 * given)
    expected = np.clip(5 * given, real.min(axis=0), real.max(axis=0))
    np.testing.assert_array_equal(dense(bounds.clipped(rows)), expected)
    np.testing.assert_array_equal(dense(rows), 5 * given)
    assert bounds.clipped(own := form(real)) is own


@pytest.mark.parametrize("is_stored", [False, True])
def test_only_features_outside_the_range_change_an_answer(data, model, wild, is_stored, tmp_path):
    service = graphward.Guarded(model, data, ["clip"])
    if is_stored:
        graphward.protect(data, model, defense="clip", out=tmp_path)
        service = graphward.Guarded(tmp_path, data, [], code=OneLogit)
    x, expected = wild
    np.testing.assert_allclose(service.lookup(NODES)[:, 1], scores(model, data), atol=1e-5)
    np.testing.assert_allclose(service.probe(x)[:, 1], expected, atol=1e-5)
    np.testing.assert_allclose(service.submit(x, data.edge_index)[:, 1], expected, atol=1e-5)
    with pytest.raises(graphward.InputError, match="features"):
        service.submit(x[:, 1:], data.edge_index)


@pytest.mark.parametrize("names", [("clip", "top1"), ("top1", "clip")])
def test_a_folder_holds_clip_and_top1_in_either_order(data, model, wild, names, tmp_path):
    first, both = tmp_path / "first", tmp_path / "both"
    graphward.protect(data, model, defense=names[0], threshold=THRESHOLD, out=first)
    graphward.protect(data, first, defense=names[1], code=OneLogit, out=both)
    x, expected = wild
    labels = graphward.Guarded(both, data, [], code=OneLogit).probe(x)[:, 1]
    np.testing.assert_allclose(labels, expected >= THRESHOLD, atol=1e-9)
    # A release that lacks this kind names it, and opens nothing.
    assert "clipped" in [json.loads(path.read_text())["kind"] for path in both.rglob("model.json")]
