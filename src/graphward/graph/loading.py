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
from graphward.graph.layout import TABLES, choose_files, ending
from graphward.graph.matlab import read_mat
from graphward.graph.named.store import read_named
from graphward.graph.notes import Notes
from graphward.graph.ogb import raw_folder, read_ogb
from graphward.graph.options import ReadOptions
from graphward.graph.preparation import Preparation
from graphward.graph.saved import attributes_of, read_npz, read_pt
from graphward.graph.splits import Masks
from graphward.graph.synthetic import demo_draft
from graphward.graph.values import fill_empty_cells, leak_warnings

_READERS = {".npz": read_npz, ".pt": read_pt, ".pth": read_pt, ".mat": read_mat}
_FILES = ("nodes_file", "edges_file", "features_file")
_OF_TABLES = ("source_column", "target_column", "drop_column", *_FILES)
_OF_OWN_DATA = ("id_column", "label_column", "split_column", *_OF_TABLES)


def load_graph(
    source: Any = None, options: ReadOptions | None = None, *, needs_labels: bool = True
) -> Graph:
    """Read a data set's name, a folder of tables, a graph's file or a PyG `Data`.

    None is the demo graph. A `Graph` comes back as it is, unless it is to be preprocessed.
    Without `needs_labels`, an edge list alone will do.
    """
    options = options or ReadOptions()
    if isinstance(source, Graph) and options == ReadOptions():
        return source
    draft = _read(source, options)
    if draft.labels_from is None:
        advice = (
            f"{draft.edges_from} comes with no node table. Add nodes.csv or target.csv, with an id "
            "and a label column, or name the table with --nodes-file."
        )
        if needs_labels or options.preprocess is not None:
            raise InputError(advice)
        draft.notes.warn(advice)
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
        _refuse(_OF_OWN_DATA, source.name, options)
        return _reopened(source)
    if source is None:
        return _read_named(DEMO, options)
    if not isinstance(source, str | os.PathLike):
        return _read_arrays(attributes_of(source, "The data"), "data", "The data", options)
    text = os.fsdecode(source)
    if not text.strip():
        raise InputError("The graph's name is empty. Give a data set's name or a path.")
    path, name = Path(os.path.expanduser(text)), canonical_name(text)
    # The user's own folder called `facebook` must never be mistaken for the public set.
    if name is not None and not _holds_tables(path, options):
        return _read_named(name, options)
    if os.path.isdir(path):
        draft = _read_folder(path, options)
        if name is not None:
            draft.notes.say(f"Read the folder {path.resolve()}, not the named graph {name}.")
        return draft
    if not os.path.exists(path):
        if path.suffix or len(path.parts) > 1 or text.endswith(os.sep):
            raise InputError(f"{path} does not exist. Check the path.")
        raise InputError(f"{unknown('graph', text, NAMES)} No folder has that name either.")
    if read := _READERS.get(path.suffix.casefold()):
        return _read_arrays(read(path), path.stem, str(path), options)
    if ending(path) == "graphml":
        from graphward.graph.graphml import read_graphml

        _refuse(_FILES, str(path), options)
        return read_graphml(path, options)
    if ending(path) not in TABLES:
        raise InputError(
            f"{path} is not an .npz, a .pt, a .mat, a .graphml or an edge list. For tables, give "
            "the folder that holds edges.csv and nodes.csv."
        )
    return _read_tables(path, path.name.partition(".")[0], options)


def _read_folder(folder: Path, options: ReadOptions) -> Draft:
    name = folder.resolve().name
    if options.edges_file or (raw := raw_folder(folder)) is None:
        return _read_tables(folder, name, options)
    notes = Notes()
    draft = _read_arrays(read_ogb(raw, notes), name, str(raw), options)
    draft.notes.warnings += notes.warnings
    return draft


def _read_tables(path: Path, name: str, options: ReadOptions) -> Draft:
    from graphward.graph.tables.folder import read_files  # loads pandas

    notes = Notes()
    return read_files(name, choose_files(path, options, notes), options, notes)


def _read_arrays(values: dict[str, Any], name: str, origin: str, options: ReadOptions) -> Draft:
    _refuse(_OF_TABLES, origin, options)
    return read_attributes(values, name, origin, options)


def _read_named(name: str, options: ReadOptions) -> Draft:
    _refuse(_OF_OWN_DATA, name, options)
    draft = demo_draft() if name == DEMO else read_named(name)
    return replace(draft, is_benchmark=True, keeps_edges=False)


def _holds_tables(path: Path, options: ReadOptions) -> bool:
    if path.is_dir() and any(getattr(options, name) for name in _FILES):
        return True
    stems = {entry.name.casefold().split(".")[0] for entry in path.glob("*")}
    has_nodes = stems & {"nodes", "node", "target", "targets", "labels", "features"}
    return bool(has_nodes) and any(stem.startswith("edge") for stem in stems)


def _refuse(unusable: tuple[str, ...], name: str, options: ReadOptions) -> None:
    for option in unusable:
        if getattr(options, option) is not None:
            raise InputError(
                f"--{option.replace('_', '-')} chooses a {option.rpartition('_')[2]} of your own "
                f"tables, and {name} has none to choose. Leave the option out, or give the path "
                "of a folder."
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
