"""Weigh each defense: what it costs, and how much of each risk it removes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from graphward.auditing.averages import grouped, highest, mean, why_missing
from graphward.auditing.leakage import METRICS, exposure_of, gain, margin
from graphward.auditing.runs import ATTACKERS, Defense, Outcome, attacker_of
from graphward.auditing.theft import ROUGH_COPY_KAPPA, theft_level
from graphward.reporting.audit.summary import Exposure, Leakage, Option, PairFigures, Theft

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


def _leak_removed(before: Exposure, after: Sequence[Exposure]) -> float:
    """Of the figures in which the attacker beat the controls, the one that falls least decides.

    Noise can spoil the top guesses and leave the AUC at 0.998, with the edges there to be averaged.
    """
    return min(
        _share_removed(gain(before, metric), max(gain(attack, metric) for attack in after))
        for metric in METRICS
        if gain(before, metric) >= margin(before, metric)
    )


@dataclass(frozen=True)
class Baseline:
    """The undefended model, which every defense is measured against."""

    scores: Mapping[int, Mapping[str, float]]  # the target's own, by seed
    theft: Theft
    leakage: Leakage

    @cached_property
    def risks(self) -> dict[str, int]:
        """The risks that were found, each with its weight."""
        levels = {attacker: getattr(self.leakage, attacker).level for attacker in ATTACKERS}
        found = {"theft": theft_level(self.theft), **levels}
        return {risk: _WEIGHT[level] for risk, level in found.items() if level in _WEIGHT}

    def option(self) -> Option:
        exposed: dict[str, Any] = {a: dict(getattr(self.leakage, a)) for a in ATTACKERS}
        named: dict[str, Any] = {"name": "none", "kind": "none", "description": "No defense"}
        return Option(**named, **exposed, accuracy_drop=0, theft_kappa=self.theft.kappa)

    def _theft_removed(self, kappa: float) -> float:
        """All of it goes once a working copy has become less than a rough one."""
        harmless = ROUGH_COPY_KAPPA if theft_level(self.theft) == "high" else 0
        return _share_removed((self.theft.kappa or 0) - harmless, kappa - harmless)

    def _leaks(self, defense: Defense, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        figures: dict[str, Any] = {"removed": {}, "blocks": []}
        for attacker in ATTACKERS:
            before = getattr(self.leakage, attacker)
            own = [outcome for outcome in outcomes if attacker_of(outcome.run.method) == attacker]
            by_method = grouped((o for o in own if o.ok), lambda outcome: outcome.run.method)
            after = [exposure_of(seeds) for seeds in by_method.values()]
            if attacker == "weights" and defense.kind == "guards":
                after = [attack for attack in self.leakage.attacks if attack.attacker == attacker]
            worst = {metric: highest(getattr(a, metric) for a in after) for metric in METRICS}
            figures[attacker] = PairFigures(**worst)
            # An attack that does not apply to a retrained model shows nothing about that model.
            if own and not after and before.guesses is not None and defense.kind == "guards":
                figures["blocks"].append(attacker)
            if attacker in self.risks and (after or attacker in figures["blocks"]):
                figures["removed"][attacker] = _leak_removed(before, after) if after else 1.0
        return figures

    def weigh(self, defense: Defense, outcomes: Sequence[Outcome], limit: float) -> Option:
        description = _DESCRIPTIONS.get(defense.method, defense.method)
        named: dict[str, Any] = {"name": str(defense), "kind": defense.kind}
        costs = [outcome for outcome in outcomes if outcome.ok and outcome.run.task == "defend"]
        if not costs or any(outcome.record.status == "failed" for outcome in outcomes):
            reason = why_missing(outcomes, "Not measured.")
            return Option(**named, description=description, reason=reason)
        drop, f1_drop = (
            fmean(self.scores[cost.run.seed][name] - cost.record.metrics[name] for cost in costs)
            for name in ("accuracy", "macro_f1")
        )
        kappa = mean(o.record.metrics["kappa"] for o in outcomes if o.ok and o.run.task == "steal")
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
