"""The extraction track."""

from collections.abc import Hashable, Sequence
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from graphward.access.threat import DEFAULT_BUDGET, Threat
from graphward.core.errors import InputError
from graphward.core.records import Record
from graphward.tracks.base import Track
from graphward.tracks.experiment import Experiment
from graphward.tracks.extraction.guarded import best_attack_against, guarded_extraction
from graphward.tracks.extraction.run import is_batched, run_extraction, run_extractions
from graphward.tracks.guards.track import Stacks, stacks
from graphward.tracks.privacy.defended import attacked
from graphward.tracks.section import AXIS, Axes, Chooser, Names, Numbers, Section, combinations
from graphward.tracks.workspace import Workspace


class ExtractionSection(Section):
    attacks: Names
    regimes: Names | None = None  # by default the task's own, once the graph is read
    x_ratios: Numbers | None = None
    a_ratios: Numbers | None = None
    budgets: Numbers | None = None
    queries: Annotated[list[PositiveInt], *AXIS] | None = None
    answers: Names = Field(["scores"])
    guards: Stacks = Field([[]])

    def _threats(self) -> list[Threat]:
        if self.budgets and self.queries:
            raise InputError("It has both budgets and queries. Keep one.")
        axes = {
            "regime": self.regimes,
            "x_ratio": self.x_ratios,
            "a_ratio": self.a_ratios,
            "answers": self.answers,
            "budget": None if self.queries else self.budgets or [DEFAULT_BUDGET],
            "queries": self.queries,
        }
        given: dict[str, list[Any]] = {name: values for name, values in axes.items() if values}
        threats = [Threat(**fields) for fields in combinations(given)]
        return [threat.by_shares() for threat in threats] if self.regimes else threats

    def axes(self, chooser: Chooser) -> Axes:
        return {
            "guards": stacks(chooser, self.guards),
            "attack": chooser.methods("extraction", self.attacks),
            "threat": self._threats(),
        }


class ExtractionTrack(Track):
    section = ExtractionSection

    worst_case: bool = False  # the best of a thief's tactics against the defense

    def run(self, experiment: Experiment, workspace: Workspace) -> Record:
        subject, guards = attacked(experiment, workspace), experiment.create_guards()
        threat, seed = experiment.threat or Threat(), experiment.seed
        if self.worst_case:
            return best_attack_against(subject, guards, threat, seed).record
        if guards:
            return guarded_extraction(
                subject, experiment.create_attack(), threat, seed, guards
            ).record
        return run_extraction(subject, experiment.create_attack(), threat, seed).record

    def family(self, experiment: Experiment) -> Hashable:
        attack, threat = experiment.create_attack(), experiment.threat or Threat()
        is_plain = not (experiment.guards or experiment.defense or self.worst_case)
        return (threat.ratios, attack.recipe) if is_plain and is_batched(attack) else None

    def run_together(self, experiments: Sequence[Experiment], workspace: Workspace) -> list[Record]:
        thefts = [(e.create_attack(), e.threat or Threat(), e.seed) for e in experiments]
        return [theft.record for theft in run_extractions(workspace.subject, thefts)]
