"""The keyword arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict


class GraphOptions(TypedDict, total=False):
    """How to read the graph."""

    id_column: str | None
    label_column: str | None
    split_column: str | None
    preprocess: str | Callable[..., Any] | None


class ModelOptions(TypedDict, total=False):
    """How to load or reach a MODEL."""

    weights: str | Path | None
    code: Any  # for a folder that holds a user's class: FILE.py:FACTORY, a factory or a module
    threshold: float | None
    expect: str | Path | None
    max_queries: int | None
    max_rate: float | None
    timeout: float | None
    batch_size: int | None
    takes: str | None


class SubjectOptions(GraphOptions, ModelOptions, total=False):
    """Both, and what concerns only the user's own target."""

    arch: str | None
    send_graph: bool | None
