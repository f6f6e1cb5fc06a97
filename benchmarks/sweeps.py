"""The tables of docs/results.md.

python benchmarks/sweeps.py tables DIR NAME...   the report's tables, as Markdown
python benchmarks/sweeps.py published DIR        regime both, against GraphIP-Bench
python benchmarks/sweeps.py lead DIR             how far kernel is ahead, from scores and labels
python benchmarks/sweeps.py speed [BUDGET...]    the Cora grid, with 1 worker and with 2
"""

import os
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from common import print_header, print_row

import graphward
from graphward.execution.record_file import RECORDS, read_records
from graphward.reporting.results import text
from graphward.reporting.results.contents import contents
from graphward.reporting.results.costs import Prices
from graphward.reporting.results.runs import as_runs, grouped, where
from graphward.reporting.results.table import Table, Value, mean

ATTACKS = [f"mea{i}" for i in range(6)] + ["advmea", "cega", "realistic", "dfea1", "dfea2", "dfea3"]


def markdown(entry):
    if not isinstance(entry, Value):
        return entry
    shown = f"**{text.measured(entry)}**" if entry.is_best else text.measured(entry)
    return f"{shown} {text.beside(entry)}".strip()


def tables(folder, *patterns):
    parts = contents(read_records(Path(folder, RECORDS)), Prices())
    found = [item for part in parts for item in part.items if isinstance(item, Table)]
    for table in (table for pattern in patterns for table in found if fnmatch(table.name, pattern)):
        print(f"\n{table.title}. {text.caption(table)}")
        print_header(*table.label_headers, *table.headers)
        for row in table.rows:
            print_row(*row.labels, *map(markdown, row.entries))


def comparable(folder):
    runs = as_runs(read_records(Path(folder, RECORDS)))
    return where(runs, section="extraction", regime="both", status="ok")


def published(folder):
    """For each attack, its cells that lie further from the published mean than the two spreads."""
    runs = where(comparable(folder), answers="scores")
    print_header("Attack", "Measured", "Published", "Cells", "Lower", "Within", "Higher")
    for attack in ATTACKS:
        places = grouped(where(runs, attack=attack), "dataset", "budget").values()
        entries = [mean(own, "fidelity", compare=True) for own in places]
        ours, theirs = np.array([(entry.centre, entry.published[0]) for entry in entries]).T
        # Ours as population deviations, which is the form of the published ones.
        spread = np.array(
            [(e.std or 0) * (1 - 1 / e.runs) ** 0.5 + e.published[1] for e in entries]
        )
        sides = np.sign(ours - theirs) * (abs(ours - theirs) > spread)
        counts = [int((sides == side).sum()) for side in (-1, 0, 1)]
        means = [f"{100 * values.mean():.1f}" for values in (ours, theirs)]
        print_row(f"`{attack}`", *means, len(entries), *counts)


def lead(folder):
    """Fidelity of kernel, and its lead over the twelve: as published, or with labels as run."""
    runs = comparable(folder)
    budgets = sorted(grouped(runs, "budget"))
    print_header("Data set", "Answers", *(f"{budget:g}" for budget in budgets))
    for dataset, own in grouped(runs, "dataset").items():
        for answers in ("scores", "labels"):
            leads = [lead_in(where(own, budget=budget), answers) for budget in budgets]
            print_row(dataset, answers, *leads)


def lead_in(runs, answers):
    ours = mean(where(runs, attack="kernel", answers=answers), "fidelity").centre
    twelve = [mean(where(runs, attack=attack), "fidelity", compare=True) for attack in ATTACKS]
    best = max(entry.published[0] if answers == "scores" else entry.centre for entry in twelve)
    return f"{100 * ours:.1f} ({100 * (ours - best):+.1f})"


def speed(*budgets):
    grid = {
        "datasets": "Cora",
        "attacks": ATTACKS,
        "regimes": ["both", "x_only", "a_only", "data_free"],
        "budgets": [*map(float, budgets)] or [0.05, 0.1, 0.25, 0.5, 1.0],
        "seeds": [0, 1, 2],
    }
    print_header("Workers", "Cells", "Seconds", "CPU seconds", "Speed", "Same ids and metrics")
    alone = None
    for count in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            started, cpu_started = time.perf_counter(), sum(os.times()[:4])
            sweep = graphward.bench({"extraction": grid}, out=folder, workers=count, report=False)
            seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - cpu_started
        results = [(record.id, record.metrics, record.controls) for record in sweep.records]
        alone = alone or (seconds, results)
        times = f"{seconds:.0f}", f"{cpu:.0f}", f"{alone[0] / seconds:.2f}×"
        print_row(count, sweep.cells, *times, "yes" if results == alone[1] else "no")


if __name__ == "__main__":
    commands = {"tables": tables, "published": published, "lead": lead, "speed": speed}
    commands[sys.argv[1]](*sys.argv[2:])
