"""What a folder remembers: its threshold, its preprocessing, and the weights inside it."""

import json
import shutil
import threading
import warnings

import numpy as np
import pytest
import torch
from rare_class import THRESHOLD, OneLogit, rare_class_data, scores, trained

import graphward
from graphward import GraphwardWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")
QUICK = {"epochs": 15}
NODES = np.arange(400)


@pytest.fixture(scope="module")
def data():
    return rare_class_data()


@pytest.fixture(scope="module")
def model(data):
    return trained(data)


@pytest.fixture(scope="module")
def folders(data, model, tmp_path_factory):
    root = tmp_path_factory.mktemp("folders")
    for name in ("round", "top1", "keyed"):
        graphward.protect(data, model, defense=name, threshold=THRESHOLD, out=root / name)
    return root


@pytest.mark.parametrize("name", ["round", "top1", "keyed"])
def test_a_reopened_folder_decides_as_the_owner_does(data, model, folders, name):
    flags = scores(model, data) >= THRESHOLD
    assert (flags != (scores(model, data) >= 0.5)).any()
    served = graphward.Guarded(folders / name, data, [], code=OneLogit).lookup(NODES)
    assert np.array_equal(served[:, 1] >= THRESHOLD, flags)
    labels = graphward.Guarded(folders / name, data, ["top1"], code=OneLogit).lookup(NODES)
    assert np.array_equal(labels[:, 1], flags)


def test_another_threshold_wins_with_a_warning_or_is_refused(data, folders):
    with pytest.warns(GraphwardWarning, match=r"decides by 0.3, and --threshold 0.6 replaces"):
        graphward.Guarded(folders / "round", data, [], code=OneLogit, threshold=0.6)
    with pytest.raises(InputError, match="cannot apply"):
        graphward.Guarded(folders / "top1", data, [], code=OneLogit, threshold=0.6)


def test_a_guarded_folder_of_format_1_keeps_its_threshold(data, model, folders, tmp_path):
    folder = shutil.copytree(folders / "round" / "model", tmp_path / "old")
    description = json.loads((folder / "model.json").read_text())
    del description["about"]["threshold"]
    (folder / "model.json").write_text(json.dumps({**description, "format": 1}))
    labels = graphward.Guarded(folder, data, ["top1"], code=OneLogit).lookup(NODES)
    assert np.array_equal(labels[:, 1], scores(model, data) >= THRESHOLD)


@pytest.mark.parametrize("fact", [{"threshold": 7}, {"preprocessing": "x"}, {"privacy": []}])
def test_a_damaged_fact_is_named(data, folders, tmp_path, fact):
    path = shutil.copytree(folders / "round" / "model", tmp_path / "bad") / "model.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "about": fact}))
    with pytest.raises(InputError, match=f"its {next(iter(fact))} cannot be understood"):
        graphward.Guarded(path.parent, data, [], code=OneLogit)


@pytest.mark.parametrize(("name", "kept"), [("round", THRESHOLD), ("top1", None)])
def test_a_copy_of_scores_keeps_the_threshold(data, folders, tmp_path, name, kept):
    record = graphward.extract(
        data, folders / name, code=OneLogit, attack="kernel", queries=40, out=tmp_path / "copy"
    )
    assert record.params["answers"] == ("scores" if kept else "labels")
    about = json.loads((tmp_path / "copy" / "model.json").read_text())["about"]
    assert about.get("threshold") == kept


def test_whoever_holds_the_folder_holds_the_weights_inside(data, model, folders):
    bare = graphward.invert(data, model, attack="weights")
    for name in ("top1", "keyed"):
        record = graphward.invert(data, folders / name, code=OneLogit, attack="weights")
        assert (record.metrics, record.controls) == (bare.metrics, bare.controls)


def scaled(data):
    data.x = (data.x - 3) / 2
    return data


def widened(data):
    return torch.cat([data.x, data.x[:, :1] ** 2], dim=1)


def clipped(data):
    return data.x.clamp(-3, 3)


@pytest.mark.parametrize("prepare", [scaled, widened, clipped])
def test_a_folder_and_all_made_from_it_refuse_a_graph_that_is_not_prepared(tmp_path, prepare):
    def prepared(raw):
        result = prepare(raw)
        raw.x = result if torch.is_tensor(result) else result.x
        return raw

    first, raw = tmp_path / "first", rare_class_data()
    graphward.train(raw, preprocess=prepare, settings=QUICK, out=first)
    ready = prepared(rare_class_data())
    graphward.protect(ready, first, defense="round", out=tmp_path / "guarded")
    graphward.extract(ready, first, attack="kernel", queries=20, out=tmp_path / "copy")
    for name in ("first", "guarded", "copy"):
        with pytest.raises(InputError, match=f"--preprocess {prepare.__name__}"):
            graphward.Guarded(tmp_path / name, raw, [])
    with warnings.catch_warnings(action="error", category=GraphwardWarning):
        told = graphward.Guarded(first, raw, [], preprocess=prepare).lookup(NODES)
        service = graphward.Guarded(first, ready, [])
    np.testing.assert_allclose(service.lookup(NODES), told)
    service.update(prepared(rare_class_data(600, seed=1)))
    assert len(service.lookup([599])) == 1
    with pytest.raises(InputError, match="--preprocess"):
        service.update(raw)


def test_preprocessing_of_the_edges_alone_is_remembered_too(data, model, tmp_path):
    from torch_geometric.transforms import ToUndirected

    one_way = data.clone()
    one_way.edge_index = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    graphward.protect(one_way, model, defense="top1", preprocess=ToUndirected(), out=tmp_path / "o")
    with pytest.raises(InputError, match="--preprocess"):
        graphward.Guarded(tmp_path / "o", one_way, [], code=OneLogit)
    assert len(graphward.Guarded(tmp_path / "o", data, [], code=OneLogit).lookup(NODES)) == 400


def test_an_update_serves_the_new_graph_and_keeps_the_guards_state(data, model):
    guards = ["rate-limit:queries=700,seconds=1e6", "prada:after=20,sigma=0"]
    service = graphward.Guarded(model, data, guards, preprocess=scaled)
    service.lookup([0, 1] * 100, client="eve")
    assert service.is_flagged("eve")
    grown = rare_class_data(500, seed=1)
    service.update(grown)
    assert service.is_flagged("eve")
    served = service.lookup(np.arange(500), client="eve")
    np.testing.assert_allclose(served[:, 1], scores(model, scaled(grown.clone())), atol=1e-5)
    with pytest.raises(graphward.RateLimitError):
        service.lookup([0], client="eve")
    grown.x = grown.x[:, :5]
    with pytest.raises(InputError, match="takes 6 features"):
        service.update(grown)
    assert len(service.lookup([499], client="bob")) == 1


def test_callers_get_one_graphs_answer_or_the_others_during_updates(data, model, folders):
    grown = rare_class_data(500, seed=1)
    service = graphward.Guarded(folders / "keyed", data, ["top1"], code=OneLogit)
    either = [(scores(model, own)[:400] >= THRESHOLD).tolist() for own in (data, grown)]
    updates = threading.Thread(target=lambda: [service.update(g) for g in (grown, data, grown)])
    updates.start()
    while updates.is_alive():
        assert service.lookup(NODES)[:, 1].tolist() in either
    assert service.lookup(NODES)[:, 1].tolist() == either[1]


def test_a_private_model_refuses_an_update(data, tmp_path):
    graphward.train(data, privacy="lapgraph", epsilon=6, settings=QUICK, out=tmp_path / "private")
    graphward.protect(data, tmp_path / "private", defense="top1", out=tmp_path / "guarded")
    with pytest.raises(InputError, match="cannot take new nodes or edges"):
        graphward.Guarded(tmp_path / "guarded", data, []).update(data)
