"""A module gets what it was trained on, or says that it cannot. The oracle is its plain call."""

import json
import pickle
import shlex
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch_geometric.nn as gnn
import torch_geometric.transforms as T
import user_zoo
from torch import nn
from torch_geometric.utils import to_dense_adj
from typer.testing import CliRunner
from user_zoo import FEATURES, NODES

import graphward
from graphward import InputError
from graphward.auditing.findings.commands import Invocation
from graphward.cli import app
from graphward.core.errors import NotApplicableError
from graphward.core.user_code import read_arguments
from graphward.execution.cluster import _packed
from graphward.graph.inputs import Inputs
from graphward.graph.loading import load_graph
from graphward.graph.notes import Notes
from graphward.graph.options import ReadOptions
from graphward.models.base import Edit
from graphward.models.user import code, own_call
from graphward.targets.folders import write_model
from graphward.targets.resolve import as_model, open_subject

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def opened(module, data, **options):
    graph, notes = load_graph(data), Notes()
    return as_model(module, graph, options, notes), graph.inputs, " ".join(notes.warnings)


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected.detach(), 1e-4, 1e-5)


class OnMatrix(nn.Module):
    def __init__(self, layer=gnn.GCNConv):
        super().__init__()
        self.a, self.b = layer(FEATURES, 8, normalize=False), layer(8, 3, normalize=False)

    def forward(self, x, adj_t):
        return self.b(self.a(x, adj_t).relu(), adj_t)


class OnData(OnMatrix):
    def forward(self, data):
        return super().forward(data.x, data.adj_t)


class UnderAnotherName(OnMatrix):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index)


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(FEATURES, 8), nn.Linear(8, 3)

    def forward(self, x, adj):
        return adj @ self.b((adj @ self.a(x)).relu())


def directed(weighted=False):
    data = user_zoo.small_data(weighted=True)
    data = data.edge_subgraph(data.edge_index[0] != data.edge_index[1])
    data.edge_weight = data.edge_weight if weighted else None
    return data


def normalised(data):
    return T.ToSparseTensor()(T.GCNNorm()(data))


def row_normalised(data):
    matrix = to_dense_adj(data.edge_index, max_num_nodes=data.num_nodes)[0]
    matrix = matrix + torch.eye(len(matrix))
    return data.clone().update({"adj": matrix / matrix.sum(dim=1, keepdim=True)})


def plain_call(module, data):
    if isinstance(module, OnData):
        return module(data)
    return module(data.x, data.adj if "adj" in data else data.adj_t)


@pytest.mark.parametrize(
    ("build", "prepare", "weighted"),
    [
        (OnMatrix, normalised, False),
        (OnData, normalised, False),
        (UnderAnotherName, normalised, False),
        (OnMatrix, T.ToSparseTensor(), True),
        (lambda: OnMatrix(gnn.SAGEConv), T.ToSparseTensor(layout=torch.sparse_coo), True),
        (OnData, T.ToSparseTensor(remove_edge_index=False), False),
        (Products, row_normalised, False),
    ],
)
def test_a_matrix_keeps_its_values_and_direction_on_any_part(build, prepare, weighted, tmp_path):
    module, data = build(), directed(weighted)
    torch.save(prepare(data), tmp_path / "g.pt")
    model, inputs, _ = opened(module, tmp_path / "g.pt")
    assert_same(model.logits(inputs), plain_call(module, prepare(data)))
    part = prepare(data.subgraph(torch.arange(90)))
    assert_same(model.logits(inputs.subgraph(np.arange(90))), plain_call(module, part))
    if not weighted:
        made_up = Inputs(inputs.x).with_edges(np.array([[0, 1, 2], [1, 2, 9]]))
        data.edge_index = torch.tensor(made_up.edge_index)
        assert_same(model.logits(made_up), plain_call(module, prepare(data)))
        assert model.has_exact_edge_gradients


def test_a_matrix_from_or_through_preprocess():
    module, data = OnMatrix(), directed()
    for source, step in [(data, normalised), (normalised(data), lambda data: data.x + 0)]:
        graph = load_graph(source, ReadOptions(preprocess=step))
        logits = as_model(module, graph).logits(graph.inputs)
        assert_same(logits, plain_call(module, normalised(data)))


def test_a_matrix_that_cannot_be_rebuilt_is_passed_as_it_is_with_a_warning():
    module, data = Products(), row_normalised(directed())
    data.adj = data.adj * torch.rand(NODES, NODES)
    model, inputs, warned = opened(module, data)
    assert_same(model.logits(inputs), module(data.x, data.adj))
    assert "a graph of its own" in warned and len(json.dumps(model.stored().config)) < 2000
    with pytest.raises(NotApplicableError, match="cannot have"):
        model.logits(Inputs(inputs.x))


@pytest.mark.parametrize(
    ("build", "data"),
    [(OnMatrix, directed()), (OnData, directed()), (UnderAnotherName, normalised(directed()))],
)
def test_a_guess_between_a_list_and_a_matrix_is_never_silent(build, data):
    assert "--call" in opened(build(), data)[2]


class ReadsEverything(nn.Module):
    def __init__(self):
        super().__init__()
        self.kinds, self.conv = nn.Embedding(4, 2), gnn.RGCNConv(FEATURES + 2, 3, 3)

    def forward(self, x, pos, edge_index, edge_type, kind, scale=1.0):
        h = torch.cat([x, pos + self.kinds(kind)], dim=1)
        return self.conv(h, edge_index, edge_type) * scale


def call_everything(model, data):
    return model(data.x, data.pos, data.edge_index, data.edge_type, data.kind, data.scale)


def with_attributes():
    data = directed()
    data.pos, data.kind = torch.randn(NODES, 2), torch.randint(4, (NODES,))
    data.edge_type, data.scale = torch.randint(3, (data.num_edges,)), torch.tensor(2.5)
    data.unread = torch.ones(NODES)
    return data


@pytest.mark.parametrize("options", [{}, {"call": call_everything}])
def test_other_attributes_follow_subgraphs_and_have_medians_elsewhere(options):
    module, data = ReadsEverything(), with_attributes()
    model, inputs, _ = opened(module, data, **options)
    assert_same(model.logits(inputs), call_everything(module, data))
    assert model.traits.nodes is None and "unread" not in model.traits.convention.extras
    nodes = torch.randperm(NODES)[:70]
    part = inputs.subgraph(nodes.numpy())
    assert_same(model.logits(part), call_everything(module, data.subgraph(nodes)))
    assert inputs.fingerprint == load_graph(directed()).inputs.fingerprint
    with pytest.raises(InputError, match="which this graph lacks"):
        model.logits(load_graph(directed()).inputs)
    made_up = Inputs(inputs.x, inputs.edges)
    data.edge_index = torch.tensor(made_up.edge_index)
    data.edge_type = data.edge_type.median().expand(data.num_edges)
    data.pos, data.kind = data.pos.median(0)[0].expand(NODES, 2), data.kind.median().expand(NODES)
    assert_same(model.logits(made_up), call_everything(module, data))


class Coded(nn.Module):
    """The first `columns` features are codes from 0 to 6."""

    def __init__(self, columns=FEATURES, cast=False):
        super().__init__()
        self.columns, self.cast = columns, cast
        self.table, self.conv = nn.Embedding(7, 2), gnn.GCNConv(FEATURES + columns, 3)

    def forward(self, x, edge_index):
        codes = x[:, : self.columns]
        h = self.table(codes.long() if self.cast else codes).flatten(1)
        return self.conv(torch.cat([h, x[:, self.columns :]], dim=1), edge_index)


def coded_data(columns=FEATURES):
    data = user_zoo.small_data()
    data.x[:, :columns] = (data.x[:, :columns] + 2).round().clamp(0, 4)
    return data.update({"x": data.x.long()}) if columns == FEATURES else data


@pytest.mark.parametrize(("columns", "cast"), [(FEATURES, False), (FEATURES, True), (2, True)])
def test_made_up_features_become_valid_codes(columns, cast):
    module, data = Coded(columns, cast), coded_data(columns)
    model, inputs, _ = opened(module, data)
    assert_same(model.logits(inputs), module(data.x, data.edge_index))
    x = 5 * torch.randn(NODES, FEATURES)
    found = model.logits(inputs.with_features(x.numpy()))
    x[:, :columns] = x[:, :columns].round().clamp(0, 6)  # the model's range, not the graph's
    assert_same(found, module(x.to(data.x.dtype), data.edge_index))
    row = inputs.x[[3]] + 1e-4 * (np.arange(FEATURES) == 0)
    [nudged] = model.edited_logits(inputs, [Edit(np.array([3]), row.astype("f"))])
    data.x[3, 0] += 1
    assert_same(nudged, module(data.x, data.edge_index))


def test_linkteller_finds_the_edges_of_a_model_on_codes():
    record = graphward.invert(coded_data(), Coded(), attack="linkteller")
    assert record.metrics["auc"] > 0.99


class Fussy(user_zoo.Gcn):
    def forward(self, x, edge_index):
        assert torch.allclose(x.norm(dim=1), torch.ones(())), "rows must have unit length"
        return super().forward(x, edge_index)


def test_a_model_that_rejects_made_up_features_makes_the_method_not_applicable():
    data = user_zoo.small_data()
    data.x = nn.functional.normalize(data.x)
    model, inputs, _ = opened(Fussy(), data)
    with pytest.raises(NotApplicableError, match=r"made-up features.*unit length"):
        model.logits(Inputs(2 * inputs.x))
    with pytest.raises(NotApplicableError, match="made-up features"):
        list(model.edited_logits(inputs, [Edit(np.array([0]), 2 * inputs.x[:1])]))


def test_a_graph_that_one_layer_reads_from_elsewhere_draws_a_warning():
    data = user_zoo.small_data()

    class Global(OnMatrix):
        def forward(self, x, edge_index):
            return self.b(self.a(x, edge_index).relu(), data.edge_index)

    assert "a graph of its own" in opened(Global(), data)[2]
    assert not opened(user_zoo.Embedded(), data)[2]


class Sampled(OnMatrix):
    def forward(self, x, adjs):
        for conv, (edges, _, size) in zip((self.a, self.b), adjs, strict=True):
            x = conv((x, x[: size[1]]), edges)
        return x


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_failed_call_shows_the_function_that_mends_it(is_sampled, tmp_path):
    data = directed()
    if is_sampled:
        module = Sampled(gnn.SAGEConv)
        expected = module(data.x, [(data.edge_index, None, (NODES, NODES))] * 2)
    else:
        module = Products()
        expected = module(data.x, row_normalised(data).adj)
    with pytest.raises(InputError, match=r"called as forward\(x, edge_index\)") as caught:
        opened(module, data)
    (tmp_path / "call.py").write_text(str(caught.value).partition("call.py:call\n")[2])
    model, inputs, _ = opened(module, data, call=f"{tmp_path}/call.py:call")
    assert_same(model.logits(inputs), expected)


SOURCE = """
import pathlib, torch
from torch_geometric.nn import GCNConv

class Net(torch.nn.Module):
    def __init__(self, hidden, act):
        super().__init__()
        self.a, self.b, self.act = GCNConv(12, hidden), GCNConv(hidden, 3), act

    def forward(self, pair):
        return self.b(getattr(torch, self.act)(self.a(*pair)), pair[1])
"""
CALL = """
import pathlib
pathlib.Path(__file__).with_name("ran").touch()

def call(model, data):
    return model((data.x + data.pos[:, :1], data.edge_index))
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's files, and the model's answers."""
    monkeypatch.setattr(code, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(SOURCE)
    (tmp_path / "call.py").write_text(CALL)
    exec(SOURCE, scope := {})
    module, data = scope["Net"](5, "tanh"), with_attributes()
    torch.save(module.state_dict(), "w.pt")
    torch.save(data, "g.pt")
    return module((data.x + data.pos[:, :1], data.edge_index))


OPTIONS = {"weights": "w.pt", "model_arg": ["hidden=5", "act=tanh"], "call": "call.py:call"}


def as_a_new_process():
    code._named.clear()
    own_call._named.clear()


def test_the_advised_protect_command_keeps_the_call_and_the_arguments(project):
    defense = SimpleNamespace(kind="ownership", name="integrity", given={})
    line = Invocation("g.pt", "net.py:Net", OPTIONS).command(defense, "gcn")
    result = CliRunner().invoke(app, shlex.split(line)[1:])
    assert result.exit_code == 0, result.output
    as_a_new_process()
    model, inputs, _ = opened("protected-integrity", "g.pt")
    assert_same(model.logits(inputs), project)


def test_a_folder_chooses_neither_its_call_nor_its_arguments(project, tmp_path):
    model, inputs, _ = opened("net.py:Net", "g.pt", **OPTIONS)
    write_model(model, tmp_path / "m", load_graph("g.pt"))
    path = tmp_path / "m" / "model.json"
    description = json.loads(path.read_text())
    assert description["format"] == 2
    del description["config_sha256"]  # Whoever edits a folder can see to its checksum too.
    saved = json.dumps(description)
    (tmp_path / "other.py").write_text(CALL)
    (tmp_path / "ran").unlink()
    for old, new, words in [("call.py", "other.py", "--call"), ("tanh", "relu", "--model-arg")]:
        as_a_new_process()
        path.write_text(saved.replace(old, new))
        with pytest.raises(InputError, match=words):
            opened("m", "g.pt")
    assert not (tmp_path / "ran").exists()
    path.write_text(saved)
    named = {"code": "net.py:Net", "model_arg": {"act": "tanh"}}
    assert_same(opened("m", "g.pt", call="other.py:call", **named)[0].logits(inputs), project)
    with pytest.raises(InputError, match="another function"):
        opened("m", "g.pt", call=call_everything, **named)


def test_the_call_travels_to_a_cluster_with_the_model(project):
    packed = _packed(open_subject(load_graph("g.pt"), "net.py:Net", OPTIONS))
    subject = pickle.loads(packed)
    assert subject.model.call.function is not own_call._named[0].function  # sent by value
    assert_same(subject.model.logits(subject.graph.inputs), project)


def test_arguments_are_read_as_people_type_them():
    typed = ["a=3", "b = 1e-3", "c=false", "d=None", "e=[8, 4]", "f=mean", "g='7'", "h=x=y"]
    values = [3, 0.001, False, None, [8, 4], "mean", "7", "x=y"]
    assert read_arguments(typed) == dict(zip("abcdefgh", values, strict=True))
    for wrong in (["hidden"], ["a=1", "a=2"]):
        with pytest.raises(InputError, match="NAME=VALUE"):
            read_arguments(wrong)


def test_a_matrix_of_another_meaning_is_not_taken_for_the_edges():
    data = user_zoo.small_data()
    data.similarity = torch.rand(NODES, NODES).to_sparse()
    assert not opened(user_zoo.Gcn(), data)[2]
