"""Read a spec, and refuse a wrong key, name or setting before any work starts."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from graphward.core import registry
from graphward.core.errors import InputError, unknown
from graphward.core.toml import check_version, read_toml
from graphward.core.user_code import names_a_file
from graphward.sweep.cell import Cell
from graphward.sweep.product import SectionCells
from graphward.tracks.section import GraphTable, Section, listed

VERSION = 1
SHIPPED = Path(__file__).with_name("specs")


def _find(spec: str | Path) -> Path:
    path = Path(spec).expanduser()
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}
    if path.is_file():
        return path
    if (name := str(spec).removesuffix(".toml").casefold()) in shipped:
        return shipped[name]
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the spec itself, a .toml file.")
    raise InputError(f"There is no file {path}. {unknown('built-in spec', str(spec), shipped)}")


def _section_names() -> list[str]:
    return [name for name in registry.entries("tracks") if registry.create("tracks", name).section]


def _section(track: str, table: Any) -> Section:
    model = registry.create("tracks", track).section
    if not isinstance(table, Mapping):
        raise InputError(f"It must be a table. Start it with the line [{track}].")
    try:
        return model.model_validate(dict(table))
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and says more.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        if first["type"] == "extra_forbidden":
            valid = model.model_fields if len(first["loc"]) == 1 else GraphTable.model_fields
            raise unknown("key", str(first["loc"][-1]), valid) from None
        if first["type"] == "missing":
            raise InputError(f"The key {key} is missing. Add it.") from None
        raise InputError(f"Cannot use {first['input']!r} in {key}: {first['msg']}.") from None


def _cells(tables: Mapping[str, Any], folder: Path) -> Iterator[Cell]:
    check_version(tables, "spec", VERSION)
    for track in [name for name in tables if name != "version"]:
        is_known = names_a_file(track) or track in registry.entries("tracks")
        product = SectionCells(track, folder)
        if not is_known or not registry.create("tracks", product.track).section:
            raise unknown("section", track, (*_section_names(), "version"))
        for table in listed(tables[track]):
            try:
                yield from SectionCells(track, folder).cells(_section(product.track, table))
            except InputError as error:
                raise InputError(f"In the spec's [{track}]: {error}") from None


def read_spec(spec: str | Path | Mapping[str, Any]) -> list[Cell]:
    """The distinct cells of a file, of a built-in spec's name, or of a spec's tables."""
    if isinstance(spec, Mapping):
        tables, folder = spec, Path.cwd()
    else:
        path = _find(spec)
        tables, folder = read_toml(path), path.resolve().parent
    cells = list(dict.fromkeys(_cells(tables, folder)))
    if not cells:
        raise InputError(f"The spec has no section. Add one of: {', '.join(_section_names())}.")
    return cells
