"""What an audit covers, so that a report can be matched to the release that it speaks of."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from graphward.access.http_client import is_url
from graphward.core.records import environment
from graphward.reporting.audit.summary import Coverage
from graphward.targets.subject import Subject


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if is_url(value):
        return "a URL"  # which may hold a secret
    if isinstance(value, str | int | float):
        return value
    return (
        str(value) if isinstance(value, Path) else getattr(value, "__name__", type(value).__name__)
    )


def coverage(subject: Subject, options: Mapping[str, Any]) -> Coverage:
    return Coverage(
        model=subject.identity,
        graph=subject.graph.fingerprint,
        options={name: _plain(value) for name, value in options.items() if value is not None},
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        release=environment()["graphward"],
    )
