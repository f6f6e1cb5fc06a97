"""Write the winners of a search as a spec, which runs them again without searching."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import tomli_w

from graphward.sweep.cell import Cell
from graphward.sweep.spec import VERSION
from graphward.tracks.experiment import TARGET
from graphward.tracks.section import NONE


def _section(cell: Cell, seeds: list[int]) -> dict[str, Any]:
    defense = [cell.defense.reference if cell.defense else NONE]
    keys: dict[str, Any] = {
        "datasets": [{"path": cell.source.path, **dict(cell.source.options)}],
        "archs": [cell.target.reference],
        "seeds": seeds,
        "defenses": defense,
        "mechanisms": defense,
        "guards": [[guard.reference for guard in cell.guards]],
        "attacks": cell.attack and [cell.attack.reference],
        "studies": cell.track.settings.get("study"),
        "canaries": cell.track.settings.get("canaries"),
        "settings": {
            TARGET if choice.kind == TARGET else choice.reference.rpartition(":")[2]: settings
            for choice in cell.choices()
            if (settings := {name: [value] for name, value in choice.settings.items()})
        },
    }
    if threat := cell.threat:
        x_ratio, a_ratio = threat.ratios
        keys |= {"x_ratios": [x_ratio], "a_ratios": [a_ratio], "answers": [threat.answers]}
        keys |= {"queries": threat.queries, "budgets": threat.budget}
    known = cell.track.create().section.model_fields
    return {key: value for key, value in keys.items() if value and key in known}


def replay_spec(cells: Iterable[Cell]) -> str:
    seeds: dict[Cell, list[int]] = {}
    for cell in cells:
        seeds.setdefault(replace(cell, seed=0), []).append(cell.seed)
    spec: dict[str, Any] = {"version": VERSION}
    for cell, own in seeds.items():
        spec.setdefault(cell.track.reference, []).append(_section(cell, own))
    return "# The settings that the search chose.\n" + tomli_w.dumps(spec)
