"""Weigh each defense: what it costs, and how much of each risk it removes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from graphward.auditing.findings.leakage import METRICS, exposure_of, floor, gain, margin
from graphward.auditing.findings.theft import ROUGH_COPY_KAPPA, theft_level
from graphward.auditing.steps import ATTACKERS, Outcome, why_missing
from graphward.reporting.audit.summary import Exposure, Leakage, Option, PairFigures, Theft
from graphward.reporting.statistics import grouped, highest, mean
from graphward.tracks.experiment import Choice

_WEIGHT = {"high": 2, "moderate": 1}
_DESCRIPTIONS = {
    "top1": "Answer with the predicted class only",
    "round": "Round the scores",
    "noise": "Add noise to the scores",
    "misinformation": "Answer unsure queries wrongly",
    "redirection": "Bend the scores to mislead a thief",
    "noisy-aggregation": "Retrain on noised sums over neighbours",
    "lapgraph": "Retrain on a noised graph",
}


def is_within(limit: float, accuracy_drop: float, macro_f1_drop: float) -> bool:
    # With 2% positives, a model that flags nobody loses little accuracy. Macro F1 shows it.
    return accuracy_drop <= limit + 1e-9 and macro_f1_drop <= 2 * limit + 1e-9


def _share_removed(before: float, after: float) -> float:
    return min(max(1 - after / before, 0.0), 1.0) if before > 0 else 0.0


def _leak_removed(risk: Exposure, before: Sequence[Exposure], after: Sequence[Exposure]) -> float:
    """The mean over the figures in which the attacker beat the controls.

    No one figure will do: a guard can spoil four top guesses in five and leave the AUC at 0.99.
    """

    def excess(attacks: Sequence[Exposure], metric: str) -> float:
        # Attacks on defenses have no edge-free control, so what it adds is taken from `risk`.
        blind = floor(risk, metric) - (getattr(risk.no_model, metric) or 0)
        return max(getattr(a, metric) - (getattr(a.no_model, metric) or 0) for a in attacks) - blind

    return fmean(
        _share_removed(excess(before, metric), excess(after, metric))
        for metric in METRICS
        if gain(risk, metric) >= margin(risk, metric)
    )


def _exposures(outcomes: Iterable[Outcome], attacker: str) -> list[Exposure]:
    own = (o for o in outcomes if o.ok and o.step.attacker == attacker)
    return [exposure_of(seeds) for seeds in grouped(own, lambda o: o.step.method).values()]


def _worst(attacks: Sequence[Exposure]) -> PairFigures:
    return PairFigures(
        **{metric: highest(getattr(a, metric) for a in attacks) for metric in METRICS}
    )


@dataclass(frozen=True)
class Baseline:
    """The undefended model, which every defense is measured against."""

    scores: Mapping[int, Mapping[str, float]]  # the target's own, by seed
    theft: Theft
    leakage: Leakage
    trials: Sequence[Outcome] = ()  # every run of the third question

    def _undefended(self, attacker: str) -> list[Exposure]:
        """The attacks that defenses meet, under the same limits, against no defense."""
        own = [trial for trial in self.trials if trial.step.attacker == attacker]
        if repeated := [trial for trial in own if trial.step.remedy is None]:
            return _exposures(repeated, attacker)
        methods = {trial.step.method for trial in own}
        theirs = [attack for attack in self.leakage.attacks if attack.attacker == attacker]
        return [attack for attack in theirs if attack.attack in methods or not methods]

    @cached_property
    def risks(self) -> dict[str, int]:
        """The risks that were found, each with its weight."""
        levels = {attacker: getattr(self.leakage, attacker).level for attacker in ATTACKERS}
        found = {"theft": theft_level(self.theft), **levels}
        return {risk: _WEIGHT[level] for risk, level in found.items() if level in _WEIGHT}

    def option(self) -> Option:
        exposed: dict[str, Any] = {a: _worst(self._undefended(a)) for a in ATTACKERS}
        named: dict[str, Any] = {"name": "none", "kind": "none", "description": "No defense"}
        return Option(**named, **exposed, accuracy_drop=0, theft_kappa=self.theft.kappa)

    def _theft_removed(self, kappa: float) -> float:
        """All of it goes once a working copy has become less than a rough one."""
        harmless = ROUGH_COPY_KAPPA if theft_level(self.theft) == "high" else 0
        return _share_removed((self.theft.kappa or 0) - harmless, kappa - harmless)

    def _leaks(self, defense: Choice, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        figures: dict[str, Any] = {"removed": {}, "blocks": [], "intervals": {}}
        for attacker in ATTACKERS:
            is_guard = defense.kind == "guards"
            before, after = self._undefended(attacker), _exposures(outcomes, attacker)
            if attacker == "weights" and is_guard:
                after = before
            figures[attacker] = _worst(after)
            surest = max(after, key=lambda attack: attack.precision_at_edges or 0, default=None)
            if surest and (span := surest.intervals.get("precision_at_edges")):
                figures["intervals"][attacker] = span
            # An attack that does not apply to a retrained model shows nothing about that model.
            was_tried = any(outcome.step.attacker == attacker for outcome in outcomes)
            if is_guard and was_tried and before and not after:
                figures["blocks"].append(attacker)
            if attacker in self.risks and before and (after or attacker in figures["blocks"]):
                risk = getattr(self.leakage, attacker)
                figures["removed"][attacker] = _leak_removed(risk, before, after) if after else 1.0
        return figures

    def weigh(self, defense: Choice, outcomes: Sequence[Outcome], limit: float) -> Option:
        description = _DESCRIPTIONS.get(defense.name, defense.name)
        named: dict[str, Any] = {"name": str(defense), "kind": defense.kind}
        costs = [outcome for outcome in outcomes if outcome.ok and outcome.step.measures_cost]
        if not costs or any(outcome.record.status == "failed" for outcome in outcomes):
            reason = why_missing(outcomes, "Not measured.")
            return Option(**named, description=description, reason=reason)
        drop, f1_drop = (
            fmean(self.scores[cost.step.seed][name] - cost.record.metrics[name] for cost in costs)
            for name in ("accuracy", "macro_f1")
        )
        kappa = mean(o.record.metrics["kappa"] for o in outcomes if o.ok and o.step.threat)
        figures = self._leaks(defense, outcomes)
        if "theft" in self.risks and kappa is not None:
            figures["removed"]["theft"] = self._theft_removed(kappa)
        benefit = sum(self.risks[risk] * share for risk, share in figures["removed"].items())
        return Option(
            **named,
            **figures,
            description=description,
            accuracy_drop=drop,
            macro_f1_drop=f1_drop,
            theft_kappa=kappa,
            benefit=benefit / max(sum(self.risks.values()), 1),
            affordable=is_within(limit, drop, f1_drop),
        )
