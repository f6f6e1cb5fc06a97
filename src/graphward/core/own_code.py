"""The source files behind a user's method or model, whose edits make earlier results stale."""

import ast
import hashlib
import sys
from contextlib import suppress
from pathlib import Path


def _hash_of(file: Path) -> str | None:
    with suppress(OSError):
        return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None
    return None


def _with_neighbours(file: Path, root: Path, found: dict[str, str]) -> dict[str, str]:
    if str(file) in found or (content := _hash_of(file)) is None:
        return found
    found[str(file)] = content
    nodes: list[ast.AST] = []
    with suppress(SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                place = file.parents[min(level, len(file.parents)) - 1] if level else root
                for step in filter(None, f"{package}.{alias.name}".split(".")):
                    place = place / step
                    _with_neighbours(place.with_suffix(".py"), root, found)
                    _with_neighbours(place / "__init__.py", root, found)
    return found


def imported_hashes(file: Path) -> dict[str, str]:
    """By path, the hash of a file and of each neighbour that it imports, directly or not."""
    return _with_neighbours(file, file.parent, {})


def _source_files(cls: type) -> set[Path]:
    top = sys.modules.get(cls.__module__.partition(".")[0])
    if top is None or top.__name__ == "graphward":
        return set()
    if hasattr(top, "__path__"):
        return {file for folder in top.__path__ for file in Path(folder).rglob("*.py")}
    if not (location := getattr(top, "__file__", None)):
        return set()
    # What lies beside an installed module is every other package, not its author's code.
    if Path(location).parent.name in ("site-packages", "dist-packages"):
        return {Path(location)}
    files = set(map(Path, imported_hashes(Path(location))))
    packages = [file.parent for file in files if file.name == "__init__.py"]
    return files.union(*(package.rglob("*.py") for package in packages))


def source_hashes(cls: type) -> list[str]:
    """A hash of each file of the class's package, or of its file and those that it imports."""
    return sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in _source_files(cls))
