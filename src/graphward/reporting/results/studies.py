"""GraphMI's four studies."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphward.reporting import style
from graphward.reporting.results import drawing
from graphward.reporting.results.extraction_tables import SPREAD
from graphward.reporting.results.runs import Run, Runs, grouped, values, where
from graphward.reporting.results.table import Chart, Column, Part, Table, fraction, tabulate

# For what a study varies: the words for it, the metric, and its control.
_AXES = {
    "label_fraction": ("Share of labels known", "auc", "control.prior"),
    "steps": ("Steps", "auc", "control.prior"),
    "alpha": ("α, the weight of feature smoothness", "auc", "control.prior"),
    "beta": ("β, the weight of the norm", "auc", "control.prior"),
    "epsilon": ("ε of gradient noise", "auc", "control.prior"),
    "influence": ("Influence of an edge on accuracy", "recall", "control.prior_recall"),
}
_METRICS = {"auc": "AUC", "recall": "Recall at 10% FPR"}
_SIGNS = ("negative", "zero", "positive")
Curve = dict[str, list[Run]]  # the runs at each point, in the axis's order


def _curves(runs: Runs) -> dict[str, Curve]:
    found: dict[str, dict[float | str, list[Run]]] = {varied: {} for varied in _AXES}
    for run in runs:
        for point in run.record.details.get("points", ()):
            controls = {f"control.{name}": value for name, value in point["controls"].items()}
            own = replace(run, values=point["metrics"] | controls)
            found.get(point["varied"], {}).setdefault(point["value"], []).append(own)
    return {
        varied: {
            value if isinstance(value, str) else f"{value:g}": points[value]
            for value in sorted(points, key=lambda v: _SIGNS.index(v) if v in _SIGNS else v)
        }
        for varied, points in found.items()
        if points
    }


def _losses(axes: Axes, runs: Runs) -> None:
    steps: dict[float, list[float]] = {}
    for run in runs:
        points = [p for p in run.record.details.get("points", ()) if p["varied"] == "steps"]
        for step, loss in enumerate(
            max((p["details"].get("losses", []) for p in points), key=len, default=[])
        ):
            steps.setdefault(step, []).append(loss)
    drawing.band(axes, steps, {"color": style.BLUE})
    axes.set(xlabel="Steps", ylabel="Loss")


def _chart(runs: Runs) -> Figure:
    curves = _curves(runs)
    figure, panels = style.panels(len(curves) + ("steps" in curves), 3, (3.3, 2.5))
    if "steps" in curves:
        _losses(panels.pop(list(curves).index("steps")), runs)
    own = {**style.series(0), "label": style.plain(runs[0].attack or runs[0].record.method)}
    prior = {**drawing.CONTROL, "label": "prior: no model"}
    for axes, (varied, curve) in zip(panels, curves.items(), strict=True):
        words, metric, control = _AXES[varied]
        for name, look in ((metric, own), (control, prior)):
            points = {float(i): values(here, name) for i, here in enumerate(curve.values())}
            drawing.band(axes, points, look)
        axes.set_xticks(np.arange(len(curve)), list(curve))
        axes.set(xlabel=words, ylabel=_METRICS[metric])
    drawing.shared_legend(figure)
    return figure


def _table(varied: str, curve: Curve, name: str, scope: str) -> Table:
    words, metric, control = _AXES[varied]
    columns = [
        Column(_METRICS[metric], metric, options={"unit": fraction}),
        Column("Control: prior", control, None, options={"unit": fraction}),
    ]
    heading = (f"study-{varied}-{name}", f"{scope}: {words}", f"{_METRICS[metric]}, {SPREAD}.")
    rows = [([value], runs) for value, runs in curve.items()]
    return tabulate(heading, [words], rows, columns, is_detail=True)


def parts(every_run: Runs) -> Iterator[Part]:
    items: list[Table | Chart] = []
    studied = where(every_run, track="study", status="ok")
    for (dataset, target, attack), runs in grouped(studied, "dataset", "target", "attack").items():
        name, scope = f"{dataset}-{target}-{attack}", f"{attack} on {dataset} ({target})"
        if curves := _curves(runs):
            items.append(
                Chart(
                    f"studies-{name}", f"Studies of {scope}", drawing.BANDS, partial(_chart, runs)
                )
            )
            items += [_table(varied, curve, name, scope) for varied, curve in curves.items()]
    yield Part("GraphMI's studies", items)
