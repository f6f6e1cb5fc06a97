"""Pin the installed release: what it stores, its public names and its seeded results.

    PYTHONPATH=tests OMP_NUM_THREADS=1 python -m formats.pin_release tests/formats/release-X.Y

First add the release's new aliases, guards, spec keys and kinds of model to the tables below, which
hold what the public interface cannot list. The folder must not exist.
"""

import json
import shutil
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import torch
from formats import results, surface

import graphward

ALIASES = {
    "dfea1": ["DFEA_I"],
    "dfea2": ["DFEA_II"],
    "dfea3": ["DFEA_III"],
    "misinformation": ["AdaptMisinfo"],
    "redirection": ["GradRedir"],
    "gradient-noise": ["DP-SGD"],
    # Case and hyphens count in no name. These stand for the rest.
    "mea0": ["MEA0"],
    "backdoor-wm": ["BackdoorWM"],
    "link-stealing": ["link_stealing"],
}
GUARD_SETTINGS = {
    "noise": {"sigma": 0.2},
    "round": {"bits": 2, "decimals": None},
    "top1": {},
    "rate-limit": {"queries": 100, "seconds": 60.0},
    "prada": {"normality": 0.85, "after": 100, "every": 10, "sigma": 2.0},
    "misinformation": {"accuracy_loss": 0.02, "tau": None, "steepness": 1000.0},
    "redirection": {"distance": 0.2},
}
ARCHITECTURES = ["gcn", "sage", "gat", "gin", "mlp"]

_COLUMNS = {"id_column": "id", "label_column": "label", "split_column": "split"}
_COMMON = {
    "datasets": ["demo", {"path": "graph", **_COLUMNS, "preprocess": "model.py:build"}],
    "archs": ARCHITECTURES,
    "seeds": [0, 1],
    "settings": {"target": {"epochs": 10}},
    "search": {"target": {"hidden": [8, 16]}},
}
_THEFT = {"attacks": "mea0", "answers": ["scores", "labels"], "guards": ["none", ["noise", "top1"]]}
_THREATS = [
    {**_THEFT, "regimes": ["both", "x_only", "a_only", "data_free"], "budgets": [0.1]},
    {**_THEFT, "x_ratios": [0.5], "a_ratios": [0.5], "queries": [10]},
]
_SECTIONS = {
    "extraction": _THREATS,
    "joint": [{**threat, "defenses": ["keyed"]} for threat in _THREATS],
    "ownership": [{"defenses": ["keyed"]}],
    "guards": [{"guards": ["top1"]}],
    "inversion": [{"attacks": ["prior"]}],
    "privacy": [
        {"mechanisms": ["none", "lapgraph"], "epsilons": [1], "attacks": ["prior"], "canaries": 9}
    ],
    "studies": [
        {"studies": ["label-share", "convergence", "alpha-beta"]},
        {"studies": ["edge-influence", "gradient-noise"]},
    ],
}
# Between them, these use every key of every section. They are counted, and never run.
SPECS = {
    track: {"version": 1, track: [_COMMON | table for table in tables]}
    for track, tables in _SECTIONS.items()
}

SPEC = """\
version = 1

[extraction]
datasets = ["demo"]
attacks = ["mea0"]
budgets = [0.25]
search.mea0.recipe.epochs = [2, 50]

[ownership]
datasets = ["demo"]
defenses = ["keyed"]

[joint]
datasets = ["demo"]
defenses = ["keyed", "random-wm"]
attacks = ["kernel"]
budgets = [1.0]

[guards]
datasets = ["demo"]
guards = ["noise", "round", "top1", "rate-limit", "prada", "misinformation", "redirection"]

[inversion]
datasets = ["demo"]
attacks = ["link-stealing"]

[[privacy]]
datasets = ["demo"]
mechanisms = ["noisy-aggregation"]
epsilons = [4]
attacks = ["link-stealing"]

[[privacy]]
datasets = ["demo"]
mechanisms = ["none"]
attacks = ["link-stealing"]
canaries = 100

[studies]
datasets = ["demo"]
studies = ["label-share"]
settings.graphmi = { steps = 3, draws = 2 }
"""

OWN_MODEL = '''\
"""A user's own class. Stored folders hold a digest of its source, so it must stay as it is."""

from torch import nn
from torch_geometric.nn import GCNConv


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GCNConv(64, 8, cached=True)
        self.norm = nn.BatchNorm1d(8)
        self.second = GCNConv(8, 3)

    def forward(self, x, edge_index):
        hidden = self.norm(self.first(x, edge_index)).relu()
        return self.second(hidden, edge_index).log_softmax(-1)


def build():
    return Net()
'''

# Settings that keep the slow methods short.
SHORT = {
    "map": {"steps": 15},
    "graphmi": {"steps": 15, "draws": 4},
    "graphmi-blackbox": {"steps": 4},
    "mcgra": {"steps": 10},
    "imperceptible-wm": {"rounds": 30},
    "grove": {"models": 1, "nodes": 60},
    "gradient-noise": {"steps": 10},
}
# Among equally near neighbours, NumPy's choice depends on the processor, and the demo has many.
LOOSE = {"extraction mea1": {"tolerance": 0.15}, "extraction mea5": {"tolerance": 0.15}}
DENSE = {"graph": "weighted-graph", "budget": 1.0}
OWN = {"code": "model.py:build"}
WEIGHTED = {"graph": "weighted-graph", "threshold": 0.3}


def write_json(path, value):
    """One line for each entry of each table, so that one correction is one line of a diff."""

    def text(item, depth):
        if depth == 2 or not isinstance(item, dict) or not item:
            return json.dumps(
                json.loads(json.dumps(item), parse_float=lambda f: round(float(f), 7))
            )
        indent = " " * depth
        lines = (f"{indent} {json.dumps(key)}: {text(own, depth + 1)}" for key, own in item.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    path.write_text(text(value, 0) + "\n")


def write_graph(folder, classes, features, is_weighted):
    """A made-up graph of 120 nodes, whose features and edges both tell the classes apart."""
    rng = np.random.default_rng(classes)
    y, ids = np.arange(120) % classes, np.array([f"n{node}" for node in range(120)])
    is_telling = np.arange(features) % classes == y[:, None]
    if is_weighted:
        x = rng.normal(0.7 * is_telling).round(2)
    else:
        x = (rng.random(is_telling.shape) < 0.05 + 0.13 * is_telling).astype(int)
    pairs = rng.integers(120, size=(500, 2))
    pairs = pairs[(y[pairs[:, 0]] == y[pairs[:, 1]]) | (rng.random(500) < 0.15)]
    nodes = pd.DataFrame(x, index=pd.Index(ids, name="id")).add_prefix("f")
    edges = pd.DataFrame(ids[pairs], columns=["source", "target"])
    if is_weighted:
        edges["weight"] = rng.uniform(0.5, 2, len(edges)).round(2)
    folder.mkdir(parents=True)
    nodes.assign(label=np.array(list("abc"))[y]).to_csv(folder / "nodes.csv")
    edges.to_csv(folder / "edges.csv", index=False)
    return x, pairs, y


def train_own_model(release, x, pairs, y):
    torch.manual_seed(0)
    module = run_path(str(release / "model.py"))["build"]()
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    inputs = (torch.tensor(x).float(), torch.tensor(pairs.T))
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.nll_loss(module(*inputs)[:45], torch.tensor(y[:45])).backward()
        optimiser.step()
    return module.state_dict()


def write_models(release, scratch, own):
    graph, models = release / "graph", release / "models"
    for arch in ARCHITECTURES:
        graphward.train(graph, arch=arch, seed=0, out=models / arch)
    for name in method_names("privacy"):
        graphward.train(graph, privacy=name, epsilon=8, seed=0, out=models / name)
    thefts = {
        "kernel": {"attack": "kernel", "regime": "x_only", "answers": "labels"},
        "kernel-lifted": {"attack": "kernel"},
        "transductive": {"attack": "mea2"},
    }
    for name, theft in thefts.items():
        graphward.extract(graph, models / "gcn", budget=1.0, seed=0, out=models / name, **theft)
        for table in (models / name).glob("*.csv"):
            table.unlink()
    guarded = {"guarded": ("round", {"model": models / "gcn"}), "guarded-user": ("top1", own)}
    for name, (guard, model) in guarded.items():
        graphward.protect(graph, defense=guard, seed=0, out=scratch / name, **model)
        shutil.move(scratch / name / "model", models / name)
        shutil.move(scratch / name / "record.json", models / name)
    for folder in sorted(models.iterdir()):
        how = OWN if folder.name.endswith("-user") else {}
        answers = results.answers(folder, *results.opening(release, how))
        write_json(folder / "pinned.json", {"opening": how, "answers": answers})


def write_owners(release, own):
    base = {"model": release / "models" / "gcn"}
    settings = {"backdoor-wm": {"positions": 8}, "grove": SHORT["grove"]}
    cases = {
        name: ({}, {**base, "defense": name, "settings": settings.get(name)})
        for name in method_names("ownership")
    }
    cases |= {
        "keyed-labels": ({}, {**base, "settings": {"answers": "labels"}}),
        "keyed-private": ({}, {"model": release / "models" / "noisy-aggregation"}),
        "keyed-user": (OWN, own),
        "random-wm-user": (OWN, {**own, "defense": "random-wm"}),
        "keyed-threshold": (WEIGHTED, {}),
    }
    for name, (how, keywords) in cases.items():
        folder = release / "owners" / name
        graph, options = results.opening(release, how)
        seed = 1 if name == "imperceptible-wm" else 0  # on so small a graph, not every key takes
        graphward.protect(graph, seed=seed, out=folder, threshold=how.get("threshold"), **keywords)
        suspects = [f"owners/{name}/model", *([] if "graph" in how else ["models/sage"])]
        pinned = {
            "opening": how,
            "answers": results.answers(folder / "model", graph, options),
            "verdicts": {
                suspect: results.verdict(folder, release / suspect, graph, options)
                for suspect in suspects
            },
        }
        write_json(folder / "pinned.json", pinned)


def method_names(kind):
    return [method["name"] for method in graphward.methods(kind)]


def calls():
    """A call of every method, and of the options that take a method down another path."""
    found = {f"train {arch}": {"function": "train", "arch": arch} for arch in ARCHITECTURES}
    functions = {
        "extraction": ("attack", {"function": "extract"}),
        "inversion": ("attack", {"function": "invert"}),
        "guards": ("guard", {"function": "extract", "attack": "dfea1", "budget": 1.0}),
        "ownership": ("defense", {"function": "protect"}),
        "privacy": ("privacy", {"function": "train", "epsilon": 4}),
    }
    for kind, (keyword, call) in functions.items():
        for name in method_names(kind):
            short = {"settings": SHORT[name]} if name in SHORT else {}
            found[f"{kind} {name}"] = {**call, keyword: name, **short}
    for regime in ("x_only", "a_only", "data_free"):
        found[f"extraction kernel {regime}"] = {**found["extraction kernel"], "regime": regime}
    found["extraction kernel labels"] = {**found["extraction kernel"], "answers": "labels"}
    found["extraction mea0 half"] = {**found["extraction mea0"], "x_ratio": 0.5, "a_ratio": 0.5}
    found["inversion link-stealing top1"] = {**found["inversion link-stealing"], "guards": "top1"}
    found["ownership keyed labels"] = found["ownership keyed"] | {"settings": {"answers": "labels"}}
    for name in ("mea1", "mea5"):  # on features without ties
        found[f"extraction {name} dense"] = {**found[f"extraction {name}"], **DENSE}
    return found


def write_results(release, scratch):
    """Returns each call's record."""
    target, made = results.train_target(scratch / "target"), calls()
    records = {label: results.run(call, release, target) for label, call in made.items()}
    (release / "spec.toml").write_text(SPEC)
    sweep = graphward.bench(release / "spec.toml", out=scratch / "sweep", workers=1, report=False)
    assert not sweep.failed, sweep.failed
    shutil.copy(scratch / "sweep" / "records.jsonl", release)
    results.quick_audit().save(scratch / "audit")
    shutil.copytree(
        scratch / "audit", release / "audit", ignore=shutil.ignore_patterns("*.html", "*.csv")
    )
    pinned = {
        "calls": {
            label: {"call": made[label], **LOOSE.get(label, {}), "figures": results.figures(record)}
            for label, record in records.items()
        },
        "sweep": results.sweep_figures(sweep.records),
        "audit": results.audit_figures(results.quick_audit().summary),
    }
    write_json(release / "results.json", pinned)
    return records


def write_surface(release, records):
    methods = {}
    for method in graphward.methods():
        kind, name = method["kind"], method["name"]
        params = records[f"{kind} {name}"].params
        settings = GUARD_SETTINGS[name] if kind == "guards" else params["settings"]
        if kind == "privacy":  # its record lists the target's settings too
            of_target = records["train gcn"].params["settings"]
            settings = {key: value for key, value in settings.items() if key not in of_target}
        methods[f"{kind} {name}"] = {"aliases": ALIASES.get(name, []), "settings": settings}
    specs = {
        track: {"cells": graphward.bench(spec, dry_run=True).cells, "spec": spec}
        for track, spec in SPECS.items()
    }
    pinned = {"names": surface.names(), "options": surface.options(), "methods": methods}
    write_json(release / "surface.json", {**pinned, "specs": specs})


def pin(release, scratch):
    release.mkdir(parents=True)
    (release / "model.py").write_text(OWN_MODEL)
    arrays = write_graph(release / "graph", classes=3, features=64, is_weighted=False)
    write_graph(release / "weighted-graph", classes=2, features=12, is_weighted=True)
    torch.save(train_own_model(release, *arrays), scratch / "own.pt")
    own = {"model": f"{release}/{OWN['code']}", "weights": scratch / "own.pt"}
    write_models(release, scratch, own)
    write_owners(release, own)
    records = write_results(release, scratch)
    with chdir(release):
        write_surface(release, records)
    # The folder of a user's class notes where its code was. No hash covers that.
    for path in release.rglob("model.json"):
        path.write_text(path.read_text().replace(f"{release}/", ""))
    shutil.rmtree(release / "__pycache__", ignore_errors=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", graphward.GraphwardWarning)
    with tempfile.TemporaryDirectory() as scratch:
        pin(Path(sys.argv[1]).resolve(), Path(scratch))
