"""The papers' own figures, as fractions. Sources are in published_values/README.md."""

import csv
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from graphward.reporting.results.runs import Run

Published = tuple[float, float | None]  # a mean, and its standard deviation where one is given
_OUR_NAMES = {
    "dfea_i": "dfea1",
    "dfea_ii": "dfea2",
    "dfea_iii": "dfea3",
    "attribute_similarity": "attributes",
}


def _rows(name: str) -> Iterator[dict[str, str]]:
    path = Path(__file__).with_name("published_values") / f"{name}.csv"
    return csv.DictReader(path.read_text(encoding="utf-8").splitlines())


def _ours(name: str) -> str:
    return _OUR_NAMES.get(name.casefold(), name.replace("WM", "-wm").casefold())


def _percent(row: dict[str, str]) -> Published:
    return float(row["mean_pct"]) / 100, float(row["std_pct"]) / 100


@cache
def _values() -> dict[tuple[Any, ...], Published]:
    values: dict[tuple[Any, ...], Published] = {}
    for row in _rows("graphip_attacks"):
        threat = (row["regime"], float(row["budget"]))
        values[row["dataset"], row["metric"], _ours(row["attack"]), *threat] = _percent(row)
    for row in _rows("graphip_defenses"):
        values[row["dataset"], row["metric"], _ours(row["defense"])] = _percent(row)
    for row in _rows("graphmi"):
        for metric in ("auc", "ap"):
            values[row["dataset"], metric, _ours(row["method"])] = (float(row[metric]), None)
    for row in _rows("graphmi_privacy"):
        privacy = (row["mechanism"], float(row["epsilon"]) if row["epsilon"] else None)
        values[row["dataset"], "accuracy", "", *privacy] = (float(row["accuracy"]), None)
        values[row["dataset"], "auc", "graphmi", *privacy] = (float(row["auc"]), None)
    return values


def _is_comparable(run: Run) -> bool:
    return run.is_benchmark and run.target == "gcn" and not run.guards


def value_for(run: Run, metric: str) -> Published | None:
    """The figure printed for the same place. A method with changed settings has none."""
    if not _is_comparable(run):
        return None
    key: tuple[Any, ...]
    if run.section == "extraction" and run.answers == "scores":
        key = (run.attack, run.regime, run.budget)
    elif run.section == "privacy":
        key = (run.attack, run.defense or "none", run.epsilon)
    elif run.section in ("ownership", "inversion"):
        key = (run.attack or run.defense,)
    else:
        return None
    return _values().get((run.dataset, metric, *key))


def median_accuracy_drop(run: Run) -> Published | None:
    drops = {_ours(row["defense"]): row["median_points"] for row in _rows("graphip_accuracy_drop")}
    is_known = _is_comparable(run) and value_for(run, "macro_f1") and run.defense in drops
    return (float(drops[run.defense]) / 100, None) if is_known else None
