"""With several outputs the right one is read, in any order, or the user is asked."""

from itertools import permutations

import numpy as np
import pytest
import user_zoo
from scipy.special import softmax
from serving.triton_mock import Triton, triton

from graphward import InputError
from graphward.graph.loading import load_graph
from graphward.targets.resolve import open_service, open_subject

pytestmark = pytest.mark.filterwarnings("ignore::graphward.core.errors.GraphwardWarning")
NODES = np.arange(100)
TYPES = {"f": "FP64", "i": "INT64", "U": "BYTES"}


def tables(classes):
    rng = np.random.default_rng(classes)
    logits = 2 * rng.normal(size=(user_zoo.NODES, classes))
    p = softmax(logits, axis=1)
    return {
        "p": p,
        "logits": logits,
        "label": p.argmax(axis=1),
        "text": p.argmax(axis=1).astype(str),
        "flagged": (p[:, 1] > 0.3).astype(int),
        "max": p.max(axis=1),
        "max_logit": logits.max(axis=1),
        "margin": logits[:, 1] - logits[:, 0],
        "ranked": -np.sort(-p, axis=1),
        "ranks": np.argsort(-p, axis=1),
        "narrow": rng.normal(size=p.shape),
        "wide": rng.normal(size=(len(p), 16)),
        "float_label": p.argmax(axis=1).astype(float),
        "float_ranks": np.argsort(-p, axis=1).astype(float),
        "ids": np.arange(len(p)),
    } | {f"p{number}": p[:, number] for number in range(classes)}


def serving(values):
    outputs = {name: (TYPES[v.dtype.kind], [-1, *v.shape[1:]]) for name, v in values.items()}
    return triton({"ids": ("INT64", [-1])}, outputs, lambda ids: [v[ids] for v in values.values()])


@pytest.fixture(scope="module")
def graphs():
    return {classes: load_graph(user_zoo.small_data(classes=classes)) for classes in (2, 3)}


@pytest.fixture(params=["declared", "undeclared"])
def either_metadata(request, monkeypatch):
    if request.param == "undeclared":
        monkeypatch.setattr(Triton, "do_GET", lambda self: self.reply(200, {"name": "m"}))
        monkeypatch.setattr(Triton, "tensors", lambda _, sent, __: [sent["inputs"][0]["data"]])


def in_two_orders(classes, outputs):
    every = list(permutations(outputs))
    known = tables(classes)
    return [{name: known[outputs[name]] for name in order} for order in (every[0], every[-1])]


@pytest.mark.parametrize(
    ("classes", "outputs", "chosen"),
    [
        (2, {"prob_0": "p0", "prob_1": "p1"}, ["prob_0", "prob_1"]),
        (
            3,
            {"prob_0": "p0", "prob_2": "p2", "prob_1": "p1", "y": "label"},
            ["prob_0", "prob_1", "prob_2"],
        ),
        (2, {"label": "label", "probabilities": "p"}, ["probabilities"]),
        (2, {"embedding": "narrow", "logits": "logits"}, ["logits"]),
        (3, {"probabilities": "p", "logits": "logits"}, ["logits"]),
        (2, {"label": "flagged", "fraud_probability": "p1"}, ["fraud_probability"]),
        (2, {"label": "text", "logit": "margin"}, ["logit"]),
        (3, {"OUTPUT__0": "wide", "OUTPUT__1": "logits"}, ["OUTPUT__1"]),
        (3, {"OUTPUT__0": "narrow", "OUTPUT__1": "p", "OUTPUT__2": "label"}, ["OUTPUT__1"]),
        (3, {"node_ids": "ids", "scores": "p", "confidence": "max"}, ["scores"]),
    ],
)
def test_the_scores_are_found_and_then_requested_alone(
    graphs, either_metadata, classes, outputs, chosen
):
    for values in in_two_orders(classes, outputs):
        with serving(values) as server:
            answers = open_service(graphs[classes], server.url, {"batch_size": 40}).lookup(NODES)
        np.testing.assert_allclose(answers, tables(classes)["p"][NODES], atol=1e-9)
        for request in server.requests[1:]:
            assert [item["name"] for item in request["outputs"]] == chosen


@pytest.mark.parametrize(
    ("classes", "outputs"),
    [
        (2, {"label": "label", "confidence": "max"}),
        (2, {"label": "text", "probability": "max"}),
        (2, {"label": "label", "score": "max_logit"}),
        (2, {"label": "label", "prob_0": "p0"}),
        (2, {"label": "label", "embedding": "narrow"}),
        (2, {"prob_0": "max", "prob_1": "p1"}),
        (2, {"OUTPUT__0": "p0", "OUTPUT__1": "p1"}),
        (3, {"classes": "ranks", "scores": "ranked"}),
        (3, {"classes": "float_ranks", "scores": "ranked"}),
        (3, {"label": "float_label", "embedding": "narrow"}),
        (2, {"label": "float_label", "confidence": "max"}),
        (3, {"label": "label", "top_scores": "ranked"}),
        (3, {"OUTPUT__0": "narrow", "OUTPUT__1": "logits"}),
        (3, {"logits": "narrow", "probabilities": "p"}),
    ],
)
def test_doubt_asks_for_the_output(graphs, either_metadata, classes, outputs):
    for values in in_two_orders(classes, outputs):
        with serving(values) as server, pytest.raises(InputError, match="--output"):
            open_service(graphs[classes], server.url, {}).lookup(NODES)


@pytest.mark.parametrize(("classes", "output"), [(2, "label"), (3, "label"), (3, None)])
def test_labels_beside_a_confidence_are_read_and_the_rest_is_named(graphs, classes, output):
    known, graph = tables(classes), graphs[classes]
    with serving({"confidence": known["max"], "label": known["label"]}) as server:
        subject = open_subject(graph, server.url, {"output": output})
    assert (subject.test_predictions == known["label"][graph.split.test]).all()
    assert not subject.service.gives_scores
    assert any("confidence" in note and "not measured" in note for note in subject.notes)
    assert not output or server.requests[0]["outputs"] == [{"name": "label"}]


@pytest.mark.parametrize(
    ("output", "words"),
    [("prob_0", "named for the other"), ("a,b,c", "each of the 2"), ("", "one name")],
)
def test_an_output_that_cannot_be_meant_is_refused_unasked(graphs, output, words):
    with (
        serving({"prob_0": tables(2)["p0"], "prob_1": tables(2)["p1"]}) as server,
        pytest.raises(InputError, match=words),
    ):
        open_service(graphs[2], server.url, {"output": output})
    assert not server.requests
