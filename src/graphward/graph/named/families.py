"""One reader for each family of raw files. Each gives what PyG's class of that name gives."""

import csv
import json
import pickle
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array
from graphward.graph.draft import Draft
from graphward.graph.inputs import GivenEdges
from graphward.graph.splits import Masks

_ARCHIVES = {
    "Computers": "amazon_electronics_computers.npz",
    "Photo": "amazon_electronics_photo.npz",
    "CoauthorCS": "ms_academic_cs.npz",
    "CoauthorPhysics": "ms_academic_phy.npz",
}
_MUSAE_COLUMNS = {"Twitch": ("new_id", "mature"), "Facebook": ("id", "page_type")}


_REBUILD_ARRAY = np.empty(0).__reduce__()[0]
_ALLOWED = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): _REBUILD_ARRAY,
    ("numpy._core.multiarray", "_reconstruct"): _REBUILD_ARRAY,
    ("scipy.sparse.csr", "csr_matrix"): sparse.csr_matrix,
    ("scipy.sparse._csr", "csr_matrix"): sparse.csr_matrix,
    ("collections", "defaultdict"): defaultdict,
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"a file asks to run {module}.{name}")
        return _ALLOWED[module, name]


def read_planetoid(folder: Path, name: str) -> Draft:
    """Cora, CiteSeer and PubMed, whose files are pickles."""

    def load(part: str) -> Any:
        with (folder / f"ind.{name.lower()}.{part}").open("rb") as file:
            return _ArraysOnly(file, encoding="latin1").load()

    test = np.loadtxt(folder / f"ind.{name.lower()}.test.index", dtype=np.int64)
    known, nodes = load("allx"), test.max() + 1
    # CiteSeer skips 15 numbers. As in PyG, those nodes have no features and the first class.
    row = np.full(nodes, -1)
    row[: known.shape[0]] = np.arange(known.shape[0])
    row[test] = known.shape[0] + np.arange(len(test))
    blank = sparse.csr_array((1, known.shape[1]), dtype=np.float32)
    x = sparse.vstack([known, load("tx"), blank], format="csr")[row]
    y = np.concatenate([load("ally").argmax(axis=1), load("ty").argmax(axis=1), [0]])[row]
    pairs = [(node, other) for node, others in load("graph").items() for other in others]
    number, train = np.arange(nodes), len(load("y"))
    masks = Masks(number < train, (number >= train) & (number < train + 500), np.isin(number, test))
    return Draft(name=name, x=x, edges=GivenEdges(np.array(pairs).T), y=y, masks=masks)


def _integers(path: Path, **layout: Any) -> Array:
    return np.loadtxt(path, dtype=np.int64, **layout)


def _multi_hot(lists: Sequence[Sequence[int]]) -> Any:
    rows = np.repeat(np.arange(len(lists)), [len(ids) for ids in lists])
    columns = np.concatenate(lists).astype(np.int64)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns))).sign()


def read_gnn_benchmark(folder: Path, name: str) -> Draft:
    """Amazon and Coauthor. Word counts become 0 or 1, as in PyG."""
    with np.load(folder / _ARCHIVES[name]) as arrays:
        x, adjacency = (
            sparse.csr_array(
                tuple(arrays[f"{prefix}_{part}"] for part in ("data", "indices", "indptr")),
                shape=tuple(arrays[f"{prefix}_shape"]),
            )
            for prefix in ("attr", "adj")
        )
        y, class_names = arrays["labels"], tuple(map(str, arrays["class_names"]))
    edges = GivenEdges(np.stack(adjacency.tocoo().coords))
    return Draft(
        name=name, x=x.sign(), edges=edges, y=y, class_names=class_names, train_per_class=100
    )


def read_airports(folder: Path, name: str) -> Draft:
    ids, y = _integers(folder / f"labels-{name.lower()}-airports.txt", skiprows=1).T
    order = np.argsort(ids)
    pairs = _integers(folder / f"{name.lower()}-airports.edgelist").T
    edges = GivenEdges(order[np.searchsorted(ids[order], pairs)])
    return Draft(name=name, x=None, edges=edges, y=y, ids=ids.astype(str))


def read_polblogs(folder: Path, name: str) -> Draft:
    edges = GivenEdges(_integers(folder / "adjacency.tsv", usecols=(0, 1)).T)
    return Draft(name=name, x=None, edges=edges, y=_integers(folder / "labels.tsv"))


def read_tu(folder: Path, name: str) -> Draft:
    """The union of a collection's graphs, with node attributes as features."""
    attributes = folder / f"{name}_node_attributes.txt"
    x = None if name == "MUTAG" else np.loadtxt(attributes, delimiter=",", ndmin=2)
    edges = GivenEdges(_integers(folder / f"{name}_A.txt", delimiter=",").T - 1)
    labels, y = np.unique(_integers(folder / f"{name}_node_labels.txt"), return_inverse=True)
    draft = Draft(name=name, x=x, edges=edges, y=y, class_names=tuple(map(str, labels)))
    draft.notes.say("The collection's graphs are joined into one, and node labels are the classes.")
    return draft


def read_geom_gcn(folder: Path, name: str) -> Draft:
    """Actor lists the ids of a node's features, and Texas lists their values."""
    lines = (folder / "out1_node_feature_label.txt").read_text("utf-8").splitlines()[1:]
    rows = sorted((line.split("\t") for line in lines), key=lambda row: int(row[0]))
    values = [list(map(int, row[1].split(","))) for row in rows]
    x = _multi_hot(values) if name == "Actor" else np.array(values)
    edges = GivenEdges(_integers(folder / "out1_graph_edges.txt", skiprows=1).T)
    prefix = "film" if name == "Actor" else name.lower()
    with np.load(folder / f"{prefix}_split_0.6_0.2_0.npz") as arrays:
        masks = Masks(*(arrays[f"{part}_mask"] > 0 for part in ("train", "val", "test")))
    y = np.array([int(row[2]) for row in rows])
    return Draft(name=name, x=x, edges=edges, y=y, masks=masks)


def read_heterophilous(folder: Path, name: str) -> Draft:
    with np.load(folder / f"{name.lower()}.npz") as arrays:
        masks = Masks(*(arrays[f"{part}_masks"][0] for part in ("train", "val", "test")))
        x, y, pairs = arrays["node_features"], arrays["node_labels"], arrays["edges"]
    return Draft(name=name, x=x, edges=GivenEdges(pairs.T), y=y, masks=masks)


def read_musae(folder: Path, name: str) -> Draft:
    id_column, label_column = _MUSAE_COLUMNS[name]
    with (folder / "target.csv").open(encoding="utf-8", newline="") as file:
        label = {int(row[id_column]): row[label_column] for row in csv.DictReader(file)}
    names, y = np.unique([label[node] for node in range(len(label))], return_inverse=True)
    lists = json.loads((folder / "features.json").read_bytes())
    x = _multi_hot([lists[str(node)] for node in range(len(y))])
    edges = GivenEdges(_integers(folder / "edges.csv", delimiter=",", skiprows=1).T)
    return Draft(name=name, x=x, edges=edges, y=y, class_names=tuple(map(str, names)))
