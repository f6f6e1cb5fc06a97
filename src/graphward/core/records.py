"""The record that every run gives."""

import hashlib
import json
import os
import platform
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator

from graphward.core import device, registry
from graphward.core.methods import Method

SCHEMA = 1
_LIBRARIES = ("graphward", "torch", "torch-geometric", "numpy", "scipy", "scikit-learn")


@cache
def _environment(device_name: str) -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        names = [
            line
            for line in cpuinfo.read_text("utf-8").splitlines()
            if line.startswith("model name")
        ]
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
    text = json.dumps([_environment("cpu")["graphward"], _plain(deciding)], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def heading_of(
    track: str, dataset: str, method: Method, seed: int | None, params: Mapping, deciding: Sequence
) -> dict[str, Any]:
    """The fields that say which run a record is of, whatever its outcome."""
    return {
        "id": record_id(track, *deciding),
        "track": track,
        "dataset": dataset,
        "method": registry.name_of(method),
        "seed": seed,
        "params": {**params, "settings": method.flat()},
    }


class Record(BaseModel):
    """The result of one run. Metrics are fractions; one that is undefined is left out.

    Attributes:
        schema_version: The version of this format, stored as `schema`.
        id: A hash of all that decides the result: release, data, target, method, settings, seed.
        status: `ok`, `not_applicable` or `failed`.
        reason: Why the status is not `ok`.
        track: The kind of run, such as `extraction`.
        dataset: The graph's name.
        method: The attack, defense or architecture.
        seed: The run's seed, or None where its randomness is secret.
        params: The target, the threat model and the method's settings.
        metrics: What the method achieved.
        controls: The same figures for a baseline, such as an attacker without the model.
        cost: Queries, seconds and memory, of the method alone.
        details: Curves, tables and other things that are not one number.
        notes: What was sampled, assumed or approximated.
        environment: The hardware and the library versions.
    """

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
    details: dict[str, Any] = {}
    notes: list[str] = []
    environment: dict[str, Any] = Field(default_factory=environment)

    _as_stored = field_validator("params", "cost", "details", mode="before")(_plain)

    def to_json(self) -> str:
        """Serialise the record.

        Returns:
            One line of JSON, as in `records.jsonl`.
        """
        return self.model_dump_json(by_alias=True)

    def to_dict(self) -> dict[str, Any]:
        """Give the record as plain data.

        Returns:
            The fields as JSON values, under their stored names.
        """
        return self.model_dump(mode="json", by_alias=True)
