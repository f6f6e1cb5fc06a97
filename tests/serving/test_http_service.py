"""The HTTP service against a loopback server that can be told to misbehave."""

import json
import threading
import time

import numpy as np
import pytest
import user_zoo
from scipy.special import softmax
from serving.loopback import Replying, thread_serving

import graphward
from graphward import InputError, RunError
from graphward.access import http_client
from graphward.core.errors import BudgetExceededError, NotApplicableError
from graphward.graph.loading import load_graph
from graphward.models.base import Edit
from graphward.targets import resolve
from graphward.targets.resolve import open_service, open_subject

pytestmark = pytest.mark.filterwarnings("ignore::graphward.core.errors.GraphwardWarning")
TOKEN = "s3cret/token"
IDS = [{"name": "ids", "datatype": "INT64", "shape": [-1]}]
GRAPH = [
    {"name": "x", "datatype": "FP32", "shape": [-1, 12]},
    {"name": "edge_index", "datatype": "INT64", "shape": [2, -1]},
]
DATA = user_zoo.small_data()
LOGITS = 2 * np.eye(3)[DATA.y] + np.random.default_rng(0).normal(size=(user_zoo.NODES, 3))


def outputs(values, datatype="FP64", name="out"):
    values = np.asarray(values)
    tensor = {"name": name, "datatype": datatype, "shape": values.shape}
    return {"outputs": [{**tensor, "data": values.ravel().tolist()}]}


class Handler(Replying):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers, None))
        self.reply(200, {"name": "m", "inputs": self.server.inputs})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        sent = {item["name"]: np.reshape(item["data"], item["shape"]) for item in body["inputs"]}
        self.server.seen.append((self.path, self.headers, sent))
        if self.server.faults:
            return self.reply(*self.server.faults.pop(0))
        first = next(iter(sent.values()))
        nodes = np.arange(len(first)) if "x" in sent else first.ravel().astype(int)
        self.server.answered += len(nodes)
        self.reply(200, self.server.answer(nodes))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(http_client, "_FIRST_PAUSE", 0.001)
    with thread_serving(Handler) as running:
        running.inputs, running.faults, running.seen, running.answered = IDS, [], [], 0
        running.answer = lambda nodes: outputs(softmax(LOGITS[nodes], axis=1))
        yield running


@pytest.fixture
def pauses(monkeypatch):
    """The client's sleeps, which are noted and not taken."""
    taken = []
    clock = {"monotonic": lambda: sum(taken), "time": time.time, "sleep": taken.append}
    monkeypatch.setattr(http_client, "time", type("Clock", (), clock))
    return taken


@pytest.fixture(scope="module")
def graph():
    return load_graph(DATA)


def sent(server):
    return [tensors for _, _, tensors in server.seen if tensors]


def test_lookups_are_batched_in_order_and_send_only_ids(server, graph):
    service = open_service(graph, server.url + "/infer", {"batch_size": 4})
    assert not sent(server) and service.offers == {"lookup"}
    nodes = np.array([9, 3, 3, 150, 0, 7, 8, 1, 2])
    np.testing.assert_allclose(service.lookup(nodes), softmax(LOGITS[nodes], axis=1))
    assert [list(tensors) for tensors in sent(server)] == [["ids"]] * 3
    assert service.answered == server.answered == 9
    with pytest.raises(NotApplicableError):
        service.submit(graph.inputs)


def test_ids_are_the_users_own_in_the_declared_form(server, graph):
    from dataclasses import replace

    padded = replace(graph, ids=np.char.zfill(graph.ids.astype(str), 3))
    with pytest.raises(InputError, match="start with a zero"):
        open_service(padded, server.url, {})
    server.inputs = [{"name": "account", "datatype": "BYTES", "shape": [-1, 1]}]
    open_service(padded, server.url, {}).lookup(np.array([7, 12]))
    server.inputs = []
    open_service(padded, server.url, {}).lookup(np.array([7]))
    assert sent(server)[0]["account"].tolist() == [["007"], ["012"]]
    assert sent(server)[1]["node_ids"].tolist() == ["007"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda logits: outputs(logits),
        lambda logits: outputs(np.log(softmax(logits, axis=1))),
        lambda logits: outputs(logits[None]),
        lambda logits: {
            "outputs": outputs(logits.argmax(1), "INT64", "class")["outputs"]
            + outputs(softmax(logits, axis=1), name="probabilities")["outputs"]
        },
    ],
)
def test_every_kind_of_score_reads_the_same(server, graph, spell):
    server.answer = lambda nodes: spell(LOGITS[nodes])
    answers = open_service(graph, server.url, {}).lookup(np.arange(20))
    np.testing.assert_allclose(answers, softmax(LOGITS[:20], axis=1))


@pytest.mark.parametrize("coarsen", [lambda p: p.round(1), lambda p: p * (p > 0.15)])
def test_coarse_probabilities_are_not_taken_for_logits(server, graph, coarsen):
    coarse = coarsen(softmax(LOGITS, axis=1))
    server.answer = lambda nodes: outputs(coarse[nodes])
    answers = open_service(graph, server.url, {"batch_size": 50}).lookup(np.arange(151))
    np.testing.assert_allclose(answers, (coarse / coarse.sum(axis=1, keepdims=True))[:151])


@pytest.mark.parametrize("is_probability", [False, True])
def test_one_column_stands_for_the_second_class(server, is_probability):
    second = 1 / (1 + np.exp(-LOGITS[:, 0]))
    server.answer = lambda nodes: outputs((second if is_probability else LOGITS[:, 0])[nodes])
    graph = load_graph(user_zoo.small_data(classes=2))
    subject = open_subject(graph, server.url, {"threshold": 0.9})
    assert (subject.test_predictions == (second[graph.split.test] >= 0.9)).all()


@pytest.mark.parametrize("datatype", ["INT64", "BYTES"])
def test_a_service_of_labels_is_attacked_with_labels(server, datatype):
    data = DATA.clone()
    data.class_names = ["c", "a", "b"]
    spelt = np.array(data.class_names) if datatype == "BYTES" else np.arange(3)
    server.answer = lambda nodes: outputs(spelt[DATA.y.numpy()[nodes]], datatype)
    record = graphward.extract(data, attack="mea0", model=server.url, budget=1.0)
    assert record.params["answers"] == "labels"
    assert record.details["target_accuracy"] == 1
    assert record.cost["queries"] == server.answered


@pytest.mark.parametrize("queries", [1, 30])
@pytest.mark.parametrize(
    "table", [np.eye(3)[DATA.y], 1000 * np.eye(3)[DATA.y], np.eye(3)[0 * DATA.y]], ids=list("ZLC")
)
def test_extreme_answers_give_finite_results(server, table, queries):
    server.answer = lambda nodes: outputs(table[nodes])
    record = graphward.extract(DATA, attack="kernel", model=server.url, queries=queries)
    assert record.status == "ok" and np.isfinite(list(record.metrics.values())).all()


def test_a_graph_service_gets_the_graph_once_and_no_label(server, graph):
    server.inputs = GRAPH
    subject = open_subject(graph, server.url, {})
    subject.service.lookup(graph.split.pool)
    [tensors] = sent(server)
    assert tensors.keys() == {"x", "edge_index"}
    assert (tensors["x"].astype("float32") == DATA.x.numpy()).all()
    assert (tensors["edge_index"] == DATA.edge_index.numpy()).all()
    next(subject.service.probe(graph.inputs.x, [Edit(np.array([4]), np.ones((1, 12)))]))
    assert (sent(server)[1]["x"] != tensors["x"]).any(axis=1).nonzero()[0].tolist() == [4]
    assert subject.service.answered == server.answered == 2 * user_zoo.NODES


def test_the_graph_leaves_the_machine_only_by_consent(server, graph, monkeypatch):
    monkeypatch.setattr(resolve, "is_loopback", lambda url: False)
    server.inputs = GRAPH
    with pytest.raises(InputError, match="--send-graph"):
        open_subject(graph, server.url, {})
    server.inputs = IDS + GRAPH
    assert open_subject(graph, server.url, {}).service.offers == {"lookup"}
    assert all("x" not in tensors for tensors in sent(server))
    server.inputs = GRAPH
    assert "probe" in open_subject(graph, server.url, {"send_graph": True}).service.offers


def test_a_busy_server_is_waited_for_and_nothing_counts_twice(server, graph, pauses):
    service = open_service(graph, server.url, {})
    server.faults = [(503,), (None,), (500,), (429, b"", {"Retry-After": "7"})]
    service.lookup(np.arange(5))
    assert [pause for pause in pauses if pause] == [0.001, 0.002, 0.004, 7]
    assert service.answered == server.answered == 5


def test_requests_keep_to_the_rate(server, graph, pauses):
    open_service(graph, server.url, {"max_rate": 4, "batch_size": 1}).lookup(np.arange(6))
    assert pauses[1:] == [0.25] * 6


def test_a_request_too_large_is_halved(server, graph):
    server.faults = [(413,)]
    assert len(open_service(graph, server.url, {}).lookup(np.arange(10))) == 10
    assert [len(tensors["ids"]) for tensors in sent(server)] == [10, 5, 5]


def test_the_cap_is_never_passed(server, graph):
    service = open_service(graph, server.url, {"max_queries": 10, "batch_size": 2})
    service.lookup(np.arange(6))
    with pytest.raises(BudgetExceededError, match="--max-queries"):
        service.lookup(np.arange(5))
    assert (server.answered, service.cap) == (6, 4)


def test_a_slow_server_times_out_without_a_retry(server, graph):
    service, release = open_service(graph, server.url, {}), threading.Event()
    service.client._http.timeout = 0.05
    server.answer = lambda nodes: release.wait() and b""
    server.handle_error = lambda *_: None  # the client will have hung up
    with pytest.raises(RunError, match="--timeout"):
        service.lookup(np.arange(2))
    release.set()
    assert len(sent(server)) <= 1


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ([(200, b"<html>Sign in</html>")], "other than JSON"),
        ([(200, [1, 2])], "not an inference response"),
        ([(200, {"outputs": []})], "no output"),
        ([(200, outputs(np.ones((1, 3))))], r"\[1, 3\], where 2 labels"),
        ([(200, outputs(np.ones((2, 4))))], "2 x 3 scores"),
        ([(200, outputs(np.full((2, 3), np.nan)))], "NaN"),
        ([(200, outputs(np.full((2, 3), None)))], "null"),
        ([(200, outputs(np.full((2, 3), "a")))], "other than numbers"),
        ([(200, outputs([0, 9], "INT64"))], "'9' is not a class"),
        ([(200, b" " * 2**23)], "far larger"),
        ([(400, {"error": "no such node"})], "no such node"),
        ([(429,)] * 20, "--max-rate"),
        ([(429, b"", {"Retry-After": "86400"})], "--max-rate"),
        ([(None,)] * 20, "Cannot reach"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_named(server, graph, pauses, faults, words):
    server.faults = list(faults)
    with pytest.raises(RunError, match=words):
        open_service(graph, server.url, {}).lookup(np.arange(2))


def test_the_token_is_sent_and_appears_nowhere(server, cli, tmp_path, monkeypatch):
    import torch

    monkeypatch.setenv("GRAPHWARD_TOKEN", TOKEN + "\n")
    torch.save(DATA, tmp_path / "graph.pt")
    command = ["extract", tmp_path / "graph.pt", "--model", server.url, "--attack", "mea0"]
    done = cli(*command, "--out", tmp_path / "copy", "--json")
    server.faults = [(401, {"error": f"Bearer {TOKEN} has expired"})]
    refused = cli(*command)
    assert done.exit_code == 0 and "GRAPHWARD_TOKEN" in refused.stderr
    assert {headers["Authorization"] for _, headers, _ in server.seen} == {f"Bearer {TOKEN}"}
    written = [path.read_bytes() for path in (tmp_path / "copy").rglob("*") if path.is_file()]
    assert not any(b"s3cret" in content for content in written)
    assert "s3cret" not in done.output + done.stderr + refused.output + refused.stderr


def test_a_redirect_is_not_followed(server, graph, monkeypatch):
    monkeypatch.setenv("GRAPHWARD_TOKEN", TOKEN)
    server.faults = [(307, b"", {"Location": "/elsewhere"})]
    with pytest.raises(RunError, match="final URL"):
        open_subject(graph, server.url, {})
    assert "/elsewhere" not in [path for path, _, _ in server.seen]


def test_a_suspect_never_gets_the_owners_token(server, graph, monkeypatch):
    monkeypatch.setenv("GRAPHWARD_TOKEN", TOKEN)
    open_service(graph, server.url, {}).lookup(np.arange(2))
    assert not any("Authorization" in headers for _, headers, _ in server.seen)


def test_a_token_does_not_travel_unencrypted(server, graph, monkeypatch):
    monkeypatch.setenv("GRAPHWARD_TOKEN", TOKEN)
    monkeypatch.setattr(http_client, "is_loopback", lambda url: False)
    with pytest.raises(InputError, match="unencrypted"):
        open_subject(graph, server.url, {})
    assert not server.seen


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda url: url.replace("//", "//me:s3cret@"), {}, "GRAPHWARD_TOKEN"),
        (lambda url: url + "?key=s3cret", {}, "GRAPHWARD_TOKEN"),
        (lambda url: url.removesuffix("/v2/models/m"), {}, "/v2/models/NAME"),
        (str, {"max_rate": 0}, "max_rate"),
        (str, {"max_queries": 0}, "max_queries"),
        (str, {"weights": "w.pt"}, "--weights applies only"),
    ],
)
def test_bad_input_is_refused_before_any_request(server, graph, change, options, words):
    with pytest.raises(InputError, match=words) as caught:
        open_subject(graph, change(server.url), options)
    assert "s3cret" not in str(caught.value) and not server.seen


def test_another_model_behind_the_url_changes_the_fingerprint(server, graph):
    first = open_subject(graph, server.url, {}).fingerprint
    assert open_subject(graph, server.url, {}).fingerprint == first
    server.answer = lambda nodes: outputs(2 * LOGITS[nodes])
    assert open_subject(graph, server.url, {}).fingerprint != first


def test_expect_asks_a_server_for_nothing_more(server, graph, tmp_path):
    rows = [f"{node},{label}" for node, label in enumerate(LOGITS.argmax(axis=1))]
    (tmp_path / "p.csv").write_text("\n".join(["node,prediction", *rows]))
    open_subject(graph, server.url, {"expect": tmp_path / "p.csv"})
    assert server.answered == len(graph.split.test)
