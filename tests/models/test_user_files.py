"""Weights, code, model folders and expected predictions, from users' files."""

import argparse
import json
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
import user_zoo
from safetensors.torch import load_file, save_file
from user_zoo import NODES, ZOO, fresh_answers, trained

from graphward import InputError
from graphward.core.errors import GraphwardWarning
from graphward.defenses.guards.model import GuardedModel
from graphward.graph.loading import load_graph
from graphward.models.user import code
from graphward.targets.folders import write_model
from graphward.targets.resolve import as_model, open_subject
from graphward.tracks.guards.setup import parse_guards

SOURCE = """
import pathlib, random
import numpy, torch
from torch_geometric.nn import GCNConv
from {helper} import activate

pathlib.Path(__file__).with_name("ran").touch()
random.seed(1), numpy.random.seed(1), torch.manual_seed(1)

class Net(torch.nn.Module):
    def __init__(self, hidden=16):
        super().__init__()
        self.conv1, self.conv2 = GCNConv(12, hidden), GCNConv(hidden, 3)

    def forward(self, x, edge_index):
        return self.conv2(activate(self.conv1(x, edge_index)), edge_index)

def narrow():
    return Net(8)
"""
SMALL_GRAPH = (torch.ones(2, 12), torch.tensor([[0], [1]]))


@pytest.fixture(scope="module")
def graph():
    return load_graph(user_zoo.small_data())


@pytest.fixture(scope="module")
def state():
    return trained("cached-gcn")[0].state_dict()


@pytest.fixture(scope="module")
def answers():
    return fresh_answers("cached-gcn", user_zoo.small_data())


@pytest.fixture
def source(tmp_path, state, monkeypatch):
    """A model's file, with a neighbour and weights, on a machine where no code has been named."""
    monkeypatch.setattr(code, "user_cache_path", lambda _: tmp_path / "cache")
    code._named.clear()
    helper = f"helper_{tmp_path.name}"
    (tmp_path / f"{helper}.py").write_text("def activate(h):\n    return h.relu()\n")
    (tmp_path / "net.py").write_text(SOURCE.format(helper=helper))
    torch.save(state, tmp_path / "w.pt")
    return tmp_path / "net.py"


def load(source, graph, name="Net"):
    return as_model(f"{source}:{name}", graph, {"weights": source.with_name("w.pt")})


def prefixed(state, prefix):
    return {prefix + name: values for name, values in state.items()}


@pytest.mark.parametrize(
    "save",
    [
        torch.save,
        save_file,
        lambda state, path: torch.save(state, path, _use_new_zipfile_serialization=False),
        lambda state, path: save_file(prefixed(state, "module."), path),
        lambda state, path: torch.save([prefixed(state, "_orig_mod.module."), 7], path),
        lambda state, path: torch.save(
            {"state_dict": {**prefixed(state, "model."), "loss.weight": torch.ones(3)}}, path
        ),
        lambda state, path: torch.save(
            {
                "model_state_dict": state,
                "optimizer": {"state": {0: {"step": torch.ones(())}}},
                "loss": torch.ones(()),
                "best": np.float64(0.8),
                "curve": np.ones(3),
                "args": argparse.Namespace(lr=0.1),
            },
            path,
        ),
    ],
)
def test_weights_load_however_they_were_saved(source, graph, state, answers, save):
    save(state, source.with_name("w.pt"))
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    np.testing.assert_allclose(load(source, graph).probabilities(graph.inputs), answers, 0, 1e-5)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_weights_file_runs_no_code(source, graph, state):
    torch.save({"model": state, "extra": Touches(source.with_name("x"))}, source.with_name("w.pt"))
    with pytest.raises(InputError, match="could run code"):
        load(source, graph)
    assert not source.with_name("x").exists()


@pytest.mark.parametrize(
    "save",
    [
        torch.save,
        lambda model, path: torch.save(model, path, _use_new_zipfile_serialization=False),
        lambda model, path: torch.save(
            {"epoch": 3, "parts": [model], "loss": torch.ones(())}, path
        ),
        lambda model, path: torch.jit.trace(model.eval(), SMALL_GRAPH).save(str(path)),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_whole_model_is_refused_with_a_line_that_converts_it(
    source, graph, state, answers, monkeypatch, save
):
    model = user_zoo.Gcn()
    model.load_state_dict(state)
    save(model, source.with_name("w.pt"))
    with pytest.raises(InputError, match=r"pickled model|TorchScript") as caught:
        load(source, graph)
    monkeypatch.chdir(source.parent)
    exec(str(caught.value).rpartition("with: ")[2], {"torch": torch})
    converted = as_model(f"{source}:Net", graph, {"weights": "weights.pt"})
    np.testing.assert_allclose(converted.probabilities(graph.inputs), answers, 0, 1e-5)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda state, path: path.unlink(), "does not exist"),
        (lambda state, path: path.write_bytes(b""), "damaged"),
        (lambda state, path: path.write_text("node,prediction\n"), "damaged"),
        (lambda state, path: path.write_bytes(path.read_bytes()[:900]), "damaged"),
        (lambda state, path: torch.save({"epoch": 3}, path), "no state dict"),
        (lambda state, path: torch.jit.script(torch.nn.ReLU()).save(str(path)), "TorchScript"),
        (
            lambda state, path: torch.save(
                {k.replace("2.b", "3.b"): v for k, v in state.items()}, path
            ),
            "missing from it: 'conv2.bias'; not in the model: 'conv3.bias'",
        ),
        (
            lambda state, path: torch.save({**state, "conv1.bias": torch.ones(8)}, path),
            r"conv1.bias: \[8\], not \[16\]",
        ),
        (
            lambda state, path: torch.save({**state, "conv2.bias": torch.zeros(3) / 0}, path),
            "not a number: 'conv2.bias'",
        ),
        (
            lambda state, path: torch.save(
                {"model": state, "ema": {k: v / 2 for k, v in state.items()}}, path
            ),
            "'model', 'ema'",
        ),
    ],
)
def test_unusable_weights_are_named(source, graph, state, write, words):
    write(state, source.with_name("w.pt"))
    with pytest.raises(InputError, match=words):
        load(source, graph)


def test_the_fingerprint_follows_weights_settings_and_code(source, graph):
    first = load(source, graph)
    assert load(source, graph).fingerprint == first.fingerprint
    assert first.with_weights({"conv2.bias": np.ones(3)}).fingerprint != first.fingerprint
    source.write_text(source.read_text().replace("return self.conv2", "return 2 * self.conv2"))
    assert load(source, graph).fingerprint != first.fingerprint

    module = user_zoo.Appnp()
    before = as_model(module, graph).fingerprint
    module.spread.alpha = 0.5
    assert as_model(module, graph).fingerprint != before


def test_the_fingerprint_follows_code_that_has_no_file(graph, state):
    prints = set()
    for factor in (1, 2, 1):
        scope = {"Gcn": user_zoo.Gcn, "__name__": "__notebook__"}
        body = f"return {factor} * Gcn.forward(self, x, edge_index)"
        exec(f"class Net(Gcn):\n    def forward(self, x, edge_index): {body}", scope)
        module = scope["Net"]()
        module.load_state_dict(state)
        prints.add(as_model(module, graph).fingerprint)
    assert len(prints) == 2


@pytest.mark.parametrize("name", ZOO)
def test_a_folder_restores_the_model_and_loads_into_its_own_class(name, tmp_path):
    module, data = trained(name)
    graph = load_graph(data)
    model = as_model(module, graph)
    write_model(model, tmp_path, graph)
    code._named.clear()
    restored = as_model(tmp_path, graph, {"code": ZOO[name]})
    assert (restored.logits(graph.inputs) == model.logits(graph.inputs)).all()
    assert restored.fingerprint == model.fingerprint
    ZOO[name]().load_state_dict(load_file(tmp_path / "weights.safetensors"))


def test_code_reaches_a_model_inside_another(graph, tmp_path):
    guarded = GuardedModel(as_model(trained("cached-gcn")[0], graph), parse_guards("top1"), None)
    write_model(guarded, tmp_path, graph)
    code._named.clear()
    with pytest.raises(InputError, match="--code FILE"):
        as_model(tmp_path, graph)
    restored = as_model(tmp_path, graph, {"code": ZOO["cached-gcn"]})
    assert (restored.logits(graph.inputs) == guarded.logits(graph.inputs)).all()


@pytest.fixture
def folder(source, graph):
    """A folder for the user's class, as a later process finds it."""
    write_model(load(source, graph), source.with_name("folder"), graph)
    code._named.clear()
    source.with_name("ran").unlink()
    return source.with_name("folder")


def test_a_folder_opens_with_code_that_was_named_before(folder, graph, answers):
    np.testing.assert_allclose(
        as_model(folder, graph).probabilities(graph.inputs), answers, 0, 1e-5
    )


def test_a_folder_from_elsewhere_runs_nothing_until_its_code_is_named(folder, source, graph):
    description = json.loads((folder / "model.json").read_text())
    origin, other = description["config"]["origin"], shutil.copy(source, source.with_name("b.py"))
    origin["reference"] = f"{other}:Net"
    origin["files"][str(other)] = origin["files"].pop(str(source))
    (folder / "model.json").write_text(json.dumps(description))
    with pytest.raises(InputError, match="--code FILE"):
        as_model(folder, graph)
    assert not source.with_name("ran").exists()
    with pytest.raises(InputError, match="not the code"):
        as_model(folder, graph, {"code": f"{other}:narrow"})
    assert as_model(folder, graph, {"code": f"{other}:Net"}).classes == 3


@pytest.mark.parametrize("pattern", ["net.py", "helper_*.py"])
def test_a_folder_does_not_run_code_that_has_changed(folder, source, graph, pattern):
    [changed] = source.parent.glob(pattern)
    changed.write_text(changed.read_text() + "\nEDITED = True\n")
    with pytest.raises(InputError, match="has changed"):
        as_model(folder, graph)
    assert not source.with_name("ran").exists()
    assert as_model(f"{source}:Net", graph, {"weights": folder}).classes == 3


def test_a_folder_is_held_to_its_classes_and_features(source, graph, demo, tmp_path):
    named = replace(graph, class_names=("a", "b", "c"), feature_names=tuple("ABCDEFGHIJKL"))
    write_model(load(source, graph), tmp_path / "m", named)
    for other, words in [
        (demo, "takes 12 features"),
        (replace(named, class_names=("b", "a", "c")), "classes 'a', 'b', 'c'"),
        (replace(named, feature_names=tuple("BACDEFGHIJKL")), "features 'A', 'B'"),
    ]:
        with pytest.raises(InputError, match=words):
            as_model(tmp_path / "m", other)
    with pytest.warns(GraphwardWarning, match="matched by position"):
        open_subject(replace(named, class_names=("a", "b", "d")), tmp_path / "m", {})


def lines(header, rows):
    return "\n".join([header, *rows]).lstrip("\n") + "\n"


SPELLINGS = {
    "names": lambda p: lines("node,prediction", (f"{n},{'cab'[p[n].argmax()]}" for n in (9, 2, 5))),
    "numbers": lambda p: lines("Pred;ID", (f"{p[n].argmax()}.0;{n}" for n in range(NODES))),
    "no header": lambda p: lines("", (f"{n},{p[n].argmax()}" for n in range(NODES))),
    "one column": lambda p: lines("pred", (str(row.argmax()) for row in p)),
    "pandas": lambda p: lines(",0", (f"{n},{p[n].argmax()}" for n in range(NODES))),
    "scores": lambda p: lines(
        "node,a,b,c", (f"{n},{a:.3f},{b:.3f},{c:.3f}" for n, (c, a, b) in enumerate(p))
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_expect_passes_the_same_model_and_stops_another(graph, answers, tmp_path, spelling):
    graph, path = replace(graph, class_names=("c", "a", "b")), tmp_path / "p.csv"
    path.write_text(SPELLINGS[spelling](answers))
    subject = open_subject(graph, trained("cached-gcn")[0], {"expect": path})
    assert any("repeats all" in note for note in subject.notes)
    other = answers.copy()
    other[5] = np.roll(other[5], 1)
    path.write_text(SPELLINGS[spelling](other))
    with pytest.raises(InputError, match=r"on 1 of \d+ nodes.*node '5'"):
        open_subject(graph, trained("cached-gcn")[0], {"expect": path})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("node,prediction\n999,0\n", "'999' is not a node"),
        ("node,prediction\n2,0\n1,fraud\n", "line 3, column 'prediction': 'fraud'"),
        ("node,prediction\n1,\n2,\n", "no node"),
        ("node,prediction\n", "no rows"),
        ("prediction\n1\n0\n", "160 nodes"),
    ],
)
def test_an_expect_file_that_checks_nothing_is_refused(graph, tmp_path, text, words):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        open_subject(graph, trained("cached-gcn")[0], {"expect": tmp_path / "p.csv"})


def test_the_threshold_decides(graph):
    module, data = trained("one-logit")
    binary = load_graph(data)
    second = fresh_answers("one-logit", data)[binary.split.test, 1]
    threshold = float(np.sort(second)[10:12].mean())
    predicted = open_subject(binary, module, {"threshold": threshold}).test_predictions
    assert (predicted == (second >= threshold)).all() and (predicted != (second >= 0.5)).any()
    for wrong, words in ((graph, "two classes"), (binary, "between 0 and 1")):
        with pytest.raises(InputError, match=words):
            open_subject(wrong, module, {"threshold": 50})


def test_a_model_at_chance_draws_a_warning_that_names_the_causes(graph):
    module, _ = trained("cached-gcn")
    with warnings.catch_warnings():
        warnings.simplefilter("error", GraphwardWarning)
        open_subject(graph, module, {})
    shuffled = replace(graph, y=np.random.default_rng(0).permutation(graph.y))
    with pytest.warns(GraphwardWarning, match="no better than chance.*--weights.*--preprocess"):
        open_subject(shuffled, module, {})
    with pytest.warns(GraphwardWarning, match="outputs in another order"):
        open_subject(replace(graph, y=(graph.y + 1) % 3), module, {})


def test_a_weights_file_given_as_the_model_is_told_where_it_goes(source, graph):
    with pytest.raises(InputError, match="--weights"):
        open_subject(graph, source.with_name("w.pt"), {})
