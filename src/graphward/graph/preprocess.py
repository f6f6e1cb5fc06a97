"""Run the user's own preprocessing, so that their model sees what it sees in production."""

import copy
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse

from graphward.core.errors import InputError
from graphward.core.user_code import load_name
from graphward.graph.attributes import read_attributes
from graphward.graph.draft import Draft, finish
from graphward.graph.export import to_data
from graphward.graph.inputs import GivenEdges
from graphward.graph.options import ReadOptions
from graphward.graph.saved import Pickled, as_array, attributes_of
from graphward.graph.values import check_matrix


@contextmanager
def _fixed_randomness() -> Iterator[None]:
    """A random transform gives the same graph each time, and the caller's streams stay put."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    random.seed(0)
    np.random.seed(0)
    torch.default_generator.manual_seed(0)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


def preprocess(draft: Draft, reference: str | Callable[..., Any]) -> Draft:
    function = load_name(reference) if isinstance(reference, str) else reference
    name = reference if isinstance(reference, str) else getattr(function, "__name__", "function")
    if not callable(function):
        raise InputError(f"--preprocess {name} is not a function. Name one that takes a `Data`.")
    graph = finish(replace(draft, notes=copy.deepcopy(draft.notes)))
    data = to_data(graph, with_features=draft.x is not None)
    if draft.empty_cells:
        data.x_missing = torch.zeros(data.x.shape, dtype=torch.bool)
        data.x_missing[tuple(torch.tensor(part).long() for part in draft.empty_cells)] = True
    for key, value in draft.extras.items():
        if not isinstance(value, Pickled):
            data[key] = value.detach().clone() if torch.is_tensor(value) else copy.deepcopy(value)
    masks = {key: data[key].clone() for key in ("train_mask", "val_mask", "test_mask")}
    try:
        with _fixed_randomness(), redirect_stdout(sys.stderr):  # stdout belongs to --json
            result = function(data)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"--preprocess {name} failed with {type(error).__name__}: {error}. It must take a PyG "
            "`Data`, and change it or return a `Data` or the new features."
        ) from error
    if torch.is_tensor(result) or isinstance(result, np.ndarray) or sparse.issparse(result):
        data.x, result = result, None

    origin = f"The result of --preprocess {name}"
    values = attributes_of(data if result is None else result, origin)
    if "x" in values:
        place = f"{origin}, 'x'"
        values["x"] = check_matrix(as_array(values["x"], place), place, allow_empty_cells=False)
    if "y" not in values:  # a new `Data` with only what the model needs
        values["y"] = graph.y
    values.setdefault("class_names", graph.class_names)
    changed = read_attributes(values, draft.name, origin, ReadOptions())

    same_nodes = len(changed.y) == len(graph.y)
    if same_nodes and changed.ids is None:
        changed.ids = graph.ids
    if same_nodes and all(
        key not in values or np.array_equal(as_array(values[key], origin), mask.numpy())
        for key, mask in masks.items()
    ):
        changed.masks, changed.train_per_class = draft.masks, draft.train_per_class
    before = graph.inputs.given or GivenEdges(graph.inputs.edge_index)
    after = changed.edges
    same_edges = np.array_equal(before.index, after.index)
    if same_edges and after.weight is None and after.attributes is None and not draft.keeps_edges:
        changed.edges, changed.keeps_edges = draft.edges, False
    changed.is_benchmark = draft.is_benchmark
    draft.notes.say(f"Applied --preprocess {name}. The counts describe its result.")
    draft.notes.warnings += changed.notes.warnings
    changed.notes = draft.notes
    return changed
