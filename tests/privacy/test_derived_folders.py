"""What is made from a private model, and what its holder can read."""

import json

import numpy as np
import pytest
import torch
from rare_class import rare_class_data
from safetensors.numpy import load_file

import graphward
from graphward.attacks.inversion.base import Knowledge
from graphward.graph.loading import load_graph
from graphward.targets.resolve import open_subject
from graphward.tracks.inversion.access import inversion_view

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")
QUICK = {"epochs": 10}
MECHANISMS = ("lapgraph", "noisy-aggregation")


@pytest.fixture(scope="module")
def data():
    return rare_class_data(300)


@pytest.fixture(scope="module")
def private(data, tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    for name in (*MECHANISMS, "edgerand"):
        graphward.train(data, privacy=name, epsilon=7, seed=0, settings=QUICK, out=root / name)
    return root


def without_one_edge(data):
    other, edges = data.clone(), data.edge_index
    other.edge_index = edges[:, ~torch.isin(edges, edges[:, 0]).all(dim=0)]
    assert other.num_edges == data.num_edges - 2
    return other


def content(folder):
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    record = json.loads(files["record.json"])
    record["cost"] = {name: v for name, v in record["cost"].items() if "seconds" not in name}
    return {**files, "record.json": record}


def halved(data):
    data.x = data.x / 2
    data.edge_index = data.edge_index[:, data.edge_index.min(dim=0).values > 0]
    return data


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        ("protect", {"defense": "round"}),
        ("protect", {"defense": "top1", "preprocess": halved}),
        ("protect", {"defense": "keyed"}),
        ("protect", {"defense": "integrity"}),
        ("extract", {"attack": "kernel", "queries": 30}),
        ("extract", {"attack": "mea0", "queries": 30}),
    ],
    ids=lambda own: own if isinstance(own, str) else next(iter(own.values())),
)
def test_no_byte_follows_a_true_edge(data, private, tmp_path, mechanism, function, keywords):
    made = getattr(graphward, function)
    for name, graph in (("one", data), ("other", without_one_edge(data))):
        record = made(graph, private / mechanism, seed=0, out=tmp_path / name, **keywords)
    assert record.params["for_deployment"] is False
    assert content(tmp_path / "one") == content(tmp_path / "other")


def test_trainings_that_release_the_same_give_the_same_folder(data, tmp_path):
    from graphward.defenses.privacy.noised_graph import LapGraph

    class Fixed(LapGraph):
        def release(self, edges, pairs, noise):
            return np.arange(0, pairs, 50)

    for name, graph in (("one", data), ("other", without_one_edge(data))):
        graphward.train(graph, privacy=Fixed(), seed=0, settings=QUICK, out=tmp_path / name)
    assert content(tmp_path / "one") == content(tmp_path / "other")


def test_the_key_verifies_on_the_true_graph_and_the_warning_is_inherited(data, private, tmp_path):
    seeded = {"expected_warning": graphward.GraphwardWarning, "match": "not for deployment"}
    with pytest.warns(**seeded):
        graphward.protect(data, private / "lapgraph", defense="keyed", out=tmp_path / "keyed")
    graphward.protect(data, tmp_path / "keyed", defense="round", out=tmp_path / "round")
    with pytest.warns(**seeded):
        graphward.Guarded(tmp_path / "round", data, [])
    graphward.protect(data, private / "lapgraph", defense="integrity", out=tmp_path / "sealed")
    record = graphward.verify(data, owner=tmp_path / "sealed", suspect=private / "lapgraph")
    assert record.metrics["verification"] == 1


def test_a_saved_copy_answers_as_it_was_scored(data, private, tmp_path):
    record = graphward.extract(data, private / "lapgraph", attack="kernel", out=tmp_path / "copy")
    test = load_graph(data).split.test
    served = graphward.Guarded(tmp_path / "copy", data, []).lookup(test).argmax(axis=1)
    assert (served == data.y.numpy()[test]).mean() == record.metrics["accuracy"]


@pytest.mark.parametrize("mechanism", ["lapgraph", "edgerand"])
def test_the_weights_attack_finds_at_least_what_the_folder_lists(
    data, private, tmp_path, mechanism
):
    listed = {*map(tuple, load_file(private / mechanism / "weights.safetensors")["edges"].T)}
    true = {(u, v) for u, v in data.edge_index.T.tolist() if u < v}
    share = len(listed & true) / max(len(listed), len(true))
    assert 0.5 < share < 1
    graphward.protect(data, private / mechanism, defense="top1", out=tmp_path / "top1")
    record = graphward.invert(data, tmp_path / "top1", attack="weights")
    assert record.metrics["precision_at_edges"] >= share - 0.005
    assert record.controls["edge_free_precision_at_edges"] < 0.2
    subject = open_subject(load_graph(data), tmp_path / "top1", {})
    view = inversion_view(subject.graph, subject.model, Knowledge(model=True), 0)
    assert {*map(tuple, view.release.edges.T)} == listed
    assert inversion_view(subject.graph, subject.model, Knowledge(), 0).release is None


def test_the_weights_attack_reads_noised_counts(data, private):
    record = graphward.invert(data, private / "noisy-aggregation", attack="weights")
    assert record.metrics["auc"] > record.controls["edge_free"] + 0.03
