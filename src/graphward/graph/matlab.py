"""The arrays in a MATLAB file, under the names that `attributes` reads."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphward.core.errors import InputError
from graphward.graph.limits import check_memory, reading
from graphward.graph.notes import listing

# The names in the files of DeepWalk, Facebook100, CARE-GNN and anomaly detection's benchmarks.
_NAMES = {
    "adj": ("adj", "network", "homo", "a", "w", "net"),
    "x": ("x", "features", "attributes", "fea"),
    "y": ("y", "labels", "label", "group", "gnd"),
}


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    # A damaged file raises whatever SciPy happens to meet.
    with reading(path, "a MATLAB file of version 7.2 or older (save it with -v7)", Exception):
        shapes = [shape for _, shape, kind in whosmat(path) if kind not in ("sparse", "logical")]
        check_memory(path, 16 * sum(np.prod(shape, dtype=float) for shape in shapes))
        content = {key: value for key, value in loadmat(path).items() if not key.startswith("__")}
        for matrix in filter(sparse.issparse, content.values()):
            matrix.tocsc().check_format()  # SciPy's products trust the indices
    arrays = {key: _plain(value) for key, value in content.items()}
    for name, choices in _NAMES.items():
        found = [key for key in arrays if key.casefold() in choices]
        if len(found) > 1 and name not in found:
            raise InputError(f"{path} holds {listing(found)}. Name the one to read {name!r}.")
        if len(found) == 1:
            arrays[name] = arrays[found[0]] if name == "y" else arrays.pop(found[0])
    return arrays


def _plain(value: Any) -> Any:
    """MATLAB has no vectors, only matrices of one row or column, and keeps texts in cells."""
    if sparse.issparse(value):
        return sparse.csr_array(value)
    if value.dtype == object and all(np.size(cell) == 1 for cell in value.flat):
        return np.array([np.ravel(cell)[0] for cell in value.flat])
    return value.ravel() if value.ndim == 2 and value.shape[0] == 1 else value
