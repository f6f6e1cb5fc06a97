"""One record as terminal text."""

from collections.abc import Mapping

from graphward.core.records import Record


def _number(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.4g}"


def _section(title: str, values: Mapping[str, float]) -> list[str]:
    width = max([26, *map(len, values)])
    lines = [f"  {name:<{width}}  {_number(value)}" for name, value in values.items()]
    return [title, *lines] if lines else []


def record_text(record: Record) -> str:
    heading = f"{record.track}: {record.method} on {record.dataset}"
    if record.status != "ok":
        return f"{heading}: {record.status.replace('_', ' ')}. {record.reason}"
    lines = [
        heading,
        *_section("Result", record.metrics),
        *_section("Controls", record.controls),
        *_section("Cost", record.cost),
        *record.notes,
    ]
    return "\n".join(lines)
