"""What ownership defenses cost, and how well they verify."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from graphward.reporting import style
from graphward.reporting.results import drawing, published
from graphward.reporting.results.extraction_tables import SPREAD
from graphward.reporting.results.runs import Runs, common, grouped, listing, values, where
from graphward.reporting.results.table import (
    Chart,
    Column,
    Entry,
    Part,
    Table,
    Value,
    across,
    amount,
    median,
    milli,
    rows_by,
    tabulate,
)

_BY_DATA_SET = {
    "verification": ("Verification of the protected model", ""),
    "macro_f1": ("Macro F1 of the protected model", ""),
    "accuracy": ("Accuracy of the protected model", ""),
    "fidelity": (
        "Fidelity to the undefended target",
        " GraphIP-Bench's column of this name looks like test accuracy.",
    ),
}


def _drop(runs: Runs, name: str) -> Entry:
    entry = median(runs, name)
    printed = published.median_accuracy_drop(runs[0])
    return replace(entry, published=printed) if isinstance(entry, Value) else entry


def _summary(runs: Runs, name: str, scope: str) -> Table:
    columns = [
        Column("Accuracy drop (points)", "accuracy_drop", "lowest", entry=_drop),
        Column("Macro F1 (%)", "macro_f1", entry=median),
        Column("Fidelity (%)", "fidelity", entry=median),
        Column("Verification (%)", "verification", entry=median),
        *(
            Column(header, f"cost.{key}", "lowest", entry=median, options={"unit": unit})
            for header, key, unit in (
                ("Time (s)", "seconds", amount),
                ("Verification time (ms)", "verification_seconds", milli),
                ("Memory (MB)", "peak_mb", amount),
            )
        ),
    ]
    heading = (f"defenses{name}", "Defenses by median and quartiles", scope)
    return tabulate(heading, ["Defense"], rows_by(runs, "defense"), columns)


def _percents(runs: Runs, name: str) -> list[float]:
    return [100 * value for value in values(runs, name)]


def _boxes(runs: Runs) -> Figure:
    defenses = grouped(runs, "defense")
    figure, panels = drawing.row_panels(2, list(defenses))
    shown = {"accuracy_drop": "Accuracy drop (points)", "verification": "Verification (%)"}
    for axes, (name, words) in zip(panels, shown.items(), strict=True):
        rows = [_percents(own, name) for own in defenses.values()]
        for row, found in enumerate(rows):
            heights = row + 0.2 + np.linspace(0, 0.15, len(found))
            axes.plot(found, heights, ".", color=style.GREY, markersize=3)
        drawing.quartile_dots(axes, rows)
        axes.set_xlabel(words)
    return figure


def frontier(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The (loss, protection) points that no other beats in one without losing in the other."""
    kept: list[tuple[float, float]] = []
    for loss, protection in sorted(points, key=lambda point: (point[0], -point[1])):
        if not kept or protection > kept[-1][1]:
            kept.append((loss, protection))
    return kept


def _trade_offs(runs: Runs, stolen: Runs) -> Figure:
    defenses = grouped(runs, "defense")
    looks = drawing.looks(defenses)
    protections: list[tuple[str, Runs, str, Any]] = [
        ("Verification (%)", runs, "verification", np.median)
    ]
    if values(stolen, "detected"):
        protections.append(("Stolen copies detected (%)", stolen, "detected", np.mean))
    figure, (first, *others) = style.panels(1 + len(protections), size=(3.5, 3.1))
    for defense, own in defenses.items():
        look = {**looks[defense], "linestyle": "", "markersize": 5, "alpha": 0.8}
        sets = grouped(where(own, status="ok"), "dataset").values()
        drops, scores = (
            [np.mean(_percents(s, n)) for s in sets] for n in ("accuracy_drop", "macro_f1")
        )
        first.plot(drops, scores, **look)
    first.set(ylabel="Macro F1 (%)", title="F1 against utility loss")
    for axes, (words, scored, name, centre) in zip(others, protections, strict=True):
        points = []
        for defense, own in defenses.items():
            lost = _percents(own, "accuracy_drop")
            if lost and (found := _percents(where(scored, defense=defense), name)):
                points.append((float(np.median(lost)), float(centre(found))))
                # Hollow marks of several sizes, since defenses often land on the same point.
                mark = {"linestyle": "", "mfc": "none", "mew": 1.6, "ms": 5 + len(points) % 7}
                axes.plot(*points[-1], **{**looks[defense], **mark})
        if best := frontier(points):
            best.append((max(loss for loss, _ in points), best[-1][1]))
            line = {**drawing.CONTROL, "linewidth": 1.2, "zorder": 1}
            axes.step(*zip(*best, strict=True), where="post", label="frontier", **line)
        axes.set(ylabel=words, title="Protection–utility frontier", ylim=(-5, 108))
    for axes in (first, *others):
        axes.set_xlabel("Accuracy drop (points)")
    drawing.shared_legend(figure)
    return figure


def _items(runs: Runs, stolen: Runs, name: str) -> Iterator[Table | Chart]:
    if where(shared := common(runs, ["defense"], ["dataset"]), status="ok"):
        scope = f"Medians and quartiles over seeds and {listing(shared, 'dataset')}."
        yield _summary(shared, name, scope)
        caption = f"{scope} Grey dots are single runs."
        title = "Utility drop and verification"
        yield Chart(f"utility-and-verification{name}", title, caption, partial(_boxes, shared))
        caption = (
            "Left: one mark for each data set. Then one for each defense, at its median drop. "
            "Verification is each method's own score, and alone proves no theft."
        )
        title = "Protection against utility"
        yield Chart(f"frontier{name}", title, caption, partial(_trade_offs, shared, stolen))
    for metric, (title, remark) in _BY_DATA_SET.items():
        heading = (f"defenses-{metric}{name}", title, f"In percent, {SPREAD}.{remark}")
        columns = across(runs, "dataset", metric, compare=True)
        rows = rows_by(runs, "defense")
        yield tabulate(heading, ["Defense"], rows, columns, is_detail=metric != "verification")


def parts(every_run: Runs) -> Iterator[Part]:
    for target, runs in grouped(where(every_run, track="ownership"), "target").items():
        stolen = where(every_run, track="joint", target=target, guards="")
        stolen = common(stolen, ["defense"], ["dataset", "attack", "regime", "budget", "answers"])
        name = "" if target == "gcn" else f"-{target}"
        yield Part(f"Ownership defenses, on {target}", [*_items(runs, stolen, name)])
