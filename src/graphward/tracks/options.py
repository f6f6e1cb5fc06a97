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
    threshold: float | None
    expect: str | Path | None
    max_queries: int | None
    max_rate: float | None
    timeout: float | None


class SubjectOptions(GraphOptions, ModelOptions, total=False):
    """Both, and the architecture of the target that is trained when there is no MODEL."""

    arch: str | None
