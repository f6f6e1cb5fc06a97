"""The inversion leaderboard, and GraphMI's main table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from graphward.execution.record_file import stamp_of
from graphward.reporting import style
from graphward.reporting.results import drawing
from graphward.reporting.results.extraction_tables import SPREAD
from graphward.reporting.results.runs import Runs, grouped, values, where
from graphward.reporting.results.table import (
    Chart,
    Column,
    Part,
    Table,
    Value,
    across,
    fraction,
    rows_by,
    tabulate,
)

_METRICS = {
    "auc": "AUC",
    "ap": "AP",
    "auc_same_class": "AUC within classes",
    "precision_at_edges": "Precision at |E|",
    "tpr_at_fpr_001": "TPR at 0.1% FPR",
}
_CONTROLS = {"control.prior": "Control: prior", "control.edge_free": "Control: edge-free"}
_QUERIES = {"lookup": "look-ups", "submit": "its own graphs"}


def access(runs: Runs) -> tuple[str, str]:
    """What an attack knows, and what it is answered."""
    declared = (run.record.details.get("knowledge") for run in runs)
    if not (knows := next(filter(None, declared), None)):
        return "", ""
    shares = {name: knows.get(name) or 0 for name in ("features", "labels", "edges")}
    known = [
        name if share == 1 else f"{share:.0%} of {name}" for name, share in shares.items() if share
    ]
    known += ["weights"] if knows.get("model") else []
    asked = ", ".join(_QUERIES.get(query, "feature probes") for query in knows.get("queries", ()))
    return ", ".join(
        known
    ) or "nothing", f"{knows.get('answers')} of {asked}" if asked else "nothing"


def _by_access(runs: Runs) -> list[tuple[list[str], Runs]]:
    rows: list[tuple[list[str], Runs]] = [
        ([*access(own), attack], own) for attack, own in grouped(runs, "attack").items()
    ]
    return sorted(rows, key=lambda r: (not r[0][0], r[0][1] != "nothing", r[0][1], r[0][0]))


def _is_sampled(runs: Runs) -> bool:
    nodes = stamp_of(runs[0].record).get("graph", {}).get("nodes", 0)
    return any(run.record.details.get("pairs", np.inf) < nodes * (nodes - 1) // 2 for run in runs)


def _leaderboard(dataset: str, runs: Runs, name: str, is_detail: bool) -> Table:
    unit = {"unit": fraction}
    columns = [
        *(Column(words, key, options={**unit, "compare": True}) for key, words in _METRICS.items()),
        *(Column(words, key, None, options=unit) for key, words in _CONTROLS.items()),
    ]
    caption = (
        f"Edge recovery, {SPREAD}. Bold is the best among attacks with equal access. The controls "
        "are AUCs on the same pairs: a formula on features and labels, and the same attack on a "
        f"model that saw no edge.{_partial_note(runs)}"
    )
    return tabulate(
        (f"inversion-{dataset}{name}", f"{dataset}: inversion attacks", caption),
        ["Knows", "Is answered", "Attack"],
        _by_access(runs),
        columns,
        rivals=lambda labels: labels[:2],
        is_detail=is_detail,
    )


def _partial_note(runs: Runs) -> str:
    partial_sets = {
        attack: [dataset for dataset, here in grouped(own, "dataset").items() if _is_sampled(here)]
        for attack, own in grouped(runs, "attack").items()
    }
    listed = [f"{attack} on {', '.join(sets)}" for attack, sets in partial_sets.items() if sets]
    return f" Scored on a part of the pairs: {'; '.join(listed)}." if listed else ""


def _main_table(runs: Runs, metric: str, name: str) -> Table:
    columns = across(runs, "dataset", metric, unit=fraction, compare=True)
    caption = f"{_METRICS[metric]} of the edges, {SPREAD}.{_partial_note(runs)}"
    heading = (f"inversion-{metric}{name}", f"Edge {_METRICS[metric]} on each data set", caption)
    widest = [
        max(own, key=lambda run: run.record.details.get("pairs", 0))
        for own in grouped(runs, "dataset", "seed").values()
    ]
    control = "control.prior" + ("" if metric == "auc" else f"_{metric}")
    controls = [] if where(runs, attack="prior") else [("control: prior", control, widest)]
    return tabulate(heading, ["Attack"], rows_by(runs, "attack"), columns, controls=controls)


def _main_chart(table: Table, runs: Runs) -> Figure:
    attacks = [row for row in table.rows if not row.is_control]
    labels = 0.07 * max(len(row.labels[0]) for row in attacks) / min(len(table.headers), 4)
    size = (2.5 + labels, 0.9 + 0.2 * len(attacks))
    figure, panels = style.panels(len(table.headers), 4, size, sharey=True)
    drawing.name_rows(panels[0], [row.labels[0] for row in attacks])
    for column, (axes, dataset) in enumerate(zip(panels, table.headers, strict=True)):
        if priors := values(where(runs, dataset=dataset), "control.prior"):
            line = {**drawing.CONTROL, "linewidth": 1.2}
            axes.axvline(float(np.median(priors)), label="prior: no model", **line)
        for row, entry in enumerate(attack.entries[column] for attack in attacks):
            if isinstance(entry, Value):
                spread = [entry.centre + sign * (entry.std or 0) for sign in (-1, 1)]
                axes.plot(spread, [row, row], color=style.SKY, linewidth=3)
                axes.plot(entry.centre, row, "o", color=style.BLUE, ms=5, label="measured")
                if entry.published:
                    axes.plot(
                        entry.published[0], row, "x", c=style.VERMILION, ms=6, label="published"
                    )
        axes.set(
            title=style.plain(dataset), xlabel="AUC", xlim=(min(0.45, axes.get_xlim()[0]), 1.02)
        )
        axes.tick_params(axis="y", length=0)
    drawing.shared_legend(figure)
    return figure


def parts(every_run: Runs) -> Iterator[Part]:
    attacked = where(every_run, section="inversion", guards="", defense="")
    for target, runs in grouped(attacked, "target").items():
        name, datasets = "" if target == "gcn" else f"-{target}", grouped(runs, "dataset")
        main = _main_table(runs, "auc", name)
        items: list[Table | Chart] = [main, replace(_main_table(runs, "ap", name), is_detail=True)]
        if values(runs, "auc"):
            items.append(
                Chart(main.name, main.title, main.caption, partial(_main_chart, main, runs))
            )
        items += [_leaderboard(d, own, name, i > 0) for i, (d, own) in enumerate(datasets.items())]
        yield Part(f"Inversion of {target}", items)
