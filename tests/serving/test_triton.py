"""Batches, input names and half precision, against a mock of Triton."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import user_zoo
from scipy.special import softmax
from serving.triton_mock import triton
from torch_geometric.nn import SimpleConv

from graphward import InputError, RunError
from graphward.core.errors import NotApplicableError
from graphward.graph.loading import load_graph
from graphward.targets.resolve import open_service

DATA = user_zoo.small_data()
NODES = np.arange(user_zoo.NODES)
LOGITS = np.random.default_rng(0).normal(size=(len(NODES), 3))
SCORES = {"OUTPUT__0": ("FP32", [-1, 3])}
X, EDGES = ("FP32", [-1, 12]), ("INT64", [2, -1])


@pytest.fixture(scope="module")
def graph():
    return load_graph(DATA)


def convolved(x, edge_index):
    """One round of message passing on the first three features, with or without a batch axis."""
    rows, edges = torch.tensor(x).reshape(-1, 12)[:, :3], torch.tensor(edge_index).reshape(2, -1)
    return [(rows + SimpleConv()(rows, edges)).reshape(*x.shape[:-1], 3).numpy()]


def expected(dtype=torch.float32):
    return softmax(convolved(DATA.x.to(dtype).double().numpy(), DATA.edge_index.numpy())[0], axis=1)


@pytest.mark.parametrize(
    ("most", "dims", "answer_dims"), [(8, [1], [3]), (1, [1], [3]), (8, [-1], [-1, 3])]
)
def test_ids_go_in_batches_of_the_size_that_is_allowed(graph, most, dims, answer_dims):
    def model(ids):
        return [LOGITS[ids if len(answer_dims) > 1 else ids[:, 0]]]

    inputs, outputs = {"INPUT__0": ("INT32", dims)}, {"OUTPUT__0": ("FP32", answer_dims)}
    with triton(inputs, outputs, model, most) as server:
        service = open_service(graph, server.url, {})
        np.testing.assert_allclose(service.lookup(NODES[:20]), softmax(LOGITS[:20], axis=1))
    sizes = [request["inputs"][0]["shape"][0] for request in server.requests]
    assert sizes[:2] == [20, most] and sum(sizes[1:]) == service.answered == 20


def test_a_model_of_one_id_is_asked_one_at_a_time(graph):
    inputs, outputs = {"id": ("INT64", [1])}, {"logits": ("FP32", [3])}
    with triton(inputs, outputs, lambda ids: [LOGITS[ids[0]]]) as server:
        answers = open_service(graph, server.url, {}).lookup(NODES[:5])
    np.testing.assert_allclose(answers, softmax(LOGITS[:5], axis=1))


def test_a_small_batch_does_not_decide_that_logits_are_probabilities():
    logits = np.linspace(0.1, 4, 20)[:, None]
    tensors = {"ids": ("INT64", [1])}, {"OUTPUT__0": ("FP32", [1])}
    with triton(*tensors, lambda ids: [logits[ids[:, 0]]], 2) as server:
        graph = load_graph(user_zoo.small_data(classes=2))
        answers = open_service(graph, server.url, {}).lookup(NODES[:20])
    np.testing.assert_allclose(answers[:, 1:], 1 / (1 + np.exp(-logits)))


@pytest.mark.parametrize("most", [0, 4])
@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        ({"INPUT__0": X, "INPUT__1": EDGES}, None),
        ({"INPUT__0": EDGES, "INPUT__1": X}, None),
        ({"x__0": ("FP32", [-1, -1]), "edge_index__1": ("INT64", [-1, -1])}, None),
        ({"a": ("FP32", [-1, -1]), "b": ("INT64", [-1, -1])}, ["x=a", "edge_index=b"]),
        ({"a": X, "b": ("INT64", [-1, 2])}, {"edge_index": "b"}),
    ],
)
def test_a_graph_goes_whole_whatever_its_inputs_are_called(graph, inputs, named, most):
    def model(*tensors):
        x, edges = sorted(tensors, key=lambda values: values.dtype.kind)
        return convolved(x, edges.swapaxes(-1, -2) if edges.shape[-1] == 2 else edges)

    with triton(inputs, SCORES, model, most) as server:
        answers = open_service(graph, server.url, {"input": named}).lookup(NODES)
    np.testing.assert_allclose(answers, expected(), atol=1e-6)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("inputs", "named", "words"),
    [
        ({"INPUT__0": X, "INPUT__1": ("INT64", [-1, -1])}, None, "--input ROLE=NAME"),
        ({"INPUT__0": X, "INPUT__1": EDGES, "INPUT__2": ("FP32", [-1])}, None, "INPUT__2"),
        ({"INPUT__0": X, "INPUT__1": EDGES, "INPUT__2": EDGES}, None, "--input ROLE=NAME"),
        ({"INPUT__0": EDGES}, None, "--input ROLE=NAME"),
        ({"INPUT__0": X, "INPUT__1": EDGES}, ["x=INPUT_0"], "INPUT__0"),
        ({"INPUT__0": X, "INPUT__1": EDGES}, ["edge_indx=INPUT__1"], "edge_index"),
        ({"INPUT__0": X, "INPUT__1": EDGES}, ["INPUT__1"], "ROLE=NAME"),
        ({"INPUT__0": X, "INPUT__1": EDGES}, ["x=INPUT__1", "edge_index=INPUT__1"], "two roles"),
    ],
)
def test_inputs_in_doubt_are_sent_nothing(graph, inputs, named, words):
    with triton(inputs, SCORES, convolved) as server, pytest.raises(InputError, match=words):
        open_service(graph, server.url, {"input": named})
    assert not server.requests


def test_the_rows_of_a_graph_are_never_split(graph):
    inputs = {"x": ("FP32", [12]), "edge_index": ("INT64", [-1])}
    with triton(inputs, SCORES, convolved, 8) as server:
        service = open_service(graph, server.url, {})
        with pytest.raises(RunError, match="max_batch_size to 0"):
            service.lookup(NODES)
    assert len(server.requests) == 1 and service.answered == 0


@pytest.mark.parametrize(("name", "dtype"), [("FP16", torch.float16), ("BF16", torch.bfloat16)])
def test_half_precision_travels_as_binary(graph, name, dtype):
    inputs, outputs = {"x": (name, X[1]), "edge_index": EDGES}, {"logits": (name, [-1, 3])}
    with triton(inputs, outputs, convolved, 1) as server:
        service = open_service(graph, server.url, {})
        answers, _ = service.submit(graph.inputs), service.submit(graph.inputs)
        with pytest.raises(NotApplicableError, match="cannot hold"):
            service.submit(replace(graph.inputs, x=np.full((len(NODES), 12), 3.4e38, "float32")))
    logits = convolved(DATA.x.to(dtype).float().numpy(), DATA.edge_index.numpy())[0]
    np.testing.assert_allclose(answers, torch.tensor(logits).to(dtype).double().softmax(dim=1))
    assert len(server.requests) == 3 and service.answered == 2 * len(NODES)


def test_binary_outputs_of_several_types_are_told_apart(graph):
    outputs = {"a": ("BYTES", [1]), "b": ("INT32", [5]), "c": ("FP16", [3])}

    def model(ids):
        logits = LOGITS[ids[:, 0]].astype("float16")
        return logits.argmax(axis=1).astype(str)[:, None], ids.repeat(5, axis=1), logits

    with triton({"ids": ("INT64", [1])}, outputs, model, 512) as server:
        answers = open_service(graph, server.url, {}).lookup(NODES)
    np.testing.assert_allclose(answers, softmax(LOGITS, axis=1), atol=1e-3)


def test_ids_that_a_float_would_round_are_not_sent(graph):
    with triton({"id": ("FP32", [1])}, {"p": ("FP32", [3])}, None, 8) as server:
        assert open_service(graph, server.url, {"input": "node_ids=id"}).offers == {"lookup"}
        with pytest.raises(InputError, match="would round"):
            open_service(replace(graph, ids=NODES + 2**24), server.url, {"input": "node_ids=id"})
