"""Read a weights file without running anything in it, and fit it to a module."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from graphward.core.errors import InputError
from graphward.graph.limits import check_archive
from graphward.graph.notes import Notes, listing
from graphward.graph.torch_file import Pickled, TorchScriptError, read_torch_file
from graphward.models.user.former_keys import State, with_current_keys

_WRAPPER_PARTS = ("module", "_orig_mod")  # added by DataParallel and torch.compile
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "model_state", "net")


def _refusal(path: Path, what: str, loader: str) -> InputError:
    return InputError(
        f"{path} holds {what}, and loading that could run code. If you trust the file, convert it "
        f"in your own program with: torch.save({loader}.state_dict(), 'weights.pt')"
    )


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            start = file.read(9)
        if start[8:] == b"{":
            return load(path.read_bytes())
        check_archive(path, growth=2)
        return read_torch_file(path)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"The weights file {path} does not exist. Check --weights.") from None
    except TorchScriptError:
        raise _refusal(path, "TorchScript", f"torch.jit.load({str(path)!r}, 'cpu')") from None
    except Exception as error:  # a damaged pickle can raise anything
        cause = getattr(error, "strerror", None) or "it is damaged or of another kind"
        raise InputError(
            f"Cannot read the weights in {path}: {cause}. Give a safetensors file, or what "
            "torch.save(model.state_dict(), FILE) writes."
        ) from error


def _contents(content: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """The dictionaries and pickled objects in a checkpoint, with the keys that lead to each."""
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if isinstance(content, Pickled):
        yield keys, content
    elif isinstance(content, Mapping) and len(keys) < 4:
        yield keys, {str(key): item for key, item in content.items() if isinstance(item, Tensor)}
        for key, item in content.items():
            yield from _contents(item, (*keys, key))


def _unwrapped(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPER_PARTS)


def _spellings(state: State, wanted: set[str]) -> Iterator[tuple[str, State]]:
    """The state under the model's own names, and the prefix, such as `model.`, that it had.

    PyG's `BatchNorm` has a `module` of its own, so wrappers' names are ignored on both sides.
    """
    if state.keys() == wanted:
        yield "", state
        return
    own = {_unwrapped(name): name for name in wanted}
    bare = {_unwrapped(name): values for name, values in state.items()}
    prefixes = {""} | {
        name[: position + 1]
        for name in bare
        for position, letter in enumerate(name)
        if letter == "." and name[position + 1 :] in own
    }
    for start in sorted(prefixes):
        inside = {name[len(start) :]: item for name, item in bare.items() if name.startswith(start)}
        yield start, {own.get(name, name): item for name, item in inside.items()}


def read_state(path: Path, module: nn.Module, notes: Notes) -> State:
    """The state dict in a file that fits `module` best."""
    if path.is_dir():
        path = path / "weights.safetensors"
    wanted, contents = set(module.state_dict()), list(_contents(_read(path)))
    saved = {
        "/".join(map(str, [*keys, prefix])).strip("/."): spelled
        for keys, state in contents
        if isinstance(state, dict) and state
        for prefix, spelled in _spellings(state, wanted)
    }
    found = {place: with_current_keys(state, module) for place, state in saved.items()}
    best = max((len(wanted & state.keys()) for state in found.values()), default=0)
    for keys, item in contents:
        if isinstance(item, Pickled) and item.is_module and not best:
            loader = f"torch.load({str(path)!r}, 'cpu', weights_only=False)"
            steps = "".join(f"[{key!r}]" for key in keys)
            raise _refusal(path, f"a pickled model ({item.name})", loader + steps)
    if not found:
        raise InputError(f"{path} holds no state dict. Save model.state_dict() with torch.save.")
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
    place = next((place for place in places if place in _USUAL_KEYS), places[0])
    if former := [name for name in saved[place] if name not in found[place]]:
        notes.say(f"Weights of an earlier PyG were renamed or transposed: {listing(former, 4)}.")
    return found[place]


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
