"""Refuse work that cannot fit, before allocating for it."""

from pathlib import Path

import psutil

from graphward.core.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_bytes() -> int:
    """The memory of this machine, or of this container where that is less."""
    limits = [psutil.virtual_memory().total]
    for name in _CONTAINER_LIMITS:
        try:
            limits.append(int(Path(name).read_bytes()))
        except (OSError, ValueError):
            continue
    return min(limits)


def require(needed_bytes: float, what: str, fix: str) -> None:
    """Raise if `what` needs more memory than there is. `fix` is a full sentence."""
    total = total_bytes()
    if needed_bytes > 0.9 * total:
        raise InputError(
            f"{what} would need about {needed_bytes / 1e9:,.1f} GB of memory, and this machine "
            f"has {total / 1e9:,.1f} GB. {fix}"
        )
