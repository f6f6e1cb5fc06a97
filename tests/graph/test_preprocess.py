import numpy as np
import pytest
import torch
from torch_geometric import transforms
from torch_geometric.data import Data

from graphward.core.arrays import dense
from graphward.core.errors import InputError
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions
from graphward.graph.preprocess import to_data


def in_place(data):
    data.x[:, data.feature_names.index("age")] /= 2


@pytest.mark.parametrize(
    "function",
    [
        in_place,
        lambda data: data.x / 2,
        lambda data: data.x.numpy() / 2,
        lambda data: Data(x=data.x / 2, edge_index=data.edge_index),
    ],
)
def test_each_way_to_return_features(read, function):
    plain, graph = read(), read(preprocess=function)
    assert np.array_equal(graph.inputs.x, plain.inputs.x / 2)
    assert (graph.class_names, graph.ids.tolist()) == (("x", "y"), list("abcdef"))
    assert np.array_equal(graph.inputs.given.index, plain.inputs.given.index)
    assert all(map(np.array_equal, vars(graph.split).values(), vars(plain.split).values()))


def test_a_function_in_a_file_may_add_reverse_edges(read, tmp_path):
    file = tmp_path / "prepare.py"
    file.write_text("from torch_geometric.transforms import ToUndirected\nboth = ToUndirected()\n")
    graph = read(edges_csv="a b 2\nc d 3", preprocess=f"{file}:both")
    assert graph.inputs.given.index.T.tolist() == [[0, 1], [1, 0], [2, 3], [3, 2]]
    assert graph.inputs.given.weight.tolist() == [2, 2, 3, 3]
    assert not any("as you gave them" in note for note in graph.notes)


def test_transforms_work_with_as_many_edges_as_nodes(read):
    graph = read(edges_csv="a b\nb c\nc d\nd e\ne f\nf a", preprocess=transforms.ToUndirected())
    assert graph.inputs.given.index.shape == (2, 12) and graph.ids.tolist() == list("abcdef")


def test_it_can_fill_empty_cells_itself(read):
    nodes = "id,v,label\na,5,x\nb,,y\nc,7,x\n"
    graph = read(nodes_csv=nodes, edges_csv="a b", preprocess=lambda d: d.x.where(~d.x_missing, -1))
    assert graph.inputs.x.ravel().tolist() == [5, -1, 7]


def test_it_can_give_features_to_a_graph_without_any(read):
    nodes = "id,label\na,x\nb,y\nc,x\n"
    graph = read(nodes_csv=nodes, edges_csv="a b\na c", preprocess=transforms.OneHotDegree(2))
    assert dense(graph.inputs.x).argmax(axis=1).tolist() == [2, 0, 0]


def test_it_can_drop_nodes_and_merge_classes(demo):
    options = ReadOptions(preprocess=lambda data: data.subgraph(torch.arange(600, 1200)))
    half = load_graph("demo", options)
    assert half.ids[0] == "600" and np.array_equal(half.y, demo.y[600:])
    assert np.array_equal(half.split.train + 600, demo.split.train[demo.split.train >= 600])
    merged = load_graph(demo, ReadOptions(preprocess=lambda d: d.update({"y": d.y % 2})))
    assert merged.class_names == ("0", "1")


def test_doing_nothing_changes_nothing(demo):
    options = ReadOptions(preprocess=lambda data: None)
    graph = load_graph("demo", options)
    assert graph.fingerprint == demo.fingerprint and "changed nothing" in graph.warnings[0]


def test_the_callers_data_and_random_state_are_untouched(demo):
    def noisy(data):
        data.pos += torch.rand(data.pos.shape) + np.random.rand()
        data.x[:, :2] = data.pos

    data = to_data(demo).update({"pos": torch.zeros(1200, 2)})
    before, states = data.clone(), (torch.get_rng_state(), np.random.get_state()[1].copy())
    first, second = (load_graph(data, ReadOptions(preprocess=noisy)) for _ in range(2))
    assert first.fingerprint == second.fingerprint != load_graph(data).fingerprint
    assert torch.equal(data.x, before.x) and not data.pos.any()
    assert torch.equal(states[0], torch.get_rng_state())
    assert np.array_equal(states[1], np.random.get_state()[1])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda data: data.nothing, "failed with AttributeError"),
        (lambda data: (data.x - 30) / (data.x - 30), "row 0, column 0.*NaN"),
        (lambda data: data.x[:3], "3 nodes"),
        (lambda data: "x", "is a str"),
    ],
)
def test_a_bad_function(read, function, message):
    with pytest.raises(InputError, match=f"--preprocess.*{message}"):
        read(preprocess=function)
