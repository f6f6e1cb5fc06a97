"""KServe's own Python server, which runs from an environment of its own."""

import os
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
import user_zoo
from scipy.special import softmax
from serving.loopback import free_ports, process_serving
from torch_geometric.nn import SimpleConv

from graphward import RunError
from graphward.graph.loading import load_graph
from graphward.targets.resolve import open_service

DATA = user_zoo.small_data(classes=2)
NODES = np.arange(user_zoo.NODES)
SCORES = softmax(2 * np.eye(2)[DATA.y] + np.random.default_rng(0).normal(size=(len(NODES), 2)), 1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not (python := os.environ.get("GRAPHWARD_KSERVE_PYTHON")):
        pytest.skip("GRAPHWARD_KSERVE_PYTHON does not name a Python that has KServe")
    folder, [port] = tmp_path_factory.mktemp("kserve"), free_ports(1)
    np.save(folder / "scores.npy", SCORES)
    script = Path(__file__).with_name("kserve_models.py")
    command = [os.path.abspath(python), script, f"--http_port={port}"]
    with process_serving(command, folder, port, ["graph"]) as running:
        yield running
        sockets = psutil.Process(running.process.pid).net_connections()
        assert {tuple(each.laddr) for each in sockets} == {("127.0.0.1", port)}


@pytest.fixture(scope="module")
def graph():
    return load_graph(DATA)


@pytest.mark.parametrize("output", [None, "prob_1", "prob_0,prob_1"])
def test_an_output_for_each_class_gives_the_models_scores(server, graph, output):
    service = open_service(graph, server.url("columns"), {"output": output, "batch_size": 50})
    np.testing.assert_allclose(service.lookup(NODES), SCORES, atol=1e-12)


def test_a_confidence_is_not_taken_for_a_score(server, graph, cli, tmp_path):
    torch.save(DATA, tmp_path / "graph.pt")
    url = server.url("confidence")
    refused = cli("extract", tmp_path / "graph.pt", "--model", url, "--attack", "mea0")
    assert refused.exit_code == 2 and "--output" in refused.stderr
    service = open_service(graph, url, {"output": "label"})
    assert (service.lookup(NODES) == np.eye(2)[SCORES.argmax(axis=1)]).all()
    with pytest.raises(RunError, match="lable"):
        open_service(graph, url, {"output": "lable"}).lookup(NODES)


@pytest.mark.parametrize("output", [None, "output-0"])
def test_an_undeclared_half_output_comes_as_binary(server, graph, output):
    service = open_service(graph, server.url("half"), {"output": output})
    np.testing.assert_allclose(service.lookup(NODES), SCORES, atol=1e-3)
    assert service.answered == len(NODES)


def test_half_features_go_as_binary(server, graph):
    x = DATA.x[:, :2].half().float()
    expected = (x + SimpleConv()(x, DATA.edge_index)).softmax(dim=1)
    answers = open_service(graph, server.url("graph"), {}).lookup(NODES)
    np.testing.assert_allclose(answers, expected, atol=1e-5)
