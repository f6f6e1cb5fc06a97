"""The second question: which edges the model gives away."""

from collections.abc import Sequence
from math import sqrt

from graphward.auditing.steps import ATTACKERS, Outcome, why_missing
from graphward.reporting.audit.summary import Exposure, Finding, Leakage, Level, PairFigures
from graphward.reporting.audit.words import counted, decimal, interval, listed, percent, with_spread
from graphward.reporting.statistics import grouped, highest, means, spreads

METRICS = tuple(PairFigures.model_fields)
SERIOUS_GAIN = 0.25  # in precision: a quarter of the top guesses are right thanks to the model
NOTABLE_GAIN = 0.02
WHO = {
    "weights": "holds the weights",
    "outputs": "reads the outputs",
    "probes": "can probe features",
}


def _control(seeds: Sequence[Outcome], name: str) -> PairFigures:
    keys = {metric: name if metric == "auc" else f"{name}_{metric}" for metric in METRICS}
    figures = means([outcome.record.controls for outcome in seeds], keys.values())
    return PairFigures(**{metric: figures[key] for metric, key in keys.items()})


def _stronger(*controls: PairFigures) -> PairFigures:
    return PairFigures(**{m: highest(getattr(c, m) for c in controls) for m in METRICS})


def floor(exposure: Exposure, metric: str) -> float:
    """What an attacker reaches on the same pairs with no help from the private edges."""
    return getattr(_stronger(exposure.no_model, exposure.edge_free), metric) or 0.0


def gain(exposure: Exposure, metric: str) -> float:
    return getattr(exposure, metric) - floor(exposure, metric)


def margin(exposure: Exposure, metric: str) -> float:
    """The smallest gain that is worth a mention, and more than seeds, sampling or luck explain."""
    control = floor(exposure, metric)
    # Among a million nodes all shares are small, and twice the control is thousands of edges.
    notable = min(NOTABLE_GAIN, max(control, NOTABLE_GAIN / 10))
    pooled = (control + getattr(exposure, metric)) / 2
    luck = 2 * sqrt(pooled * (1 - pooled) / (exposure.guesses or 1))
    low, high = exposure.intervals.get(metric, (0, 0))
    return max(notable, luck, 2 * exposure.spread.get(metric, 0), (high - low) / 2)


def _level(exposure: Exposure) -> Level:
    precision = "precision_at_edges"
    if gain(exposure, precision) >= max(SERIOUS_GAIN, margin(exposure, precision)):
        return "high"
    if any(gain(exposure, metric) >= margin(exposure, metric) for metric in METRICS):
        return "moderate"
    # A gain that its own error could hide is no all-clear.
    is_doubtful = any(gain(exposure, metric) >= NOTABLE_GAIN for metric in METRICS)
    could_be_serious = gain(exposure, precision) + margin(exposure, precision) >= SERIOUS_GAIN
    return "unknown" if is_doubtful or could_be_serious else "low"


def exposure_of(seeds: Sequence[Outcome], others: Sequence[Outcome] = ()) -> Exposure:
    """One attack over its seeds. `others` are runs with no model, which may beat the prior."""
    method, details = seeds[0].step.method, seeds[0].record.details
    metrics = [outcome.record.metrics for outcome in seeds]
    same_pairs = [o.record.metrics for o in others if o.record.details["pairs"] == details["pairs"]]
    exposure = Exposure(
        attack=method,
        attacker=seeds[0].step.attacker,
        **means(metrics, METRICS),
        guesses=details["guesses"],
        queries=seeds[0].record.cost.get("queries"),
        sampled=bool(details["intervals"]),
        no_model=_stronger(_control(seeds, "prior"), PairFigures(**means(same_pairs, METRICS))),
        edge_free=_control(seeds, "edge_free"),
        spread=spreads(metrics, METRICS),
        intervals={m: span for m, span in details["intervals"].items() if m in METRICS},
        seeds=len(seeds),
    )
    gains = {"auc_gain": "auc", "precision_gain": "precision_at_edges"}
    judged = {name: gain(exposure, metric) for name, metric in gains.items()}
    return exposure.model_copy(update={**judged, "level": _level(exposure)})


def _seriousness(exposure: Exposure) -> tuple[bool, bool, bool, float]:
    level = exposure.level
    return level == "high", level == "moderate", level == "unknown", exposure.precision_gain or 0


def summarise_leakage(outcomes: Sequence[Outcome]) -> Leakage:
    by_method = grouped((o for o in outcomes if o.ok), lambda outcome: outcome.step.method)
    attributes = by_method.get("attributes", ())
    attacks = [exposure_of(s, attributes) for s in by_method.values() if s[0].step.attacker]
    best = {}
    for attacker in ATTACKERS:
        own = [outcome for outcome in outcomes if outcome.step.attacker == attacker]
        nothing = Exposure(
            attacker=attacker, reason=why_missing(own, "It was left out, as the report explains.")
        )
        measured = [attack for attack in attacks if attack.attacker == attacker]
        best[attacker] = max(measured, key=_seriousness, default=nothing)
    names = (*METRICS, "auc_gain", "precision_gain")
    worst = {name: highest(getattr(attack, name) for attack in attacks) for name in names}
    return Leakage.model_validate({**worst, **best, "attacks": attacks})


def _hits(exposure: Exposure, share: float | None) -> str:
    hits = round((share or 0) * (exposure.guesses or 0))
    low, high = exposure.intervals.get("precision_at_edges", (0, 0))
    return f"about {round(hits, min(3 - len(str(hits)), 0)):,}" if high > low else f"{hits:,}"


def _sentence(exposure: Exposure, edges: int) -> str:
    who = f"Someone who {WHO[str(exposure.attacker)]}"
    if exposure.guesses is None:
        return f"{who}: not measured. {exposure.reason}"
    precision, without = exposure.precision_at_edges, exposure.no_model.precision_at_edges
    share = with_spread(precision, exposure.spread.get("precision_at_edges"), share=True)
    if span := interval(exposure.intervals.get("precision_at_edges")):
        share = f"{percent(precision)}; {span}"
    where = " on a sample of the nodes" if exposure.guesses < edges else ""
    if exposure.queries:
        who += f", and spends {counted(exposure.queries, 'query', 'queries')},"
    sentence = (
        f"{who} is right in {_hits(exposure, precision)} of their top "
        f"{counted(exposure.guesses, 'guess', 'guesses')}{where} ({share}), against "
        f"{_hits(exposure, without)} ({percent(without)}) with no model."
    )
    if (blind := exposure.edge_free.precision_at_edges) is not None and blind > (without or 0):
        sentence += f" A model that never saw an edge would give them {percent(blind)}"
        is_explained = exposure.level == "low" and (precision or 0) - blind < blind - (without or 0)
        sentence += (
            ", so that gap comes mostly from the features, not from your model."
            if is_explained
            else "."
        )
    at_the_top = gain(exposure, "precision_at_edges") >= margin(exposure, "precision_at_edges")
    if exposure.level == "moderate" and not at_the_top:
        if gain(exposure, "auc") >= margin(exposure, "auc"):
            sentence += (
                " Further down their list the model does help: AUC "
                f"{decimal(exposure.auc)} against {decimal(floor(exposure, 'auc'))}."
            )
        else:
            sentence += (
                " Further down their list the model does help: at one false alarm in 1,000 "
                f"unlinked pairs they find {percent(exposure.tpr_at_fpr_001)} of the edges, "
                f"against {percent(floor(exposure, 'tpr_at_fpr_001'))}."
            )
    if exposure.level == "unknown":
        sentence += " The error of this measurement is too large to tell a gain from none."
    return sentence


def leakage_finding(leakage: Leakage, edges: int) -> Finding:
    everyone = [getattr(leakage, attacker) for attacker in ATTACKERS]
    measured = [exposure for exposure in everyone if exposure.guesses is not None]
    sentences = [_sentence(exposure, edges) for exposure in everyone]
    if not measured:
        headline = "Leakage was not measured."
        return Finding(question="leakage", level="unknown", headline=headline, sentences=sentences)
    worst = max(measured, key=_seriousness)
    who = f"someone who {WHO[worst.attacker]}"
    if worst.level == "high":
        headline = (
            f"The model gives edges away: {who} is right in {percent(worst.precision_at_edges)} "
            "of their top guesses, against "
            f"{percent(worst.no_model.precision_at_edges)} with no model."
        )
    elif worst.level == "moderate":
        headline = f"The model helps {who} to guess its edges."
    elif worst.level == "unknown":
        headline = "The measurement is too coarse to tell whether the model gives edges away."
    else:
        headline = "No attack that was tried guesses edges clearly better with the model."
        if unmet := [WHO[e.attacker] for e in everyone if e.guesses is None]:
            headline += f" That leaves out anyone who {listed(unmet, 'or')}."
    sentences.append(
        "Each attacker makes as many guesses as there are edges to find. “With no model” is an "
        "attacker who knows every node's features and label, and nothing else."
    )
    return Finding(question="leakage", level=worst.level, headline=headline, sentences=sentences)
