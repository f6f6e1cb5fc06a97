"""Checkpoints as training frameworks and earlier releases of PyG write them."""

import argparse
import collections
import datetime
import enum
import functools
import io
import os
import pathlib
import pickle
import tarfile

import numpy as np
import pytest
import torch
import torch_geometric.nn as gnn
import user_zoo
from user_zoo import FEATURES

from graphward import InputError
from graphward.graph.loading import load_graph
from graphward.graph.notes import Notes
from graphward.targets.resolve import as_model

DATA = user_zoo.small_data()


class Stage(enum.Enum):
    FIT = 1


class Attributes(dict):
    pass


def with_batch_norm():
    return gnn.GraphSAGE(FEATURES, 8, 2, 3, norm="batch_norm")


def assert_loads_as(module, build, path):
    graph, notes = load_graph(DATA), Notes()
    logits = as_model(build, graph, {"weights": path}, notes).logits(graph.inputs)
    np.testing.assert_allclose(logits, module.eval()(DATA.x, DATA.edge_index).detach(), 0, 1e-5)
    return " ".join(notes.said)


@pytest.mark.parametrize("prefix", ["", "model.", "module.", "net._orig_mod.module."])
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_lightning_checkpoint_with_other_objects_beside_its_tensors(tmp_path, prefix, protocol):
    module = with_batch_norm()
    module(DATA.x, DATA.edge_index)  # moves the running statistics
    state = {prefix + name: values for name, values in module.state_dict().items()}
    settings = Attributes(root=pathlib.Path("data"), stage=Stage.FIT, act=torch.nn.ReLU())
    checkpoint = {
        "state_dict": state | ({"loss.weight": torch.ones(3)} if "t" in prefix else {}),
        "hyper_parameters": settings,
        "others": [datetime.date.today(), collections.deque([1]), functools.partial(max, 1)],
        "more": [argparse.Namespace(lr=np.float32(1)), np.array([None]), {1}, torch.float16],
    }
    torch.save(checkpoint, tmp_path / "best.ckpt", pickle_protocol=protocol)
    assert_loads_as(module, with_batch_norm, tmp_path / "best.ckpt")


def test_two_models_under_two_prefixes_are_ambiguous(tmp_path):
    pair = torch.nn.ModuleDict({"model": with_batch_norm(), "teacher": with_batch_norm()})
    torch.save({"state_dict": pair.state_dict()}, tmp_path / "w.pt")
    with pytest.raises(InputError, match="'state_dict/model', 'state_dict/teacher'"):
        as_model(with_batch_norm, load_graph(DATA), {"weights": tmp_path / "w.pt"})


def gat(layer, first, second, source, target):
    weight = layer.lin.weight
    return {first: weight, second: weight, source: layer.att_src, target: layer.att_dst}


FORMER = [
    (gnn.GCNConv, lambda c: {"weight": c.lin.weight.T}),
    (
        functools.partial(gnn.ChebConv, K=2),
        lambda c: {"weight": torch.stack([part.weight.T for part in c.lins])},
    ),
    (gnn.GATConv, lambda c: gat(c, "lin_l.weight", "lin_r.weight", "att_l", "att_r")),
    (gnn.GATConv, lambda c: gat(c, "lin_src.weight", "lin_dst.weight", "att_src", "att_dst")),
    (
        gnn.GATConv,
        lambda c: {"weight": c.lin.weight.T, "att": torch.cat([c.att_dst, c.att_src], 2)},
    ),
    (gnn.SAGEConv, lambda c: {"lin_rel.weight": c.lin_l.weight, "lin_root.weight": c.lin_r.weight}),
    (
        gnn.GraphConv,
        lambda c: {"lin_l.weight": c.lin_rel.weight, "lin_r.weight": c.lin_root.weight},
    ),
]


@pytest.mark.parametrize(("layer", "former"), FORMER)
def test_keys_of_an_earlier_pyg(tmp_path, layer, former):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            # Square, so that a missed transposition would load.
            self.conv, self.head = layer(FEATURES, FEATURES, bias=False), gnn.Linear(FEATURES, 3)

        def forward(self, x, edge_index):
            return self.head(self.conv(x, edge_index))

    module = Net()
    state = {f"conv.{name}": values for name, values in former(module.conv).items()}
    torch.save(state | module.head.state_dict(prefix="head."), tmp_path / "w.pt")
    assert "earlier PyG" in assert_loads_as(module, Net, tmp_path / "w.pt")


def writes(path):
    path.write_text("ran")


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("how", [{}, {"pickle_protocol": 4}, {"_use_new_zipfile_serialization": 0}])
def test_no_function_that_a_file_names_is_called(tmp_path, how):
    module, mark, path = with_batch_norm(), tmp_path / "ran", tmp_path / "w.pt"
    nested = io.BytesIO()
    torch.save(Calls(writes, (mark,)), nested, **how)
    for call in [
        Calls(writes, (mark,)),
        Calls(mark.touch, ()),
        Calls(torch.storage._load_from_bytes, (nested.getvalue(),)),
        Calls(torch._tensor._rebuild_from_type_v2, (writes, torch.Tensor, (mark,), {})),
    ]:
        torch.save({"model": module.state_dict(), "extra": call}, path, **how)
        assert_loads_as(module, with_batch_norm, path)
    torch.save({"model": module.state_dict(), "extra": Calls(os.mkdir, (str(mark),))}, path, **how)
    with pytest.raises(InputError, match=r"calls \w+.mkdir"):
        assert_loads_as(module, with_batch_norm, path)
    assert not mark.exists()


def test_bare_pickles_and_tar_archives_run_nothing(tmp_path):
    (tmp_path / "storages").write_bytes(pickle.dumps(Calls(writes, (tmp_path / "ran",))))
    with tarfile.open(tmp_path / "old.pt", "w") as archive:
        archive.add(tmp_path / "storages", "storages")
    for name in ("storages", "old.pt"):
        with pytest.raises(InputError, match="Cannot read the weights"):
            as_model(with_batch_norm, load_graph(DATA), {"weights": tmp_path / name})
    assert not (tmp_path / "ran").exists()
