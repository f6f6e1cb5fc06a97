"""Read `records.jsonl`: one record a line, of which the last may be torn."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from graphward.core import progress
from graphward.core.errors import InputError
from graphward.core.records import SCHEMA, Record

RECORDS = "records.jsonl"


# What a report reads from a record's free-form fields, so that a line edited by hand is refused.
class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Method(_Strict):
    kind: str
    name: str
    changed: dict[str, Any]
    epsilon: float = 0
    searched: list[str] = []


class _Stamp(_Strict):
    id: str
    section: str
    inputs: dict[str, str]
    graph: dict[str, float | bool]
    methods: list[_Method] = Field(min_length=1)


class _Params(_Strict):
    budget: float = 0
    epsilon: float | None = None
    regime: str = ""
    answers: str = ""
    settings: dict[str, Any] = {}
    guards: list[str] = []


def _parse(line: bytes, path: Path, number: int, *, is_last: bool) -> Record | None:
    fix = "Delete that line; the command that wrote it will then make it again."
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        if is_last:
            progress.say(f"The last line of {path} is incomplete, and is left out.")
            return None
        raise InputError(f"Line {number} of {path} is damaged. {fix}") from None
    version = fields.get("schema") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > SCHEMA:
        raise InputError(
            f"Line {number} of {path} has schema {version}, newer than {SCHEMA}. Upgrade Graphward."
        )
    try:
        record = Record.model_validate({"environment": {}, **fields})
        _Params.model_validate(record.params)
        if "methods" in stamp_of(record):
            _Stamp.model_validate(stamp_of(record))
        return record
    except (ValueError, TypeError):
        raise InputError(f"Line {number} of {path} is not a record. {fix}") from None


def read_lines(path: Path) -> list[tuple[bytes, Record]]:
    """Each whole line with its record. A torn last line, as a killed writer leaves, is skipped."""
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the folder.") from None
    lines = [(number, line) for number, line in enumerate(content.splitlines(), 1) if line.strip()]
    parsed = [
        (line, _parse(line, path, number, is_last=number == lines[-1][0])) for number, line in lines
    ]
    return [(line, record) for line, record in parsed if record is not None]


def read_records(path: Path) -> list[Record]:
    return [record for _, record in read_lines(path)]


def stamp_of(record: Record) -> dict[str, Any]:
    """What a sweep added to a record. Empty for one that another command wrote."""
    stamp = (record.model_extra or {}).get("cell")
    return stamp if isinstance(stamp, dict) else {}


def cell_id(record: Record) -> str:
    return str(stamp_of(record).get("id", record.id))
