"""The runs behind the pins. The tests repeat them, and pin_release.py stores what they give."""

import json
from functools import cache
from pathlib import Path

import numpy as np

import graphward

RELEASES = sorted(Path(__file__).parent.glob("release-*"))


def read(path):
    return json.loads(path.read_text())


def holding(name):
    """The releases that pinned the file `name`."""
    return [release for release in RELEASES if (release / name).exists()]


@cache
def record_class():
    return type(graphward.train("demo", settings={"epochs": 1}))


@cache
def quick_audit():
    return graphward.audit("demo", effort="quick", workers=1, seed=0)


def opening(release, how):
    """The graph and the keywords that a stored folder is opened with."""
    options = {"threshold": how["threshold"]} if "threshold" in how else {}
    if "code" in how:
        options["code"] = f"{release}/{how['code']}"
    return release / how.get("graph", "graph"), options


def answers(model, graph, options):
    """What a model answers for some nodes of its graph, and for a caller's own graph."""
    served = graphward.Guarded(model, graph, [], **options)
    features = graphward.inspect(graph)["features"]
    x = (np.arange(4 * features).reshape(4, features) % 7 == 0).astype("float32")
    found = {"lookup": served.lookup([f"n{node}" for node in range(0, 120, 8)]).tolist()}
    if read(model / "model.json")["kind"] != "transductive":
        found["submit"] = served.submit(x, [[0, 1, 1, 2], [1, 0, 2, 1]]).tolist()
    return found


def verdict(owner, suspect, graph, options):
    record = graphward.verify(graph, owner=owner, suspect=suspect, **options)
    return {"verdict": record.details["verdict"], "metrics": record.metrics}


def run(call, release, target):
    """The record of a function called with keywords, on demo unless they name a stored graph."""
    keywords = dict(call)
    name = keywords.pop("function")
    if "graph" in keywords:
        arguments = [release / keywords.pop("graph")]
    else:
        arguments = ["demo"] if name == "train" else ["demo", target]
    return getattr(graphward, name)(*arguments, seed=0, **keywords)


def train_target(folder):
    """The default target, stored so that not every call trains it again."""
    graphward.train("demo", seed=0, out=folder)
    return folder


def figures(record):
    """A record's metrics and controls, with those of each point where it holds a study."""
    parts = {"": {"metrics": record.metrics, "controls": record.controls}}
    if record.track == "study":
        parts = {f"{index}.": point for index, point in enumerate(record.details["points"])}
    found = {
        f"{prefix}{group}.{name}": value
        for prefix, part in parts.items()
        for group in ("metrics", "controls")
        for name, value in part[group].items()
        if not name.endswith(("seconds", "_ms"))
    }
    queries = {"queries": record.cost["queries"]} if "queries" in record.cost else {}
    return {"status": record.status, **queries, **found}


def sweep_figures(records):
    found = {}
    for record in records:
        params = record.params
        words = [params.get("privacy"), params.get("defense"), *params.get("guards", ())]
        label = " ".join(dict.fromkeys(filter(None, [record.track, record.method, *words])))
        assert label not in found, f"Two cells are called {label}."
        found[label] = figures(record)
    return found


def audit_figures(summary):
    """The headline of each question."""
    parts = {name: summary[name] for name in ("target", "theft", "leakage", "ownership")}
    parts["defenses"] = summary["defenses"]["recommended"] or {}
    return {
        name: {
            key: value
            for key, value in part.items()
            if isinstance(value, float | bool) or key in ("name", "queries", "queries_to_copy")
        }
        for name, part in parts.items()
    }


def key_paths(value, path=""):
    """The dotted path of every key in a JSON value. The items of a list share one path."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    inner = (key_paths(item, f"{path}.{key}") | {f"{path}.{key}"} for key, item in value.items())
    return set().union(*inner)
