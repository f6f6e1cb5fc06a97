"""Load a name from the user's own Python file, given as FILE.py:NAME."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from graphward.core.errors import InputError, unknown

_WORDS = {"true": True, "false": False, "none": None, "null": None}


class NamedCode(NamedTuple):
    """What the user named for a model: a module or its factory, the arguments, and a call."""

    factory: Any = None
    arguments: Mapping[str, Any] = {}
    call: Any = None


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(text.lower(), text)


def read_arguments(given: Any) -> dict[str, Any]:
    """From a dictionary or from NAME=VALUE texts, whose values are Python literals or else text."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    arguments = {}
    for assignment in [given] if isinstance(given, str) else given:
        name, equals, value = (part.strip() for part in str(assignment).partition("="))
        if not equals or not name.isidentifier() or name in arguments:
            raise InputError(
                f"Cannot read --model-arg {assignment!r}. Write it as NAME=VALUE, each name once."
            )
        arguments[name] = _literal(value)
    return arguments


def names_a_file(reference: str) -> bool:
    return reference.rpartition(":")[0].endswith(".py") or reference.endswith(".py")


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """Let the file import its neighbours, as it could when run as a script."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _run_file(path: Path) -> ModuleType:
    # Named after its place and content, so that an edited file is never served stale.
    source = path.read_bytes()
    name = "graphward_user_" + hashlib.sha256(bytes(path) + source).hexdigest()[:12]
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with _importable(path.parent):
            exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(
            f"Importing {path} failed with {type(error).__name__}: {error}. Fix the file, and "
            "keep any script code under `if __name__ == '__main__':`."
        ) from error
    return module


def load_name(reference: str) -> Any:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"Cannot read {reference!r}. Write it as FILE.py:NAME.")
    if not Path(file).is_file():
        raise InputError(f"The file {file} does not exist. Check the path in {reference!r}.")
    module = _run_file(Path(file).resolve())
    if not hasattr(module, name):
        own = vars(module).items()
        defined = [key for key, value in own if getattr(value, "__module__", "") == module.__name__]
        raise unknown(f"name in {file}:", name, defined)
    return getattr(module, name)
