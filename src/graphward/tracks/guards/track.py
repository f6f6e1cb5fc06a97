"""The guards track."""

from itertools import product
from typing import Annotated

from pydantic import BeforeValidator

from graphward.core.records import Record
from graphward.tracks.base import Track
from graphward.tracks.experiment import Choice, Experiment
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.section import AXIS, NONE, Axes, Chooser, Section, listed
from graphward.tracks.workspace import Workspace

Stacks = Annotated[list[Annotated[list[str], BeforeValidator(listed)]], *AXIS]


def stacks(chooser: Chooser, named: list[list[str]]) -> list[tuple[Choice, ...]]:
    return [
        chosen
        for stack in named
        for chosen in product(*(chooser.methods("guards", [n]) for n in stack if n != NONE))
    ]


class GuardsSection(Section):
    guards: Stacks

    def axes(self, chooser: Chooser) -> Axes:
        return {"guards": stacks(chooser, self.guards)}


class GuardsTrack(Track):
    section = GuardsSection

    def run(self, experiment: Experiment, workspace: Workspace) -> Record:
        return run_guards(workspace.subject, experiment.create_guards(), experiment.seed)
