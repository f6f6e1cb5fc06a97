"""The ownership track."""

from pydantic import Field

from graphward.core.cache import Cached
from graphward.core.records import Record
from graphward.tracks.base import Track
from graphward.tracks.experiment import Experiment
from graphward.tracks.ownership.protect import Protection, run_protect
from graphward.tracks.section import Axes, Chooser, Names, Section
from graphward.tracks.workspace import Workspace


class MarkingTrack(Track):
    """A track that first marks the target.

    Attributes:
        key: Which of the seed's keys to use, so that one target can be marked with several.
    """

    key: int = Field(default=0, ge=0)

    def protection(self, experiment: Experiment, workspace: Workspace) -> Protection:
        return workspace.defended(
            Cached[Protection](f"protection {self.key}"),
            experiment,
            lambda made: run_protect(workspace.subject, made, experiment.seed, self.key),
        )


class OwnershipSection(Section):
    defenses: Names

    def axes(self, chooser: Chooser) -> Axes:
        return {"defense": chooser.methods("ownership", self.defenses)}


class OwnershipTrack(MarkingTrack):
    section = OwnershipSection

    def run(self, experiment: Experiment, workspace: Workspace) -> Record:
        return self.protection(experiment, workspace).record
