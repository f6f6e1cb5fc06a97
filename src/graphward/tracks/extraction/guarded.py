"""Steal through guards, and judge them by the attack that does best."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from graphward.access.service import Service
from graphward.access.threat import Threat
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core import registry
from graphward.core.arrays import Array, centred_log
from graphward.core.records import record_id
from graphward.defenses.guards.base import Guard
from graphward.graph.inputs import Inputs
from graphward.targets.subject import Subject
from graphward.tasks.classes import decide, one_hot
from graphward.tracks.extraction.run import ExtractionResult, run_extraction
from graphward.tracks.guards.setup import guard_params, guarded, with_guard_effects

REPEATS = 4


class Repeating(Service):
    """The thief's own front to a service: it asks everything several times, within one budget.

    It averages logits; or where it is answered labels, takes the commonest.
    """

    def __init__(self, inner: Service, repeats: int, budget: int, *, labels: bool) -> None:
        self.inner, self.repeats = inner, repeats
        self.classes, self.threshold = inner.classes, inner.threshold
        self.offers = inner.offers - {"probe"}
        self.gives_scores = inner.gives_scores and not labels
        self.cap = min(budget, budget if inner.cap is None else inner.cap) // repeats

    def _averaged(self, ask: Callable[[], Array]) -> Array:
        answers = [ask() for _ in range(self.repeats)]
        if self.gives_scores:
            return softmax(centred_log(np.stack(answers)).mean(axis=0), axis=1)
        votes = [one_hot(decide(each, self.threshold), self.classes) for each in answers]
        # The first answer settles a tie.
        return one_hot((np.sum(votes, axis=0) + votes[0] / 2).argmax(axis=1), self.classes)

    def lookup(self, nodes: Array) -> Array:
        return self._averaged(lambda: self.inner.lookup(nodes))

    def submit(self, inputs: Inputs) -> Array:
        return self._averaged(lambda: self.inner.submit(inputs))


def guarded_extraction(
    subject: Subject,
    attack: ExtractionAttack,
    threat: Threat,
    seed: int,
    guards: Sequence[Guard],
    *,
    repeats: int = 1,
    independent: bool = True,
) -> ExtractionResult:
    """`run_extraction` through guards. Each of `repeats` is charged to the budget."""
    behind = guarded(subject, guards, seed)
    service: Service = behind
    params = guard_params(guards)
    if repeats > 1:
        budget = threat.allowance(len(subject.graph.split.test))
        service = Repeating(behind, repeats, budget, labels=threat.answers == "labels")
        params["repeats"] = repeats
    theft = run_extraction(
        subject, attack, threat, seed, service=service, params=params, independent=independent
    )
    record = with_guard_effects(theft.record, behind)
    cost = {**record.cost, "queries": record.cost["queries"] * repeats}
    return replace(theft, record=record.model_copy(update={"cost": cost}))


def best_attack_against(
    subject: Subject,
    guards: Sequence[Guard],
    threat: Threat,
    seed: int,
    *,
    independent: bool = True,
) -> ExtractionResult:
    """The best copy by `kernel`: from scores, from the top label alone, or from averaged repeats.

    The choice reads the copies' test scores. It is the auditor's worst case, not one thief's run.
    """
    has_scores = threat.answers == "scores" and guarded(subject, guards, seed).gives_scores
    tactics = {"scores": (threat, 1)} if has_scores else {}
    tactics["top label"] = (replace(threat, answers="labels"), 1)
    if any(guard.is_random for guard in guards):
        tactics["averaged repeats"] = (threat, REPEATS)
    kernel = registry.create("extraction", "kernel")
    thefts = {
        # All spend the same budget, so the first one's controls serve for the others.
        name: guarded_extraction(
            subject, kernel, own, seed, guards, repeats=repeats, independent=independent and not at
        )
        for at, (name, (own, repeats)) in enumerate(tactics.items())
    }
    first = next(iter(thefts.values()))
    scores = {
        name: {key: theft.record.metrics[key] for key in ("kappa", "fidelity")}
        for name, theft in thefts.items()
        if theft.record.status == "ok"
    }
    if not scores:
        return first
    tactic = max(scores, key=lambda name: scores[name]["kappa"])
    record = thefts[tactic].record
    note = f"The worst case over {len(scores)} tactics, by kappa on test nodes: {tactic}."
    changes = {
        "id": record_id("best attack", [theft.record.id for theft in thefts.values()]),
        "controls": {**record.controls, **first.record.controls},
        "details": {**record.details, "tactic": tactic, "tactics": scores},
        "notes": [*record.notes, *([note] if len(scores) > 1 else [])],
    }
    return replace(thefts[tactic], record=record.model_copy(update=changes))
