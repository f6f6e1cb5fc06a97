"""The one way in: whatever names or holds a graph becomes a `Graph`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphward.core.errors import InputError, unknown
from graphward.graph.attributes import read_attributes
from graphward.graph.catalogue import DEMO, NAMES, canonical_name
from graphward.graph.draft import Draft, finish
from graphward.graph.extras import Extras
from graphward.graph.inputs import GivenEdges
from graphward.graph.labelled import Graph
from graphward.graph.named.store import read_named
from graphward.graph.notes import Notes
from graphward.graph.options import ReadOptions
from graphward.graph.preparation import Preparation
from graphward.graph.saved import attributes_of, read_npz, read_pt
from graphward.graph.splits import Masks
from graphward.graph.synthetic import demo_draft
from graphward.graph.values import fill_empty_cells, leak_warnings

_READERS = {".npz": read_npz, ".pt": read_pt, ".pth": read_pt}


def load_graph(source: Any = None, options: ReadOptions | None = None) -> Graph:
    """Read a data set's name, a folder of tables, an .npz, a .pt or a PyG `Data`.

    None is the demo graph. A `Graph` comes back as it is, unless it is to be preprocessed.
    """
    options = options or ReadOptions()
    if isinstance(source, Graph) and options == ReadOptions():
        return source
    draft = _read(source, options)
    if draft.x is not None and not draft.is_benchmark:
        draft.empty_cells = fill_empty_cells(draft.x, draft.feature_names, draft.notes)
    if options.preprocess is None:
        graph = finish(draft)
    else:
        from graphward.graph.preprocess import name_of, preprocess

        raw = finish(replace(draft, notes=Notes())).inputs
        graph = finish(draft := preprocess(draft, options.preprocess))
        preparation = Preparation.between(name_of(options.preprocess), raw, graph.inputs)
        graph = replace(graph, preparation=preparation)
    graph = replace(graph, is_from_memory=not isinstance(source, str | os.PathLike | None))
    if draft.is_benchmark or draft.x is None:
        return graph
    return replace(graph, warnings=(*graph.warnings, *leak_warnings(graph)))


def _read(source: Any, options: ReadOptions) -> Draft:
    if isinstance(source, Graph):
        _refuse_columns(source.name, options)
        return _reopened(source)
    if source is None:
        return _read_named(DEMO, options)
    if not isinstance(source, str | os.PathLike):
        return read_attributes(attributes_of(source, "The data"), "data", "The data", options)
    text = os.fsdecode(source)
    if not text.strip():
        raise InputError("The graph's name is empty. Give a data set's name or a path.")
    path, name = Path(os.path.expanduser(text)), canonical_name(text)
    # The user's own folder called `facebook` must never be mistaken for the public set.
    if name is not None and not _holds_tables(path):
        return _read_named(name, options)
    if os.path.isdir(path):
        from graphward.graph.tables.folder import read_folder  # loads pandas

        draft = read_folder(path, options)
        if name is not None:
            draft.notes.say(f"Read the folder {path.resolve()}, not the named graph {name}.")
        return draft
    if not os.path.exists(path):
        if path.suffix or len(path.parts) > 1 or text.endswith(os.sep):
            raise InputError(f"{path} does not exist. Check the path.")
        raise InputError(f"{unknown('graph', text, NAMES)} No folder has that name either.")
    if path.suffix.casefold() not in _READERS:
        raise InputError(
            f"{path} is not an .npz or a .pt file. For tables, give the folder that holds "
            "edges.csv and nodes.csv."
        )
    return read_attributes(_READERS[path.suffix.casefold()](path), path.stem, str(path), options)


def _read_named(name: str, options: ReadOptions) -> Draft:
    _refuse_columns(name, options)
    draft = demo_draft() if name == DEMO else read_named(name)
    return replace(draft, is_benchmark=True, keeps_edges=False)


def _holds_tables(path: Path) -> bool:
    stems = {entry.name.casefold().split(".")[0] for entry in path.glob("*")}
    has_nodes = stems & {"nodes", "node", "target", "targets", "labels", "features"}
    return bool(has_nodes) and any(stem.startswith("edge") for stem in stems)


def _refuse_columns(name: str, options: ReadOptions) -> None:
    for option, value in options:
        if option.endswith("_column") and value is not None:
            raise InputError(
                f"--{option.replace('_', '-')} chooses a column of your own files, and {name} has "
                "none to choose. Leave the option out, or give the path of a folder."
            )


def _reopened(graph: Graph) -> Draft:
    inputs, split = graph.inputs, graph.split
    parts = (split.train, split.validation, split.test)
    return Draft(
        name=graph.name,
        x=inputs.x,
        edges=inputs.given or GivenEdges(inputs.edge_index),
        y=graph.y,
        class_names=graph.class_names,
        ids=graph.ids,
        feature_names=graph.feature_names,
        masks=Masks(*(np.isin(np.arange(inputs.nodes), part) for part in parts)),
        is_benchmark=graph.is_benchmark,
        keeps_edges=inputs.given is not None,
        for_model=inputs.extras or Extras(),
    )
