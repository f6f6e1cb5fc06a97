"""The user's options for a URL, checked."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from graphward.core.errors import InputError
from graphward.core.settings import Settings


class Connection(Settings):
    """The user's limits on the use of a URL, and what its metadata leaves open."""

    max_queries: int | None = Field(default=None, ge=1)
    max_rate: float | None = Field(default=None, gt=0)
    timeout: float = Field(default=30, gt=0, le=1e6)
    batch_size: int = Field(default=512, ge=1)
    takes: Literal["nodes", "graph", "pairs", "sources"] | None = None
    output: str | None = None
    input: dict[str, str] = Field(default_factory=dict)  # role: name
    header: dict[str, str] = Field(default_factory=dict)  # name: environment variable

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Connection":
        given = {name: options[name] for name in cls.model_fields if options.get(name) is not None}
        for name, form in (("input", "ROLE=NAME"), ("header", "NAME=VARIABLE")):
            given[name] = _pairs(given.get(name, {}), f"--{name} as {form}")
        return cls().changed(given)


def _pairs(given: Any, usage: str) -> dict[str, str]:
    """A mapping, or KEY=VALUE texts. No message repeats one, since it may be a secret."""
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items()]
    texts = given if isinstance(given, list | tuple) else [given]
    parts = [str(text).partition("=") for text in texts]
    pairs = {key.strip(): value.strip() for key, _, value in parts}
    if len(pairs) < len(texts) or not all([*pairs, *pairs.values()]):
        raise InputError(f"Write each {usage}, and give none twice.")
    return pairs
