"""How to read a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    id_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    preprocess: str | Callable[..., Any] | None = None  # FILE.py:FN, or the function itself
