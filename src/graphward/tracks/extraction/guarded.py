"""Steal through guards, and judge them by the attack that does best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphward.access.endpoint import Answers, Endpoint
from graphward.access.service import Service
from graphward.access.threat import Threat
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core import registry
from graphward.core.arrays import Array
from graphward.core.records import record_id
from graphward.defenses.guards.base import Guard
from graphward.defenses.guards.service import keep_labels
from graphward.graph.inputs import Inputs
from graphward.targets.subject import Subject
from graphward.tasks.blurring import blur_for
from graphward.tasks.outputs import output_for
from graphward.tracks.extraction.run import ExtractionResult, run_extraction
from graphward.tracks.guards.setup import guard_params, guarded, with_guard_effects

REPEATS = 4


def _answered(service: Service, wanted: Answers) -> Answers:
    """A guard may leave only labels, and a value has no label to be reduced to."""
    return Endpoint(service, answers=wanted).answers


class Repeating(Service):
    """The thief's own front to a service: it asks everything several times, within one budget.

    It averages logits or values; or where it is answered labels, takes the commonest.
    """

    def __init__(self, inner: Service, repeats: int, budget: int, *, labels: bool) -> None:
        self.inner, self.repeats = inner, repeats
        self.classes, self.threshold = inner.classes, inner.threshold
        self.pairs, self.filters_seen = inner.pairs, inner.filters_seen
        self.offers = inner.offers - {"probe"}
        self.predicts = inner.predicts
        self.gives_scores = _answered(inner, "labels" if labels else "scores") == "scores"
        self.cap = min(budget, budget if inner.cap is None else inner.cap) // repeats

    def _averaged(self, ask: Callable[[], Array]) -> Array:
        answers = np.stack([ask() for _ in range(self.repeats)])
        if self.gives_scores:
            return blur_for(self.predicts).averaged(answers)
        rule, vote = (output_for(self.predicts, self.classes, at) for at in (self.threshold, None))
        votes = [rule.as_answers(rule.decide(each)) for each in answers]
        # The first answer settles a tie.
        shares = (np.sum(votes, axis=0) + votes[0] / 2) / (self.repeats + 0.5)
        return vote.as_answers(vote.decide(shares))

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
        subject,
        attack,
        threat,
        seed,
        service=service,
        params=params,
        independent=independent,
        keeps_labels=repeats == 1 and keep_labels(guards),
    )
    record = with_guard_effects(theft.record, behind)
    cost = {**record.cost, "queries": record.cost["queries"] * repeats}
    return replace(theft, record=record.model_copy(update={"cost": cost}))


@dataclass(frozen=True)
class _Tactic:
    attack: str
    answers: str = "scores"
    repeats: int = 1
    is_fallback: bool = False  # costly, and so left out once there is a working copy


_ON_KERNEL = {
    "scores": _Tactic("kernel"),
    "top label": _Tactic("kernel", "labels"),
    "averaged repeats": _Tactic("kernel", repeats=REPEATS),
}
_FOR_PAIRS = {
    "scores": _Tactic("landmarks"),
    "averaged repeats": _Tactic("landmarks", repeats=REPEATS),
    "distilled scores": _Tactic("distil", is_fallback=True),
    "lists": _Tactic("distil", "labels", is_fallback=True),
}
_ON_DISTIL = {
    "distilled scores": _Tactic("distil", is_fallback=True),
    "distilled labels": _Tactic("distil", "labels", is_fallback=True),
}


def _tactics_for(subject: Subject) -> dict[str, _Tactic]:
    """`distil` is left out only for node classes, where `kernel` is well ahead of it."""
    task = subject.task
    if task.answers_for_pairs:
        return _FOR_PAIRS
    tactics = _ON_KERNEL if task.classifies_nodes else _ON_KERNEL | _ON_DISTIL
    return {
        name: way
        for name, way in tactics.items()
        if task.admits(registry.create("extraction", way.attack))
    }


def best_attack_against(
    subject: Subject,
    guards: Sequence[Guard],
    threat: Threat,
    seed: int,
    *,
    independent: bool = True,
) -> ExtractionResult:
    """The best copy from scores, from labels or lists alone, or from averaged repeats.

    The choice reads the copies' test scores. It is the auditor's worst case, not one thief's run.
    """
    behind = guarded(subject, guards, seed)
    is_given = {
        "scores": _answered(behind, threat.answers) == "scores",
        "labels": _answered(behind, "labels") == "labels",
    }
    is_random, output = any(guard.is_random for guard in guards), subject.task.output
    thefts: dict[str, ExtractionResult] = {}
    scores: dict[str, dict[str, float]] = {}

    def works(found: dict[str, float]) -> bool:
        return len(found) == len(output.copy_metrics) and output.is_working_copy(found)

    for name, way in _tactics_for(subject).items():
        is_open = is_random if way.repeats > 1 else is_given[way.answers]
        if not is_open or (way.is_fallback and any(map(works, scores.values()))):
            continue
        attack = registry.create("extraction", way.attack)
        own = replace(threat, answers="labels") if way.answers == "labels" else threat
        # All spend the same budget, so the first copy's controls serve for the others.
        controlled = independent and not scores
        thefts[name] = theft = guarded_extraction(
            subject, attack, own, seed, guards, repeats=way.repeats, independent=controlled
        )
        if theft.record.status == "ok":
            found = theft.record.metrics  # a URL's lists may be too dear to compare
            scores[name] = {key: found[key] for key in output.copy_metrics if key in found}
    first = thefts[next(iter(scores or thefts))]
    if not scores:
        return first
    leading = next(key for key in output.copy_metrics if key in first.record.metrics)
    tactic = max(scores, key=lambda name: (works(scores[name]), scores[name][leading]))
    record = thefts[tactic].record
    note = f"The worst case over {len(scores)} tactics, by {leading} on test nodes: {tactic}."
    note = subject.task.in_own_words(note)
    changes = {
        "id": record_id("best attack", [theft.record.id for theft in thefts.values()]),
        "controls": {**record.controls, **first.record.controls},
        "details": {**record.details, "tactic": tactic, "tactics": scores},
        "notes": [*record.notes, *([note] if len(scores) > 1 else [])],
    }
    return replace(thefts[tactic], record=record.model_copy(update=changes))
