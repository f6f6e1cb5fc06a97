"""The named sets that have several kinds of node."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array
from graphward.graph.draft import Draft
from graphward.graph.kinds import RelationKey, reversed_key
from graphward.graph.notes import Notes
from graphward.graph.splits import Masks
from graphward.graph.typed.joining import NodesOfType, join_types

_TYPES = {"IMDB": ("movie", "director", "actor"), "DBLP": ("author", "paper", "term", "conference")}
_PARTS = ("train", "val", "test")


def _features(path: Path) -> NodesOfType:
    x = sparse.csr_array(sparse.load_npz(path)) if path.suffix == ".npz" else np.load(path)
    return NodesOfType(count=x.shape[0], x=x.astype(np.float32))


def read_magnn(folder: Path, name: str) -> Draft:
    """IMDB and DBLP as Fu, Zhang, Meng and King (2020) prepared them, under PyG's names."""
    names, adjacency = _TYPES[name], sparse.csr_array(sparse.load_npz(folder / "adjM.npz"))
    files = ("features_0.npz", "features_1.npz", f"features_2.{'npy' if name == 'DBLP' else 'npz'}")
    types = {kind: _features(folder / file) for kind, file in zip(names, files, strict=False)}
    for kind in names[len(files) :]:
        types[kind] = NodesOfType(count=adjacency.shape[0] - sum(t.count for t in types.values()))
    starts = np.cumsum([0, *(own.count for own in types.values())])
    spans = dict(zip(names, map(slice, starts, starts[1:]), strict=True))
    edges = {
        (source, "to", destination): np.stack(block.tocoo().coords)
        for source, destination in product(names, names)
        if (block := adjacency[spans[source], spans[destination]]).nnz
    }
    own = types[names[0]]
    own.y, own.labels_from = np.load(folder / "labels.npy"), name
    with np.load(folder / "train_val_test_idx.npz") as parts:
        own.masks = Masks(*(np.isin(np.arange(own.count), parts[f"{p}_idx"]) for p in _PARTS))
    return join_types(name, types, edges, names[0], name, Notes())


def read_acm(folder: Path, name: str) -> Draft:
    """ACM as Wang, Liu, Han and Shi (2021) prepared it."""
    with (folder / "papers.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: int(row["id"]))
    papers = _features(folder / "paper_features.npz")
    papers.y, papers.labels_from = np.array([int(row["label"]) for row in rows]), name
    papers.masks = Masks(*(np.array([r["split"].startswith(p) for r in rows]) for p in _PARTS))
    types = {"paper": papers}
    edges: dict[RelationKey, Array] = {}
    for kind in ("author", "subject"):
        index = np.loadtxt(folder / f"paper_{kind}.csv", np.int64, delimiter=",", skiprows=1).T
        types[kind], edges["paper", "to", kind] = NodesOfType(count=int(index[1].max()) + 1), index
    edges |= {reversed_key(key): index[::-1] for key, index in edges.items()}
    return join_types(name, types, edges, "paper", name, Notes())
