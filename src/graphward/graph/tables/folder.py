"""A folder with `edges.*`, `nodes.*` and perhaps `features.*` becomes one draft."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphward.core.errors import InputError
from graphward.graph.draft import Draft
from graphward.graph.limits import check_memory, check_size, reading
from graphward.graph.notes import Notes, listing
from graphward.graph.options import ReadOptions
from graphward.graph.splits import Masks
from graphward.graph.tables import features, words
from graphward.graph.tables.cells import is_typed, natural_order, read_ids
from graphward.graph.tables.columns import encode_columns
from graphward.graph.tables.edges import choose_ends, read_edges
from graphward.graph.tables.formats import PARQUET, TABLES, ending, read_table
from graphward.graph.tables.grid import settle_header
from graphward.graph.tables.ids import choose_ids, could_hold_ids, node_numbers
from graphward.graph.tables.labels import choose_label, named_labels, read_labels, read_split
from graphward.graph.tables.table import RawTable


def read_folder(folder: Path, options: ReadOptions) -> Draft:
    notes = Notes()
    edge_file, node_file, feature_file = _choose_files(folder, notes)
    nodes, edges = _read_tables(node_file, edge_file, notes)
    ends = choose_ends(edges, notes)
    end_ids = [read_ids(edges, column) for column in ends]
    used_ids = end_ids[0].values.append(end_ids[1].values).unique()

    masks, taken = read_split(nodes, options.split_column, notes)
    flag = options.label_column
    label_column = None if flag is None else nodes.find(flag, "--label-column")
    not_ids = taken | set(named_labels(nodes) if label_column is None else [label_column])
    id_column, ids = choose_ids(nodes, options.id_column, used_ids[used_ids != ""], not_ids, notes)
    taken |= set() if id_column is None else {id_column}
    if label_column is None:
        label_column = choose_label(nodes, taken, notes)
    elif label_column in taken:
        raise InputError(
            f"{nodes.place(label_column)} holds the ids or the split, so it cannot hold the label "
            "too. Name another with --label-column."
        )
    y, class_names = read_labels(nodes, label_column, notes)

    # Nodes are numbered in the order of their ids, so that the order of the rows does not matter.
    check_memory(node_file, 8 * nodes.rows * int(ids.str.len().max()))
    order = natural_order(ids)
    numbered = ids[order]
    origin = nodes.place(id_column)
    pairs = zip(ends, end_ids, strict=True)
    index = np.stack([node_numbers(edges, c, found, numbered, origin) for c, found in pairs])

    rest = [c for c in nodes.positions if c not in taken and c != label_column]
    if feature_file is None:
        x, feature_names = encode_columns(nodes, rest, notes)
    else:
        id_name = "" if id_column is None else nodes.name(id_column)
        x, feature_names = features.read_features(feature_file, ids, id_name, origin, notes)
        if rest:
            notes.say(
                f"The features come from {feature_file.name} alone. Left out of {node_file.name}: "
                f"{nodes.listing(rest)}."
            )
    in_order = bool((np.diff(order) > 0).all())
    if x is None and not in_order:
        notes.say("Nodes are numbered in the order of their ids, not of their rows.")
    parts = (masks.train, masks.validation, masks.test)
    return Draft(
        name=folder.resolve().name,
        x=x if x is None or in_order else x[order],
        edges=read_edges(edges, ends, index, notes),
        y=y[order],
        class_names=class_names,
        ids=numbered.to_numpy(dtype=object).astype(str),
        feature_names=feature_names,
        masks=Masks(*(None if mask is None else mask[order] for mask in parts)),
        edges_from=str(edge_file),
        labels_from=nodes.place(label_column),
        notes=notes,
    )


def _find(folder: Path, stems: Sequence[str], endings: Sequence[str], notes: Notes) -> Path | None:
    with reading(folder, "a folder"):
        named = sorted(p for p in folder.iterdir() if p.name.casefold().split(".")[0] in stems)
    usable = [p for p in named if ending(p) in (PARQUET if p.is_dir() else endings)]
    if len(usable) > 1:
        raise InputError(
            f"{folder} holds {listing(path.name for path in usable)}, and only one can be read. "
            "Move the others away."
        )
    if named and not usable and (files := [path for path in named if not path.is_dir()]):
        raise InputError(
            f"Cannot read {files[0]}, a file of that kind. Save it with one of these endings: "
            f"{', '.join(filter(None, endings))}."
        )
    if others := [path.name for path in named if path not in usable]:
        notes.say(f"Not read: {listing(others)}.")
    return usable[0] if usable else None


def _choose_files(folder: Path, notes: Notes) -> tuple[Path, Path, Path | None]:
    edges = _find(folder, ("edges", "edge", "edgelist", "edge_list"), TABLES, notes)
    nodes = _find(folder, ("nodes", "node"), TABLES, notes)
    labels = _find(folder, ("target", "targets", "labels"), TABLES, notes)
    matrix = _find(folder, ("features",), features.ENDINGS, notes)
    if nodes and labels and matrix:
        raise InputError(
            f"{folder} holds both {nodes.name} and {labels.name} beside {matrix.name}. Merge the "
            "first two into one node table."
        )
    node_file, feature_file = (labels, nodes or matrix) if labels else (nodes, matrix)
    if edges is None or node_file is None:
        lacking = "edge list" if edges is None else "node table"
        needed = (
            "edges.csv, with a source and a target column"
            if edges is None
            else "nodes.csv or target.csv, with an id and a label column"
        )
        held = listing(sorted(path.name for path in folder.iterdir())) or "nothing"
        raise InputError(
            f"{folder} has no {lacking}. Add {needed} (or .tsv, .txt, .parquet or .xlsx). The "
            f"folder holds {held}."
        )
    return edges, node_file, feature_file


def _mentions(columns: Sequence[Any], cells: Sequence[str]) -> bool:
    """Whether any of the cells stands in any of the columns."""
    texts = [cell for cell in cells if cell]
    numbers = pd.to_numeric(pd.Series([t for t in texts if words.is_number(t)]), errors="coerce")
    return any(column.isin(numbers if is_typed(column) else texts).any() for column in columns)


def _read_tables(node_file: Path, edge_file: Path, notes: Notes) -> tuple[RawTable, RawTable]:
    """Both tables, each of which helps to tell whether the other starts with a header."""
    nodes, edges = read_table(node_file, notes), read_table(edge_file, notes)
    check_size(node_file, nodes=nodes.rows)
    check_size(edge_file, edges=edges.rows)
    ends = edges.columns[:2]
    if edges.names is None and not _mentions([nodes.columns[0].iloc[1:]], edges.row(0)[:2]):
        ends = [column.iloc[1:] for column in ends]  # one word may head a column in both files
    nodes = settle_header(nodes, lambda cells: _mentions(ends, cells[:1]), notes)
    if not nodes.rows:
        raise InputError(f"{node_file} lists no node, so the graph is empty. Add a row for each.")

    def names_a_node(cells: list[str]) -> bool:
        likely = [c for c in nodes.positions if c == 0 or could_hold_ids(nodes, c)]
        return _mentions([nodes.columns[column] for column in likely], cells[:2])

    edges = settle_header(edges, names_a_node, notes)
    if not edges.rows:
        raise InputError(f"{edge_file} lists no edge, so the graph is empty. Add a row for each.")
    if edges.names is None and edges.separator == "," and edges.row(0) == ["0", "1"]:
        notes.say(
            f"{edges.place(row=0)} was read as an edge from node 0 to node 1. If it is the header "
            "that pandas gives to unnamed columns, replace it with source,target."
        )
    return nodes, edges
