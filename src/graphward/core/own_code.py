"""The source files behind a method from outside Graphward, whose edits make its records stale."""

import ast
import hashlib
import sys
from contextlib import suppress
from pathlib import Path


def _imported_neighbours(file: Path) -> list[Path]:
    """The modules and packages beside a file that it imports."""
    names = []
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names.append(node.module)
    places = [file.with_name(name.partition(".")[0]) for name in names]
    modules = [place.with_suffix(".py") for place in places]
    packed = [found for place in places for found in place.rglob("*.py")]
    return [*filter(Path.is_file, modules), *packed]


def _source_files(cls: type) -> set[Path]:
    top = sys.modules.get(cls.__module__.partition(".")[0])
    if top is None or top.__name__ == "graphward":
        return set()
    if hasattr(top, "__path__"):
        return {file for folder in top.__path__ for file in Path(folder).rglob("*.py")}
    location = getattr(top, "__file__", None)
    files = {Path(location)} if location else set()
    # What lies beside an installed module is every other package, not its author's code.
    unread = [file for file in files if file.parent.name not in ("site-packages", "dist-packages")]
    while unread:
        found = set(_imported_neighbours(unread.pop())) - files
        files |= found
        unread += found
    return files


def source_hashes(cls: type) -> list[str]:
    """A hash of each file of the class's package, or of its file and those that it imports."""
    return sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in _source_files(cls))
