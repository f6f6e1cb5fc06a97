"""Tell the files that Graphward wrote from a user's own of the same name, by their content."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

Signature = Callable[[Path], bool]
# What a command writes, in order. A folder's name ends in "/", and all inside it must fit.
Layout = Mapping[str, Signature]

RECORD_KEYS = frozenset({"schema", "id", "status", "track", "dataset", "method", "environment"})


def json_object(path: Path) -> dict[str, Any]:
    """The object in a JSON file. It is empty where the file is absent or holds anything else."""
    try:
        value = json.loads(path.read_bytes()) if path.is_file() else None
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def json_with(*keys: str) -> Signature:
    return lambda path: json_object(path).keys() >= set(keys)


is_record = json_with(*RECORD_KEYS)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def marked(text: str) -> Signature:
    """A file with `text` near its start."""
    return lambda path: text.encode() in _head(path)


def table(*headers: str) -> Signature:
    """A CSV file with one of these first lines, ended as `write_csv` ends it."""
    return lambda path: _head(path).startswith(tuple(f"{line}\r\n".encode() for line in headers))


def beside_record(signature: Signature) -> Signature:
    """For content that a user's own file might share: our `record.json` must be there too."""
    return lambda path: signature(path) and is_record(path.with_name("record.json"))
