"""The ownership track."""

from graphward.core.cache import Cached
from graphward.core.records import Record
from graphward.tracks.base import Track
from graphward.tracks.experiment import Experiment
from graphward.tracks.ownership.protect import Protection, run_protect
from graphward.tracks.section import Axes, Chooser, Names, Section
from graphward.tracks.workspace import Workspace

_PROTECTION = Cached[Protection]("protection")


def protection(experiment: Experiment, workspace: Workspace) -> Protection:
    return workspace.defended(
        _PROTECTION, experiment, lambda made: run_protect(workspace.subject, made, experiment.seed)
    )


class OwnershipSection(Section):
    defenses: Names

    def axes(self, chooser: Chooser) -> Axes:
        return {"defense": chooser.methods("ownership", self.defenses)}


class OwnershipTrack(Track):
    section = OwnershipSection

    def run(self, experiment: Experiment, workspace: Workspace) -> Record:
        return protection(experiment, workspace).record
