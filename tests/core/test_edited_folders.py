"""A hand-edited `model.json` gives a sentence, or else a model that answers as it did."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from graphward.core.errors import GraphwardError, InputError
from graphward.graph.loading import load_graph
from graphward.targets.folders import write_model
from graphward.targets.resolve import as_model

RELEASE = Path(__file__).parents[1] / "formats" / "release-0.2"
FOLDERS = ["gat", "guarded", "guarded-user", "kernel", "kernel-lifted", "lapgraph"]
FOLDERS += ["noisy-aggregation", "transductive", "../owners/keyed/model"]
REMOVED = object()
EDITS = [REMOVED, None, "text", -1, 2.5, 10**30, float("nan"), [], [[7]], {"a": 1}]


def places(value, trail=()):
    yield trail
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from places(value[key], (*trail, key))


def edited(description, trail, edit):
    holder = root = [copy.deepcopy(description)]
    *way, last = (0, *trail)
    for key in way:
        holder = holder[key]
    if edit is REMOVED:
        del holder[last]
    else:
        holder[last] = edit
    return json.dumps(root[0]) if root else ""


def edits_of(folder):
    """Make each edit in turn. To save time, each field gets only some of the edits."""
    for path in folder.rglob("model.json"):
        original = path.read_text()
        description = json.loads(original)
        if description["kind"] == "network" and path.parent != folder:
            continue
        stride = 10 if description["kind"] == "user" else 2
        for number, trail in enumerate(places(description)):
            for edit in EDITS[number % stride :: stride]:
                if (text := edited(description, trail, edit)) != json.dumps(description):
                    path.write_text(text)
                    yield trail, edit
        path.write_text(original)


@pytest.mark.parametrize("name", FOLDERS)
@pytest.mark.parametrize("has_checksum", [False, True])
def test_every_edit_of_every_field(name, has_checksum, tmp_path):
    graph, folder = load_graph(RELEASE / "graph"), tmp_path / "model"
    options = {"code": f"{RELEASE / 'model.py'}:build"} if "user" in name else {}
    if has_checksum:
        write_model(as_model(RELEASE / "models" / name, graph, options), folder, graph)
    else:
        shutil.copytree(RELEASE / "models" / name, folder)

    def answers():
        return as_model(folder, graph, options).probabilities(graph.inputs)

    expected, wrong = answers(), []
    for trail, edit in edits_of(folder):
        # Without a checksum, a shorter list of guards, say, is just another sound model.
        may_differ = not has_checksum and {"guards", "traits"} & set(trail)
        try:
            if not np.allclose(answers(), expected, atol=1e-6) and not may_differ:
                wrong.append((trail, edit, "other answers"))
        except Exception as error:
            if not isinstance(error, GraphwardError if may_differ else InputError):
                wrong.append((trail, edit, repr(error)))
    assert not wrong, "\n".join(map(str, wrong))
