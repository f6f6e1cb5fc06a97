"""Cora, CiteSeer and PubMed, whose files are pickles."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphward.graph.draft import Draft
from graphward.graph.inputs import GivenEdges
from graphward.graph.splits import Masks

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
