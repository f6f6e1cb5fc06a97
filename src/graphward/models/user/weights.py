"""Read a weights file without running anything in it, and fit it to a module."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from graphward.core.errors import InputError
from graphward.graph.notes import listing

State = dict[str, Tensor]
_WRAPPER_PARTS = ("module", "_orig_mod")  # added by DataParallel and torch.compile
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "model_state", "net")


def _harmless_classes() -> list[Any]:
    """What training checkpoints keep beside the weights: NumPy scores, and parsed arguments."""
    from argparse import Namespace

    builders: list[Any] = [np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]]
    former_names = [(item, f"numpy.core.multiarray.{item.__name__}") for item in builders]
    dtypes = [type(np.dtype(code)) for code in "?bBhHiIlLqQefd"]
    return [Namespace, np.dtype, np.ndarray, *dtypes, *builders, *former_names]


def _refusal(path: Path, what: str, loader: str) -> InputError:
    return InputError(
        f"{path} holds {what}, and loading that could run code. If you trust the file, convert it "
        f"in your own program with: torch.save({loader}, 'weights.pt')"
    )


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(9)
        if start[8:] == b"{":
            return load(path.read_bytes())
        if _is_torchscript(path):
            raise _refusal(path, "TorchScript", f"torch.jit.load({str(path)!r}).state_dict()")
        # Leaving the context would also withdraw what the caller has allowed.
        allowed = torch.serialization.get_safe_globals()
        added = [item for item in _harmless_classes() if item not in allowed]
        with (
            torch.serialization.safe_globals(added),
            warnings.catch_warnings(),
            path.open("rb") as f,
        ):
            warnings.simplefilter("ignore")
            return torch.load(f, map_location="cpu", weights_only=True)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"The weights file {path} does not exist. Check --weights.") from None
    except Exception as error:  # a damaged pickle can raise anything
        found = re.search(r"GLOBAL ([\w.]+)", str(error))
        if found and isinstance(error, pickle.UnpicklingError):
            loader = f"torch.load({str(path)!r}, weights_only=False).state_dict()"
            raise _refusal(path, f"a pickled model or other object ({found[1]})", loader) from None
        cause = error.strerror if isinstance(error, OSError) else "it is damaged or of another kind"
        raise InputError(
            f"Cannot read the weights in {path}: {cause}. Give a safetensors file, or what "
            "torch.save(model.state_dict(), FILE) writes."
        ) from None


def _state_dicts(content: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, State]]:
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if isinstance(content, Mapping) and depth < 4:
        if own := {str(key): item for key, item in content.items() if isinstance(item, Tensor)}:
            yield path, own
        for key, item in content.items():
            yield from _state_dicts(item, f"{path}/{key}".lstrip("/"), depth + 1)


def _spellings(state: State, wanted: set[str]) -> Iterator[State]:
    """The state as it is, without wrappers' names, and without a prefix such as `model.`."""
    yield state
    state = {
        ".".join(part for part in name.split(".") if part not in _WRAPPER_PARTS): values
        for name, values in state.items()
    }
    yield state
    anchor = min(wanted, default="")
    prefixes = [name.removesuffix(anchor) for name in state if name.endswith(f".{anchor}")]
    if len(prefixes) == 1:
        start = prefixes[0]
        yield {name[len(start) :]: item for name, item in state.items() if name.startswith(start)}


def read_state(path: Path, module: nn.Module) -> State:
    """The state dict in a file that fits `module` best."""
    if path.is_dir():
        path = path / "weights.safetensors"
    wanted = set(module.state_dict())
    found = {
        place: max(_spellings(state, wanted), key=lambda item: len(wanted & item.keys()))
        for place, state in _state_dicts(_read(path))
    }
    if not found:
        raise InputError(f"{path} holds no state dict. Save model.state_dict() with torch.save.")
    best = max(len(wanted & state.keys()) for state in found.values())
    places = [place for place, state in found.items() if len(wanted & state.keys()) == best]
    if len(places) > 1 and best:
        first = found[places[0]]
        shared = wanted & first.keys()
        if not all(
            torch.equal(found[p].get(k, first[k]), first[k]) for p in places for k in shared
        ):
            raise InputError(
                f"{path} holds several different sets of weights for this model: "
                f"{listing(places)}. Save the one that you deploy in a file of its own."
            )
    return found[next((place for place in places if place in _USUAL_KEYS), places[0])]


def load_state(module: nn.Module, state: State, source: object) -> None:
    """Load strictly, and name whatever does not fit."""
    for name, values in state.items():
        owner, _, leaf = name.rpartition(".")
        part = dict(module.named_modules()).get(owner)
        is_unfilled = part is not None and leaf in part._buffers and part._buffers[leaf] is None
        if part is not None and is_unfilled:  # until the first call
            part._buffers[leaf] = values.clone()
    own = {name: item for name, item in module.state_dict().items() if isinstance(item, Tensor)}
    # A sparse buffer has no place in a safetensors file, and comes from the constructor.
    state = {name: item for name, item in own.items() if item.is_sparse} | state
    shared = [name for name in own if name in state and not is_lazy(own[name])]
    problems = {
        "missing from it": [name for name in own if name not in state],
        "not in the model": [name for name in state if name not in own],
        "of another shape": [
            f"{name}: {list(state[name].shape)}, not {list(own[name].shape)}"
            for name in shared
            if state[name].shape != own[name].shape
        ],
        "not a number": [
            name for name in shared if not state[name].is_sparse and state[name].isnan().any()
        ],
    }
    if told := [f"{what}: {listing(names, 6)}" for what, names in problems.items() if names]:
        raise InputError(
            f"The weights in {source} do not fit {type(module).__name__}. Keys {'; '.join(told)}. "
            "Make the factory build the model that was trained."
        )
    module.load_state_dict(state, strict=False)
