"""The fourth question: whether a stolen copy could be told from an innocent model."""

from collections.abc import Callable, Sequence

from graphward.auditing.averages import grouped, why_missing
from graphward.auditing.runs import Defense, Outcome
from graphward.reporting.audit.summary import Finding, Ownership, Proof
from graphward.reporting.audit.words import counted, p_value, points

SIGNIFICANT = 0.01


def _proof(mark: Defense, outcomes: Sequence[Outcome], command: str | None) -> Proof:
    done = {(o.run.task, o.run.route): o.record for o in outcomes if o.ok}
    accusations = [record for (task, _), record in done.items() if task == "accuse"]
    if ("defend", None) not in done or not accusations:
        return Proof(name=str(mark), reason=why_missing(outcomes, "Not measured."))

    def p_of(*key: str | None) -> float | None:
        return next((r.metrics.get("p_value") for at, r in done.items() if at == key), None)

    return Proof(
        name=str(mark),
        accuracy_drop=done["defend", None].metrics["accuracy_drop"],
        queries=accusations[0].params["queries"],
        scores_p_value=p_of("accuse", "scores"),
        labels_p_value=p_of("accuse", "labels"),
        independent_p_value=p_of("acquit", None),
        null=done["defend", None].details.get("null"),
        command=command,
    )


def _is_significant(value: float | None) -> bool:
    return value is not None and value < SIGNIFICANT


def _strongest(proof: Proof) -> float | None:
    """The p-value for the most that the service gives a thief: scores, where it has them."""
    return proof.labels_p_value if proof.scores_p_value is None else proof.scores_p_value


def _proves(proof: Proof, limit: float) -> bool:
    # A test that also accuses the innocent model proves nothing.
    is_fair = proof.independent_p_value is not None and proof.independent_p_value >= SIGNIFICANT
    is_affordable = (proof.accuracy_drop or 0) <= limit + 1e-9
    return is_fair and is_affordable and _is_significant(_strongest(proof))


def summarise_ownership(
    outcomes: Sequence[Outcome], limit: float, command: Callable[[Defense], str | None]
) -> Ownership:
    by_mark = grouped(outcomes, lambda outcome: outcome.run.defense)
    methods = [_proof(mark, own, command(mark)) for mark, own in by_mark.items() if mark]

    def merit(proof: Proof) -> tuple[bool, bool, float]:
        from_labels = _is_significant(proof.labels_p_value)
        return _proves(proof, limit), from_labels, -(_strongest(proof) or 1)

    best = max((proof for proof in methods if _strongest(proof)), key=merit, default=None)
    if best is None:
        return Ownership(methods=methods)
    provable = _proves(best, limit)
    return Ownership(provable=provable, p_value=_strongest(best), best=best, methods=methods)


def _verdict(copy: str, value: float | None) -> list[str]:
    if value is None:
        return []
    verdict = "is caught" if _is_significant(value) else "leaves too little evidence"
    return [f"A copy made from {copy} {verdict} (p = {p_value(value)})."]


def ownership_finding(ownership: Ownership) -> Finding:
    best = ownership.best
    if best is None:
        reasons = [f"{proof.name}: {proof.reason}" for proof in ownership.methods]
        headline = "Ownership was not measured."
        return Finding(question="ownership", level="unknown", headline=headline, sentences=reasons)
    if not ownership.provable:
        headline = "No method that was tried would prove a copy within the accuracy limit."
    elif _is_significant(best.labels_p_value):
        headline = f"Yes, if you mark the model with {best.name} before it ships."
    else:
        headline = f"Yes for a copy of its scores, if you mark it with {best.name} before it ships."
    drop, queries = best.accuracy_drop or 0, counted(best.queries or 0, "query", "queries")
    cost = "no accuracy" if drop < 0.0005 else f"{points(drop)} of accuracy"
    sentences = [
        f"In a rehearsal the model was marked with {best.name}, at a cost of {cost}, and then "
        f"stolen with {queries}.",
        *_verdict("scores", best.scores_p_value),
        *_verdict("the predicted class alone", best.labels_p_value),
    ]
    if (innocent := best.independent_p_value) is not None:
        verdict = "is accused too" if _is_significant(innocent) else "is not accused"
        sentences.append(
            f"For comparison, a model trained apart on the same data {verdict} "
            f"(p = {p_value(innocent)}). Evidence means p below {SIGNIFICANT}."
        )
    return Finding(
        question="ownership",
        level="info",
        headline=headline,
        sentences=sentences,
        command=best.command if ownership.provable else None,
    )
