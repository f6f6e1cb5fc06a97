"""Defenses against thieves: whether a mark survives, and what guards take from a copy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from graphward.reporting import style
from graphward.reporting.results import drawing
from graphward.reporting.results.extraction_tables import SPREAD
from graphward.reporting.results.runs import Run, Runs, common, grouped, listing, values, where
from graphward.reporting.results.table import (
    Chart,
    Column,
    Part,
    Table,
    across,
    milli,
    rows_by,
    tabulate,
)

_STAGES = {"": "as stolen", "_fine_tuned": "fine-tuned", "_pruned": "pruned"}
_PLACE = ("dataset", "attack", "regime", "budget")


def _with_guards(run: Run) -> Run:
    return replace(run, defense=" + ".join(filter(None, (run.defense, run.guards))))


def _survival_chart(runs: Runs) -> Figure:
    defenses = grouped(runs, "defense")
    figure, panels = drawing.row_panels(2, list(defenses))
    figure.set_figheight(1 + 0.42 * len(defenses))
    shown = {"verification": "Verification score (%)", "detected": "Detected at p < .01 (%)"}
    for axes, (metric, words) in zip(panels, shown.items(), strict=True):
        for index, (stage, label) in enumerate(_STAGES.items()):
            found = [values(own, metric + stage) for own in defenses.values()]
            rows = [row + 0.27 * (index - 1) for row, own in enumerate(found) if own]
            means = [100 * np.mean(own) for own in found if own]
            bars = axes.barh(rows, means, 0.27, label=label, color=style.PALETTE[index])
            axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
        for row, own in enumerate(defenses.values()):
            if not values(own, metric):
                axes.text(1, row, "no such test", va="center", color=style.GREY, fontsize=8)
        axes.set(xlabel=words, xlim=(0, 108))
    drawing.shared_legend(figure)
    return figure


def _survival(runs: Runs, name: str) -> Iterator[Table | Chart]:
    if not where(shared := common(runs, ["defense"], _PLACE), status="ok"):
        shared = list(runs)
        scope = "Each defense's own runs, which differ."
    else:
        scope = "Over " + "; ".join(f"{key}s {listing(shared, key)}" for key in _PLACE) + "."
        scope = scope.replace("datasets ", "")
    columns = [
        Column("Copy's fidelity", "fidelity", "lowest"),
        Column("Verification", "verification"),
        *(Column(f"Detected, {words}", f"detected{stage}") for stage, words in _STAGES.items()),
        Column(
            "Verification time (ms)", "cost.verification_seconds", "lowest", options={"unit": milli}
        ),
    ]
    caption = f"Tests of stolen copies, in percent; {SPREAD}. Detected means p < .01. {scope}"
    heading = (f"survival-{name}", "Watermark survival", caption)
    yield tabulate(heading, ["Defense"], rows_by(shared, "defense"), columns)
    if values(shared, "verification"):
        yield Chart(
            *heading[:2], f"Means over stolen copies. {scope}", partial(_survival_chart, shared)
        )
    for key in ("attack", "dataset"):
        title = f"Stolen copies detected, by {key.replace('dataset', 'data set')}"
        heading = (f"survival-by-{key}-{name}", title, f"In percent, {SPREAD}. {scope}")
        columns = across(shared, key, "detected")
        yield tabulate(heading, ["Defense"], rows_by(shared, "defense"), columns, is_detail=True)


def _honest_users(runs: Runs, target: str) -> Iterator[Table]:
    shared = common(runs, ["guards"], ["dataset"]) or runs
    columns = [
        Column("Accuracy drop (points)", "accuracy_drop", "lowest"),
        Column("Score shift (%)", "score_shift", "lowest"),
        Column("False alarms (%)", "false_alarms", "lowest"),
        Column("Latency (ms)", "cost.latency_seconds", "lowest", options={"unit": milli}),
    ]
    caption = f"Over {listing(shared, 'dataset')}; {SPREAD}."
    heading = (f"guards-{target}", f"What guards cost honest users of {target}", caption)
    yield tabulate(heading, ["Guards"], rows_by(shared, "guards"), columns)


def _guarded_thefts(runs: Runs) -> Iterator[Table]:
    for place, own in grouped(runs, "target", "answers", "regime", "budget", "attack").items():
        target, answers, regime, budget, attack = place
        if guarded := {run.dataset for run in own if run.guards}:
            own = [run for run in own if run.dataset in guarded]
            caption = (
                f"Fidelity to the undefended {target} in percent, {SPREAD}. Regime {regime}, "
                f"budget {budget:g}, {answers}. The lowest is in bold."
            )
            name = "-".join(map(str, ("guarded", attack, regime, budget, answers, target)))
            columns = [replace(c, best="lowest") for c in across(own, "dataset", "fidelity")]
            heading = (name, f"Guards against {attack}", caption)
            yield tabulate(heading, ["Guards"], rows_by(own, "guards"), columns)


def parts(every_run: Runs) -> Iterator[Part]:
    stolen = [_with_guards(run) for run in where(every_run, track="joint")]
    for (target, answers), runs in grouped(stolen, "target", "answers").items():
        name = answers if target == "gcn" else f"{answers}-{target}"
        title = f"Marks in copies of {target}: the thief is answered {answers}"
        yield Part(title, [*_survival(runs, name)])
    honest = grouped(where(every_run, track="guards"), "target").items()
    tables = [table for target, runs in honest for table in _honest_users(runs, target)]
    yield Part(
        "Guards", [*tables, *_guarded_thefts(where(every_run, track="extraction", defense=""))]
    )
