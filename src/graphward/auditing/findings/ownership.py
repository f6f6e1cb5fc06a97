"""The fourth question: whether a stolen copy could be told from an innocent model."""

from collections.abc import Callable, Iterator, Sequence

from graphward.auditing.findings.costs import CostLimits, cost_of, cost_phrase
from graphward.auditing.steps import Outcome, why_missing
from graphward.defenses.ownership.base import LEVEL
from graphward.reporting.audit.summary import Finding, Option, Ownership, Proof
from graphward.reporting.audit.words import counted, listed, p_value
from graphward.reporting.statistics import grouped
from graphward.tracks.experiment import Choice


def _proof(
    mark: Choice, outcomes: Sequence[Outcome], limits: CostLimits, command: str | None
) -> Proof:
    done = {(o.step.track.name, o.step.route): o.record for o in outcomes if o.ok}
    accusations = [record for (track, _), record in done.items() if track == "joint"]
    if ("ownership", None) not in done or not accusations:
        return Proof(name=str(mark), reason=why_missing(outcomes, "Not measured."))
    p_values = {key: record.metrics.get("p_value") for key, record in done.items()}
    marked = done["ownership", None]
    cost = cost_of([marked])
    return Proof(
        name=str(mark),
        **dict(cost),
        affordable=limits.admit(cost),
        queries=accusations[0].params["queries"],
        scores_p_value=p_values.get(("joint", "scores")),
        labels_p_value=p_values.get(("joint", "labels")),
        independent_p_value=p_values.get(("verify", None)),
        null=marked.details.get("null"),
        command=command,
    )


def _is_evidence(value: float | None) -> bool:
    return value is not None and value < LEVEL


def _strongest(proof: Proof) -> float | None:
    """The p-value for the most that the service gives a thief: scores, where it has them."""
    return proof.labels_p_value if proof.scores_p_value is None else proof.scores_p_value


def _proves(proof: Proof) -> bool:
    # A test that also accuses the innocent model proves nothing.
    is_fair = proof.independent_p_value is not None and proof.independent_p_value >= LEVEL
    return is_fair and bool(proof.affordable) and _is_evidence(_strongest(proof))


def _merit(proof: Proof) -> tuple[bool, bool, float, float]:
    cost = max(proof.accuracy_drop or 0, 0)
    from_labels = _is_evidence(proof.labels_p_value) and bool(proof.affordable)
    return _proves(proof), from_labels, -cost if _proves(proof) else 0, -(_strongest(proof) or 1)


def summarise_ownership(
    outcomes: Sequence[Outcome], limits: CostLimits, command: Callable[[Choice], str | None]
) -> Ownership:
    by_mark = grouped(outcomes, lambda outcome: outcome.step.remedy)
    methods = [_proof(mark, own, limits, command(mark)) for mark, own in by_mark.items() if mark]
    best = max((proof for proof in methods if _strongest(proof)), key=_merit, default=None)
    if best is None:
        return Ownership(methods=methods)
    return Ownership(provable=_proves(best), p_value=_strongest(best), best=best, methods=methods)


def _evidence(best: Proof) -> Iterator[str]:
    copies = {"scores": best.scores_p_value, "the predicted class alone": best.labels_p_value}
    for source, value in copies.items():
        if value is not None:
            verdict = "is caught" if _is_evidence(value) else "leaves too little evidence"
            yield f"A copy made from {source} {verdict} (p = {p_value(value)})."
    if (innocent := best.independent_p_value) is not None:
        verdict = "is wrongly accused" if _is_evidence(innocent) else "is not accused"
        yield (
            f"For comparison, an innocent model trained on the same data {verdict} "
            f"(p = {p_value(innocent)}). Evidence means a p-value below {LEVEL}."
        )


def _misses(ownership: Ownership, best: Proof) -> Iterator[str]:
    others = (proof for proof in ownership.methods if proof != best and proof.labels_p_value)
    missing = [proof.name for proof in others if not _is_evidence(proof.labels_p_value)]
    if missing and _is_evidence(best.labels_p_value):
        yield (
            "The choice of mark matters: a thief who uses only the predicted class escaped "
            f"{listed(missing)}{' with its defaults' if missing == ['keyed'] else ''}."
        )


def _beside(defense: Option | None, best: Proof) -> Iterator[str]:
    """The rehearsal had no defense on, and the reader is about to turn one on."""
    if defense is None:
        return
    if defense.kind == "privacy":
        yield f"The mark was tried on this model, not on the one that {defense.name} retrains."
    elif _is_evidence(best.labels_p_value):
        yield f"To have {defense.name} too, mark the model first, then guard the marked model."
    else:
        yield f"Behind {defense.name} a thief gets no exact scores, so this mark may not show."


def ownership_finding(ownership: Ownership, recommended: Option | None) -> Finding:
    best = ownership.best
    if best is None:
        reasons = list(dict.fromkeys(proof.reason for proof in ownership.methods if proof.reason))
        headline = "Ownership was not measured."
        return Finding(question="ownership", level="unknown", headline=headline, sentences=reasons)
    if not ownership.provable:
        headline = "No mark that was tried proves a copy within your limits."
    elif _is_evidence(best.labels_p_value):
        headline = "Yes, if you give the model a secret mark before it ships."
    else:
        headline = "Only a copy of its scores, and only if you mark the model before it ships."
    queries = counted(best.queries or 0, "query", "queries")
    rehearsal = (
        f"In one rehearsal the model was marked by {best.name}, which "
        f"{cost_phrase(best)}, and then stolen with {queries}."
    )
    return Finding(
        question="ownership",
        level="info",
        headline=headline,
        sentences=[
            rehearsal,
            *_evidence(best),
            *_misses(ownership, best),
            *_beside(recommended if ownership.provable else None, best),
        ],
        command=best.command if ownership.provable else None,
    )
