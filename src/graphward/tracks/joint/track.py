"""The joint track."""

from graphward.access.threat import Threat
from graphward.core.records import Record
from graphward.tracks.experiment import Experiment
from graphward.tracks.extraction.track import ExtractionSection
from graphward.tracks.joint.removal import REMOVALS
from graphward.tracks.joint.run import run_joint
from graphward.tracks.ownership.track import MarkingTrack
from graphward.tracks.section import Axes, Chooser, Names
from graphward.tracks.workspace import Workspace


class JointSection(ExtractionSection):
    defenses: Names

    def axes(self, chooser: Chooser) -> Axes:
        return {"defense": chooser.methods("ownership", self.defenses), **super().axes(chooser)}


class JointTrack(MarkingTrack):
    section = JointSection

    removals: tuple[str, ...] = tuple(REMOVALS)
    submitted: bool = False  # also test the copy as a server that takes graphs, and no node ids

    def run(self, experiment: Experiment, workspace: Workspace) -> Record:
        return run_joint(
            self.protection(experiment, workspace),
            experiment.create_attack(),
            experiment.threat or Threat(),
            experiment.seed,
            guards=experiment.create_guards(),
            removals=self.removals,
            submitted=self.submitted,
        )
