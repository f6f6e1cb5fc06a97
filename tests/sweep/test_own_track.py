"""A track from outside the package, in one file."""

import csv

import numpy as np
import pytest

import graphward

pytestmark = pytest.mark.usefixtures("in_process")

TRACK = """
from graphward.plugin import Track


class Hubs(Track):
    degree: int = 1

    def run(self, experiment, workspace):
        share = (workspace.graph.inputs.degrees >= self.degree).mean()
        answers = workspace.subject.service.lookup(workspace.graph.split.test)
        metrics = {"hub_share": share, "confidence": answers.max(axis=1).mean()}
        return workspace.record(experiment, metrics=metrics, controls={"chance": 1 / 3})
"""


def test_it_runs_in_a_sweep_and_appears_in_the_report(tmp_path, tiny, write_spec):
    (tmp_path / "toy.py").write_text(TRACK)
    spec = write_spec('"toy.py:Hubs"', "settings.Hubs.degree = [4, 8]", datasets=tiny, seeds=[0, 1])
    sweep = graphward.bench(spec, out=tmp_path / "out")
    assert (sweep.cells, sweep.failed, len({record.id for record in sweep.records})) == (4, [], 4)

    pairs = {frozenset(pair) for pair in np.load(tiny)["edge_index"].T if pair[0] != pair[1]}
    degrees = np.bincount([node for pair in pairs for node in pair], minlength=150)
    with open(tmp_path / "out/tables/track-hubs.csv", newline="", encoding="utf-8") as file:
        rows = [row for row in csv.reader(file) if "hub_share" in row]
    for row, degree in zip(rows, (4, 8), strict=True):
        assert f"Hubs (degree={degree})" in row
        assert float(row[row.index("hub_share") + 1]) == pytest.approx((degrees >= degree).mean())
    assert "control.chance" in (tmp_path / "out/leaderboard.html").read_text()

    assert graphward.bench(spec, out=tmp_path / "out", report=False).reused == 4
    (tmp_path / "toy.py").write_text(TRACK.replace("1 / 3", "0.5"))
    assert graphward.bench(spec, out=tmp_path / "out", report=False).reused == 0
