"""The studies track."""

from typing import Any

from graphward.core.errors import unknown
from graphward.core.records import Record, record_id
from graphward.tracks.base import Track
from graphward.tracks.experiment import Experiment, track
from graphward.tracks.section import Axes, Chooser, Names, Section
from graphward.tracks.studies.run import STUDIES, run_study
from graphward.tracks.workspace import Workspace


class StudiesSection(Section):
    studies: Names

    def axes(self, chooser: Chooser) -> Axes:
        for name in set(self.studies) - set(STUDIES):
            raise unknown("study", name, STUDIES)
        return {
            "track": [track("studies", study=name) for name in self.studies],
            "attack": chooser.methods("inversion", ["graphmi"]),
        }


class StudiesTrack(Track):
    section = StudiesSection

    study: str = ""

    def run(self, experiment: Experiment, workspace: Workspace) -> Record:
        """One record for the whole curve, since a job has one line."""
        subject, attack = workspace.subject, experiment.create_attack()
        points = run_study(subject, self.study, experiment.seed, attack)
        if points[0].status != "ok":
            return points[0]
        curve = [
            {key: point.params[key] for key in ("varied", "value")}
            | point.model_dump(include={"metrics", "controls", "cost", "details"})
            for point in points
        ]
        return workspace.record(
            experiment,
            id=record_id([point.id for point in points]),
            method=points[0].method,
            params={**subject.params, "study": self.study, "settings": attack.flat()},
            details={"points": curve},
            notes=list(dict.fromkeys(note for point in points for note in point.notes)),
        )

    def heading(self, experiment: Experiment) -> dict[str, Any]:
        return {"track": "study", "method": self.study}
