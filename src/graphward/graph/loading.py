"""The one way in: whatever names or holds a graph becomes a `Graph`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphward.core.errors import InputError, unknown
from graphward.graph.attributes import read_attributes
from graphward.graph.catalogue import DEMO, DEMO_RECOMMENDER, LINK_SETS, NAMES, canonical_name
from graphward.graph.collections import sources
from graphward.graph.collections.building import Collection, finish_collection
from graphward.graph.collections.members import members_of
from graphward.graph.collections.named import read_named_collection
from graphward.graph.collections.stacking import read_members
from graphward.graph.draft import Draft, finish
from graphward.graph.extras import Extras
from graphward.graph.inputs import GivenEdges
from graphward.graph.labelled import Graph
from graphward.graph.layout import TABLES, choose_files, ending
from graphward.graph.links.given import holding_of, typed_holding
from graphward.graph.links.holding import Holding, with_held_out_links
from graphward.graph.links.ratings import ratings_of, typed_ratings
from graphward.graph.links.sets import demo_recommender
from graphward.graph.matlab import read_mat
from graphward.graph.named.store import movielens_ratings, read_named
from graphward.graph.notes import Notes
from graphward.graph.ogb import raw_folder, read_ogb
from graphward.graph.options import ReadOptions
from graphward.graph.preparation import Preparation
from graphward.graph.saved import (
    attributes_of,
    has_relations,
    load_torch,
    read_npz,
    single_graph_in,
)
from graphward.graph.sensitive import with_attributes
from graphward.graph.splits import Masks
from graphward.graph.synthetic import demo_draft
from graphward.graph.typed.choices import check_typed_options, with_relation
from graphward.graph.typed.hetero_data import read_hetero_data
from graphward.graph.values import fill_empty_cells, leak_warnings

_READERS = {".npz": read_npz, ".pt": load_torch, ".pth": load_torch, ".mat": read_mat}
_FILES = ("nodes_file", "edges_file", "features_file")
_OF_TYPES = ("node_tables", "edge_tables")
_OF_TABLES: tuple[str, ...] = (
    "source_column",
    "target_column",
    "time_column",
    "drop_column",
    *_FILES,
    *_OF_TYPES,
)
_OF_TABLES += sources.OF_COLLECTIONS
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
    if isinstance(source, Graph) and source.inputs.is_collection:
        if options != ReadOptions(task="graph"):
            raise InputError(
                f"{source.name} has been read already. Give the options with its file."
            )
        return source
    if _predicts_links(source, options):
        return _load_links(source, options.changed({"task": "link"}))
    draft = _read(source, options)
    check_typed_options(draft, options)
    if draft.labels_from is not None and options.predicts not in (None, draft.predicts):
        raise InputError(
            f"{draft.name} has been read with --predicts {draft.predicts}, and has no other "
            "labels. Leave --predicts out, or give your own tables."
        )
    if draft.labels_from is None:
        advice = (
            f"{draft.edges_from} comes with no node table. Add nodes.csv or target.csv, with an id "
            "and a label column, or name the table with --nodes-file. To predict its links, pass "
            "--task link. If it lists molecules, pass --smiles-column."
        )
        if draft.kinds is not None:
            advice = (
                f"{draft.edges_from} has labels on no type of node. Give one type y or a label "
                "column. To predict links, pass --task link and --relation SRC,NAME,DST."
            )
        if needs_labels or options.preprocess is not None:
            raise InputError(advice)
        draft.notes.warn(advice)
    return with_relation(_finished(draft, source, options), options.relation)


def _finish(draft: Draft) -> Graph:
    return finish_collection(draft) if isinstance(draft, Collection) else finish(draft)


def _finished(draft: Draft, source: Any, options: ReadOptions) -> Graph:
    if draft.x is not None and not draft.is_benchmark:
        draft.empty_cells = fill_empty_cells(draft.x, draft.feature_names, draft.notes)
    as_read = draft
    if options.preprocess is None:
        graph = _finish(draft)
    else:
        from graphward.graph.collections.transforming import preprocess_each
        from graphward.graph.preprocess import name_of, preprocess

        raw = _finish(replace(draft, notes=Notes())).inputs
        prepare: Any = preprocess_each if isinstance(draft, Collection) else preprocess
        graph = _finish(draft := prepare(draft, options.preprocess))
        preparation = Preparation.between(name_of(options.preprocess), raw, graph.inputs)
        graph = replace(graph, preparation=preparation)
    graph = replace(graph, is_from_memory=not isinstance(source, str | os.PathLike | None))
    if options.attribute:
        graph = with_attributes(graph, tuple(options.attribute), as_read)
    if (
        draft.is_benchmark
        or draft.x is None
        or draft.labels_from is None
        or not graph.inputs.features
        or graph.inputs.is_collection
    ):
        return graph
    return replace(graph, warnings=(*graph.warnings, *leak_warnings(graph)))


def _link_set(source: Any) -> str | None:
    name = canonical_name(source) if isinstance(source, str) else None
    return name if name in LINK_SETS and not _interactions_in(Path(source)) else None


def _predicts_links(source: Any, options: ReadOptions) -> bool:
    has_no_labels = _link_set(source) or (isinstance(source, Graph) and source.links)
    if has_no_labels and options.task in ("node", "graph"):
        raise InputError("This graph has links to predict, and no labels. Pass --task link.")
    if has_no_labels or options.task == "link":
        return True
    if options.bipartite or options.time_column:
        flag = "--bipartite" if options.bipartite else "--time-column"
        raise InputError(f"{flag} applies only to predicting links. Add --task link.")
    return False


def _interactions_in(folder: Path) -> Path | None:
    """The table of a folder such as MovieLens's, whose links.csv is no edge list."""
    stems = {path.name.casefold().split(".")[0]: path for path in sorted(folder.glob("*.*"))}
    return None if "edges" in stems else stems.get("ratings") or stems.get("interactions")


def _load_links(source: Any, options: ReadOptions) -> Graph:
    if isinstance(source, Graph) and source.links is not None:
        if options not in (ReadOptions(task="link", predicts=p) for p in (None, source.predicts)):
            raise InputError(
                f"{source.name} has been read already. Give the options with its file."
            )
        return source
    if options.predicts == "multilabel":
        raise InputError(
            "A link has no several labels here. Leave --predicts out to predict which links exist, "
            "or pass --predicts values for a number on each."
        )
    graph, holding = _read_links(source, options)
    if options.predicts == "values" and holding.ratings is None:
        raise InputError(
            f"{graph.name} has no ratings on its links. Give a table of links with a column of "
            "them, or a PyG object with edge_label. --label-column names another column or "
            "attribute."
        )
    return with_held_out_links(graph, holding, options.relation)


def _read_links(source: Any, options: ReadOptions) -> tuple[Graph, Holding]:
    from graphward.graph.links.interactions import read_interactions  # loads pandas

    notes, name, are_rated = Notes(), _link_set(source), options.predicts == "values"
    table = movielens_ratings() if name not in (None, DEMO_RECOMMENDER) else None
    if name is None and isinstance(source, str | os.PathLike) and not options.edge_tables:
        path = Path(os.path.expanduser(source))
        is_named = canonical_name(os.fsdecode(source)) and not _holds_tables(path, options)
        if not options.edges_file and (table := _interactions_in(path)):
            notes.say(f"Read {table.name} as the links.")
        elif (
            not is_named
            and path.exists()
            and not raw_folder(path)
            and not sources.tu_indicator(path)
        ):
            is_tables = os.path.isdir(source) or (path.is_file() and ending(path) in TABLES)
            files = choose_files(path, options, notes) if is_tables else None
            table = files.edges if files and not files.nodes else None
    if name or table:
        if options.attribute:
            raise InputError("--attribute needs a graph with a node table. Leave it out.")
        if options.preprocess is not None:
            raise InputError("--preprocess needs a graph with a node table. Leave it out.")
        _refuse(
            ("id_column", "nodes_file", "features_file", *["label_column"] * (not are_rated)),
            "a table of links",
            options,
        )
    if name == DEMO_RECOMMENDER:
        _refuse(_OF_OWN_DATA, name, options)
        return replace(demo_recommender(), is_benchmark=True), Holding()
    if table is not None:
        if name is not None:
            options = options.changed({"bipartite": True})
        title = name or Path(source).resolve().name.partition(".")[0]
        graph, holding = read_interactions(table, title, options, notes)
        return replace(graph, is_benchmark=name is not None), holding
    if options.bipartite:
        raise InputError("--bipartite reads an edge list alone. Give that file as the graph.")
    asked = options.label_column
    draft = _read(source, options.changed({"label_column": None}) if are_rated else options)
    if options.node_type is not None:
        raise InputError(
            "--node-type chooses whose labels are predicted. For links, use --relation."
        )
    if draft.kinds is not None:
        check_typed_options(draft, options)
        if options.time_column is not None:
            raise InputError("--time-column reads a single table of links. Leave it out.")
        holding = typed_holding(
            draft.extras, draft.kinds, options.relation, draft.name, are_rated=are_rated
        )
        if are_rated:
            relation = options.relation or holding.relation
            ratings, relation = typed_ratings(
                draft.extras, draft.kinds, relation, asked, draft.name
            )
            holding = replace(holding, ratings=ratings, relation=relation)
        draft = replace(draft, kinds=replace(draft.kinds, labelled=None), labels_from=None)
        return _finished(draft, source, options), holding
    holding = holding_of(draft.extras, len(draft.y), draft.name, are_rated=are_rated)
    edges = draft.edges
    store = {"edge_index": edges.index, "edge_weight": edges.weight, "edge_attr": edges.attributes}
    ratings = ratings_of(store | draft.extras, asked, draft.name) if are_rated else None
    holding = replace(holding, timed=draft.timed, ratings=ratings)
    draft.notes.said = [said for said in draft.notes.said if "edge_label" not in said]
    return _finished(replace(draft, labels_from=None), source, options), holding


def _read(source: Any, options: ReadOptions) -> Draft:
    draft = _read_source(source, options)
    sources.check_task(draft, options)
    return draft


def _read_source(source: Any, options: ReadOptions) -> Draft:
    if isinstance(source, Graph):
        _refuse(_OF_OWN_DATA, source.name, options)
        return _reopened(source)
    if source is None:
        return _read_named(DEMO, options)
    if not isinstance(source, str | os.PathLike):
        return _read_content(source, None, options)
    text = os.fsdecode(source)
    if not text.strip():
        raise InputError("The graph's name is empty. Give a data set's name or a path.")
    path, name = Path(os.path.expanduser(text)), canonical_name(text)
    if any(getattr(options, option) for option in _OF_TYPES) and os.path.isdir(path):
        from graphward.graph.typed.tables import read_typed_tables  # loads pandas

        return read_typed_tables(path, options)
    # The user's own folder called `facebook` must never be mistaken for the public set.
    if name is not None and not (
        _holds_tables(path, options) or sources.shadows(path, name, options.task)
    ):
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
        return _read_content(read(path), path, options)
    if ending(path) == "graphml":
        from graphward.graph.graphml import read_graphml

        _refuse((*_FILES, *_OF_TYPES), str(path), options)
        return read_graphml(path, options)
    if ending(path) not in TABLES:
        raise InputError(
            f"{path} is not an .npz, a .pt, a .mat, a .graphml or an edge list. For tables, give "
            "the folder that holds edges.csv and nodes.csv."
        )
    _refuse(_OF_TYPES, str(path), options)
    return _read_tables(path, path.name.partition(".")[0], options)


def _read_folder(folder: Path, options: ReadOptions) -> Draft:
    name = folder.resolve().name
    if not _holds_tables(folder, options) and (indicator := sources.tu_indicator(folder)):
        from graphward.graph.collections.tu import read_tu_folder  # loads pandas

        _refuse(_other_than("label_column", "drop_column"), str(folder), options)
        return read_tu_folder(indicator, options)
    notes = Notes()
    if collection := sources.in_tables(folder, name, options, notes):
        return collection
    if options.edges_file or (raw := raw_folder(folder)) is None:
        draft = _read_tables(folder, name, options)
    else:
        draft = _read_arrays(read_ogb(raw, notes), name, str(raw), options)
    draft.notes.warnings += notes.warnings
    return draft


def _read_tables(path: Path, name: str, options: ReadOptions) -> Draft:
    import pyarrow

    from graphward.graph.tables.folder import read_files  # loads pandas

    notes = Notes()
    files = choose_files(path, options, notes)
    draft = read_files(name, files, options, notes, needs_labels=options.task != "link")
    pyarrow.default_memory_pool().release_unused()  # or it keeps as much as the tables took
    return draft


def _read_content(content: Any, path: Path | None, options: ReadOptions) -> Draft:
    """An object in memory, or what a file of arrays holds."""
    name, origin = ("data", "The data") if path is None else (path.stem, str(path))
    if members := members_of(content, origin, is_asked=options.task == "graph"):
        _refuse(_OF_TABLES, origin, options)
        return read_members(members, name, origin, options)
    values = attributes_of(content, origin) if path is None else single_graph_in(content, path)
    return _read_arrays(values, name, origin, options)


def _read_arrays(values: dict[str, Any], name: str, origin: str, options: ReadOptions) -> Draft:
    _refuse(_OF_TABLES, origin, options)
    if options.task == "graph":
        raise sources.single_graph(origin, options)
    if has_relations(values):
        return read_hetero_data(values, name, origin, options)
    return read_attributes(values, name, origin, options, needs_labels=options.task != "link")


def _read_named(name: str, options: ReadOptions) -> Draft:
    if sources.names_collection(name, options.task):
        _refuse(_other_than("drop_column"), name, options)
        return read_named_collection(name, options)
    _refuse(_OF_OWN_DATA, name, options)
    draft = demo_draft() if name == DEMO else read_named(name)
    return replace(draft, is_benchmark=True, keeps_edges=False)


def _holds_tables(path: Path, options: ReadOptions) -> bool:
    if path.is_dir() and any(getattr(options, name) for name in _FILES):
        return True
    stems = {entry.name.casefold().split(".")[0] for entry in path.glob("*")}
    has_nodes = stems & {"nodes", "node", "target", "targets", "labels", "features"}
    return bool(has_nodes) and any(stem.startswith("edge") for stem in stems)


def _other_than(*usable: str) -> tuple[str, ...]:
    return tuple(option for option in _OF_OWN_DATA if option not in usable)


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
        predicts=graph.predicts,
        ids=graph.ids,
        feature_names=graph.feature_names,
        masks=Masks(*(np.isin(np.arange(inputs.nodes), part) for part in parts)),
        is_benchmark=graph.is_benchmark,
        keeps_edges=inputs.given is not None,
        for_model=inputs.extras or Extras(),
        kinds=inputs.kinds,
    )
