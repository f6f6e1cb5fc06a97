"""Write the winners of a search as a spec, which runs them again without searching."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from graphward.sweep.cell import TARGET, Cell
from graphward.sweep.product import NONE
from graphward.sweep.spec import VERSION


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _section(cell: Cell, seeds: list[int]) -> str:
    source = cell.source
    keys: dict[str, Any] = {
        "datasets": [
            {"path": source.path, **dict(source.options)} if source.options else source.path
        ],
        "archs": [cell.target.reference],
        "seeds": seeds,
    }
    if cell.track == "privacy":
        keys["mechanisms"] = [cell.defense.reference if cell.defense else NONE]
        keys["canaries"] = cell.canaries
    elif cell.defense:
        keys["defenses"] = [cell.defense.reference]
    if cell.guards or cell.track == "guards":
        keys["guards"] = [[guard.reference for guard in cell.guards]]
    if cell.study:
        keys["studies"] = [cell.study]
    elif cell.attack:
        keys["attacks"] = [cell.attack.reference]
    if threat := cell.threat:
        spend = {"queries": [threat.queries]} if threat.queries else {"budgets": [threat.budget]}
        x_ratio, a_ratio = threat.ratios
        keys |= {"x_ratios": [x_ratio], "a_ratios": [a_ratio], "answers": [threat.answers], **spend}
    lines = [f"[[{cell.track}]]", *(f"{key} = {_toml(value)}" for key, value in keys.items())]
    for choice in dict.fromkeys(cell.choices()):
        if settings := {name: [value] for name, value in choice.settings.items()}:
            owner = TARGET if choice.kind == TARGET else choice.reference.rpartition(":")[2]
            lines.append(f"settings.{_toml(owner)} = {_toml(settings)}")
    return "\n".join(lines)


def replay_spec(cells: Iterable[Cell]) -> str:
    seeds: dict[Cell, list[int]] = {}
    for cell in cells:
        seeds.setdefault(replace(cell, seed=0), []).append(cell.seed)
    heading = f"# The settings that the search chose.\nversion = {VERSION}"
    return "\n\n".join([heading, *(_section(*entry) for entry in seeds.items())]) + "\n"
