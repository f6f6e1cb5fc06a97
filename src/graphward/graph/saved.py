"""The arrays in an .npz, an .npy, a .pt or a PyG `Data`. No file ever runs code."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from graphward.core.errors import InputError
from graphward.graph.limits import check_archive, check_memory, check_size, reading
from graphward.graph.torch_file import Pickled, read_torch_file

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def as_array(value: Any, origin: str) -> Any:
    """A tensor or a list as a NumPy array or a SciPy matrix, which may share its memory."""
    if isinstance(value, Pickled):
        raise InputError(
            f"{origin} is a pickled {value.name}, and loading that could run code. Save it as a "
            "tensor, or as an array of numbers or text."
        )
    if sparse.issparse(value):
        return value
    try:
        if not hasattr(value, "detach"):
            return np.asarray(value)
        return _from_tensor(value.detach().cpu(), origin)
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{origin} is not a regular array: {error}. Rebuild it.") from error


def _from_tensor(tensor: Any, origin: str) -> Any:
    import torch

    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        check_memory(origin, 12 * tensor.numel())  # a view can be far larger than its file
        return tensor.numpy()
    check_size(origin, nodes=tensor.shape[0])
    if tensor.layout == torch.sparse_csc:
        tensor = tensor.to_sparse_coo()
    if tensor.layout == torch.sparse_coo:
        entries = tensor._values().numpy(), tuple(tensor._indices().numpy())
        return sparse.coo_array(entries, shape=tuple(tensor.shape))
    if tensor.layout != torch.sparse_csr:
        raise InputError(f"{origin} has the layout {tensor.layout}. Use COO, CSR or a dense one.")
    parts = (tensor.values(), tensor.col_indices(), tensor.crow_indices())
    return _csr(origin, [part.numpy() for part in parts], tensor.shape)


def _csr(origin: str, parts: list[Any], shape: Any) -> Any:
    try:
        matrix = sparse.csr_array(tuple(parts), shape=tuple(shape), copy=True)
        matrix.check_format()  # SciPy's products trust the indices
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{origin} is not a valid CSR matrix: {error}. Save it again.") from None
    return matrix


def _load_npy(file: Any, origin: str) -> Any:
    formats = np.lib.format
    is_first_version = formats.read_magic(file) == (1, 0)
    header = formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        return Pickled()
    check_memory(origin, 3 * np.prod(shape, dtype=float) * dtype.itemsize)
    file.seek(0)
    return formats.read_array(file, allow_pickle=False)


def read_npz(path: Path) -> dict[str, Any]:
    """The archive's arrays. `adj_data`, `adj_indices` and so on become one matrix, `adj`."""
    arrays = {}
    with (
        reading(path, "an .npz archive", ValueError, RuntimeError),
        zipfile.ZipFile(path) as archive,
    ):
        check_archive(path, growth=2.5)
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    arrays[name.removesuffix(".npy")] = _load_npy(file, str(path))
    for key in [key for key in arrays if re.fullmatch(r".+[_.]indptr", key)]:
        prefix = key.removesuffix("indptr")
        if lacking := [prefix + part for part in _CSR_PARTS if prefix + part not in arrays]:
            raise InputError(f"{path} has {key} but no {lacking[0]}. Save all four CSR arrays.")
        origin = f"{path}, {prefix}*"
        parts = [as_array(arrays.pop(prefix + part), origin) for part in _CSR_PARTS]
        arrays[prefix[:-1]] = _csr(origin, parts[:3], parts[3])
    return arrays


def load_torch(path: Path) -> Any:
    with reading(path, "a PyTorch file", Exception):
        check_archive(path, growth=3)
        return read_torch_file(path)


def single_graph_in(content: Any, path: Path) -> dict[str, Any]:
    """The attributes of the one graph that a .pt holds."""
    # The file in a data set's `processed` folder: the graphs, where each starts, and their class.
    if isinstance(content, tuple) and len(content) in (2, 3):
        graphs, starts = content[:2]
        content = graphs if starts is None or isinstance(starts, Mapping) else content
    return attributes_of(content, str(path))


def has_relations(attributes: Mapping[Any, Any]) -> bool:
    """Whether these are the stores of a `HeteroData`, by type and by relation."""
    return any(isinstance(key, tuple) and list(map(type, key)) == [str] * 3 for key in attributes)


def attributes_of(data: Any, origin: str) -> dict[str, Any]:
    """The attributes of a `Data`, a dictionary, or a data set or list of one graph."""
    if isinstance(data, Mapping) and has_relations(data):
        stores = {key: store for key, store in data.items() if isinstance(store, Mapping)}
        return {key: dict(store) for key, store in stores.items() if key != "_global_store"}
    if isinstance(data, Mapping):
        return {str(key): value for key, value in data.items() if value is not None}
    if isinstance(data, Pickled):
        raise InputError(
            f"{origin} holds a {data.name}, and loading that could run code. Save the graph as a "
            "PyG `Data`, with torch.save."
        )
    kinds = {kind.__name__ for kind in type(data).__mro__}
    if kinds & {"Data", "HeteroData"}:
        return attributes_of(data.to_dict(), origin)
    if kinds & {"Dataset", "list", "tuple"}:
        if len(data) == 1:
            return attributes_of(data[0], origin)
        raise InputError(f"{origin} holds {len(data):,} items. Give one graph, as a PyG `Data`.")
    raise InputError(
        f"{origin} is a {type(data).__name__}, not a graph. Give a PyG `Data`, a data set's name, "
        "or the path of a folder of tables, an .npz or a .pt."
    )


def read_matrix(path: Path) -> Any:
    """The one matrix in an .npy, an .npz (SciPy's too) or a .pt."""
    origin = str(path)
    if path.suffix.casefold() == ".pt":
        return as_array(load_torch(path), origin)
    if path.suffix.casefold() == ".npy":
        with reading(path, "a NumPy array", ValueError), path.open("rb") as file:
            return as_array(_load_npy(file, origin), origin)
    arrays = read_npz(path)
    if "format" in arrays:
        with reading(path, "a SciPy matrix", ValueError, KeyError, NotImplementedError):
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            return matrix
    if len(arrays) != 1:
        raise InputError(f"{path} holds {len(arrays)} arrays. Save the feature matrix alone in it.")
    return as_array(arrays.popitem()[1], origin)
