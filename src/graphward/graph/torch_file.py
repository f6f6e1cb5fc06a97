"""Read what `torch.save` wrote, without importing or calling anything that the file names.

Unpickling only notes each name and its arguments. Tensors, arrays and PyG's containers are then
built from those notes, and every other object stays a `Pickled`.
"""

import pickle
import tarfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from graphward.core.errors import InputError

# These would not run either. But no training script saves them, and the user should know.
_COMMAND_MODULES = ("os", "posix", "nt", "subprocess", "shutil", "runpy", "socket", "io", "_io")
_COMMANDS = ("eval", "exec", "execfile", "compile", "open", "__import__")


class TorchScriptError(ValueError):
    """The file is a TorchScript archive, which holds code."""


@dataclass(eq=False)
class Pickled:
    """Stands for a Python object, which cannot be loaded without running code."""

    name: str = "NumPy array of objects"
    is_module: bool = False


class _Noted:
    """What the file would have called, and what it would have put into the result."""

    name = ""
    arguments: tuple[Any, ...]
    state: Any
    entries: dict[Any, Any]

    def __new__(cls, *arguments: Any, **_: Any) -> "_Noted":
        noted = super().__new__(cls)
        noted.arguments, noted.state, noted.entries = arguments, None, {}
        return noted

    def __call__(self, *_: Any) -> "_Noted":
        return type(self)()

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, _: Any) -> None:
        """The members of a list's subclass are not read."""


def _pickle_module(path: Path) -> Any:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            is_builtin = module in ("builtins", "__builtin__")
            if (module in _COMMAND_MODULES and name.islower()) or (
                is_builtin and name in _COMMANDS
            ):
                raise InputError(
                    f"{path} calls {module}.{name}, so loading it could run code. Nothing was "
                    "run. Do not trust the file: get a copy that holds only data."
                )
            return type("noted", (_Noted,), {"name": f"{module}.{name}"})

    def load(file: Any, **options: Any) -> Any:
        return Unpickler(file, **options).load()

    return SimpleNamespace(__name__="noting", Unpickler=Unpickler, load=load)


def read_torch_file(path: Path) -> Any:
    """The file's content, under any pickle protocol. A damaged file can raise anything."""
    import torch

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        is_zip = file.read(4) == b"PK\x03\x04"
        file.seek(0)
        # torch.load would open these two kinds itself, without the unpickler that it is given.
        if is_zip and "constants.pkl" in torch.PyTorchFileReader(file).get_all_records():
            raise TorchScriptError("it is TorchScript")
        if not is_zip and tarfile.is_tarfile(path):
            raise ValueError("it is a tar archive")
        file.seek(0)
        noted = torch.load(file, "cpu", pickle_module=_pickle_module(path), weights_only=False)
        return _Builder().built(noted)


class _Builder:
    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}  # holds each original, to keep its id taken

    def built(self, value: Any) -> Any:
        if not isinstance(value, _Noted | type | dict | list | tuple):
            return value
        if id(value) not in self._done:
            self._done[id(value)] = (value, Pickled("structure that holds itself"))
            self._done[id(value)] = (value, self._build(value))
        return self._done[id(value)][1]

    def _build(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.built(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.built, value))
        if isinstance(value, type):
            return Pickled(getattr(value, "name", "class"))
        return self._object(value)

    def _object(self, noted: _Noted) -> Any:
        from graphward.graph.torch_objects import builder_for  # loads torch

        state = noted.state if isinstance(noted.state, dict) else {}
        if "_parameters" in state and "_modules" in state:
            return Pickled(noted.name, is_module=True)
        if noted.entries or noted.name == "collections.OrderedDict":
            return self.built(noted.entries)
        if (build := builder_for(noted.name, state)) is None:
            return Pickled(noted.name)
        built = build(self.built(noted.arguments), self.built(noted.state))
        return Pickled(noted.name) if built is None else built
