"""Tracks from outside Graphward: a table of each one's metrics and controls."""

from collections.abc import Iterator

from graphward import tracks
from graphward.reporting.results.extraction_tables import SPREAD
from graphward.reporting.results.runs import Runs, grouped
from graphward.reporting.results.table import Column, Part, amount, rows_by, tabulate


def parts(every_run: Runs) -> Iterator[Part]:
    outside = [run for run in every_run if run.section not in tracks.METHODS]
    for section, runs in grouped(outside, "section").items():
        names = dict.fromkeys(n for run in runs for n in run.values if not n.startswith("cost."))
        columns = [Column(name, name, best=None, options={"unit": amount}) for name in names]
        heading = (f"track-{section}", section, f"Metrics and controls, {SPREAD}.")
        rows = rows_by(runs, "dataset", "target", "attack")
        yield Part(section, [tabulate(heading, ["Data set", "Target", "Settings"], rows, columns)])
