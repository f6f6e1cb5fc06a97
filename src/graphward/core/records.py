"""The record that every run gives."""

import hashlib
import json
import os
import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from graphward.core import device

SCHEMA = 1
_LIBRARIES = ("graphward", "torch", "torch-geometric", "numpy", "scipy", "scikit-learn")


@cache
def _environment(device_name: str) -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        names = [line for line in cpuinfo.read_text().splitlines() if line.startswith("model name")]
        processor = names[0].partition(":")[2].strip() if names else processor
    facts = {"cpu": processor, "cores": os.cpu_count(), "system": platform.system()}
    if device_name != "cpu":
        facts["gpu"] = sys.modules["torch"].cuda.get_device_name(device_name)
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    return {**facts, "device": device_name, "python": platform.python_version(), **versions}


def environment() -> dict[str, Any]:
    """The hardware and the library versions."""
    return dict(_environment(device.current()))


def _plain(value: Any) -> Any:
    """NumPy values and tuples as the JSON values that a stored record would give back."""
    return json.loads(json.dumps(value, default=lambda item: item.tolist()))


def record_id(*deciding: Any) -> str:
    """A hash of all that decides a result, given as JSON values."""
    text = json.dumps([_release(), _plain(deciding)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _release() -> str:
    return str(_environment("cpu")["graphward"])


class Record(BaseModel):
    """One run. Metrics are fractions; one that is undefined is left out, never made up."""

    model_config = ConfigDict(extra="allow", populate_by_name=True)

    schema_version: int = Field(default=SCHEMA, alias="schema")
    id: str
    status: Literal["ok", "not_applicable", "failed"] = "ok"
    reason: str | None = None
    track: str
    dataset: str
    method: str
    seed: int | None
    params: dict[str, Any] = {}
    metrics: dict[str, FiniteFloat] = {}
    controls: dict[str, FiniteFloat] = {}
    cost: dict[str, int | FiniteFloat] = {}
    details: dict[str, Any] = {}  # curves, tables and other things that are not one number
    notes: list[str] = []  # what was sampled, assumed or approximated
    environment: dict[str, Any] = Field(default_factory=environment)

    _as_stored = field_validator("params", "cost", "details", mode="before")(_plain)

    def to_json(self) -> str:
        """The record as one line."""
        return self.model_dump_json(by_alias=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
