"""`graphward.methods`."""

from graphward.core.registry import KINDS, entries


def methods(kind: str | None = None) -> list[dict[str, str]]:
    """The `kind`, `name` and `summary` of every method, or of those of one kind."""
    return [
        {"kind": listed, "name": name, "summary": entry.summary}
        for listed in ([kind] if kind else KINDS)
        for name, entry in entries(listed).items()
    ]
