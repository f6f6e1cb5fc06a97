"""The finding on leakage, in words."""

from graphward.auditing.exposes import not_exposed
from graphward.auditing.findings.leakage import WHO, floor, gain, margin, seriousness
from graphward.auditing.steps import ATTACKERS
from graphward.reporting.audit.summary import Exposure, Finding, Leakage
from graphward.reporting.audit.words import counted, decimal, interval, listed, percent, with_spread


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
    sentences = [_sentence(exposure, edges) for exposure in everyone if exposure.exposed]
    sentences += not_exposed(
        {e.attacker: f"someone who {WHO[e.attacker]}" for e in everyone if not e.exposed}
    )
    if not measured:
        headline = "Leakage was not measured."
        return Finding(question="leakage", level="unknown", headline=headline, sentences=sentences)
    worst = max(measured, key=seriousness)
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
        if unmet := [WHO[e.attacker] for e in everyone if e.exposed and e.guesses is None]:
            headline += f" That leaves out anyone who {listed(unmet, 'or')}."
    sentences.append(
        "Each attacker makes as many guesses as there are edges to find. “With no model” is an "
        "attacker who knows every node's features and label, and nothing else."
    )
    return Finding(question="leakage", level=leakage.level, headline=headline, sentences=sentences)
