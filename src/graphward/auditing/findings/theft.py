"""The first question: how many queries buy a working copy."""

from collections.abc import Sequence

from graphward.auditing.steps import Outcome, why_missing
from graphward.reporting.audit.summary import Copy, Finding, Level, Route, Target, Theft
from graphward.reporting.audit.words import counted, decimal, percent, with_spread
from graphward.reporting.statistics import grouped, mean_columns, means, spreads
from graphward.tasks.classes import Classes

_METRICS = ("fidelity", "kappa", "flagged_overlap")
_CONTROLS = ("majority", "independent", "independent_kappa")
# From here up a copy is a useful imitation, though not a working one.
ROUGH_COPY_KAPPA = 0.6
# A thief who is given scores can always keep only the top class.
_OPEN_TO = {"scores": ("scores", "labels"), "labels": ("labels",), "no_data": ("no_data",)}


def _copy(seeds: Sequence[Outcome]) -> Copy:
    step, records = seeds[0].step, [outcome.record for outcome in seeds]
    metrics = [record.metrics for record in records]
    figures = means(metrics, _METRICS)
    return Copy(
        attack=step.method,
        route=step.route,
        queries=records[0].params["queries"],
        **figures,
        **means([record.controls for record in records], _CONTROLS),
        working_copy=Classes.is_working_copy(figures),
        agreement_by_class=mean_columns(r.details["agreement_by_class"] for r in records),
        spread=spreads(metrics, _METRICS),
        seeds=len(seeds),
    )


def _best(points: Sequence[Copy], reason: str) -> Route:
    if not points:
        return Route(reason=reason)
    best = max(points, key=lambda point: (point.queries, point.kappa, point.fidelity))
    enough = [point.queries for point in points if point.working_copy and point.queries]
    return Route(**dict(best), queries_to_copy=min(enough, default=None))


def summarise_theft(outcomes: Sequence[Outcome]) -> Theft:
    done = (outcome for outcome in outcomes if outcome.ok)
    cells = grouped(
        done,
        lambda outcome: (
            outcome.step.method,
            outcome.step.route,
            outcome.step.threat and outcome.step.threat.budget,
        ),
    )
    points = [_copy(seeds) for seeds in cells.values()]
    routes = {}
    for route, usable in _OPEN_TO.items():
        own = [outcome for outcome in outcomes if outcome.step.route == route]
        reason = why_missing(own, "It was left out, as the report explains.")
        is_measured = any(outcome.ok for outcome in own)
        routes[route] = _best([p for p in points if is_measured and p.route in usable], reason)
    overall = _best(points, why_missing(outcomes, "It was left out, as the report explains."))
    return Theft(**dict(overall), **routes, points=points)


def theft_level(theft: Theft) -> Level:
    if theft.kappa is None:
        return "unknown"
    if theft.queries_to_copy is not None:
        return "high"
    return "moderate" if theft.kappa >= ROUGH_COPY_KAPPA else "low"


def _kappa(copy: Copy) -> str:
    return f"κ {with_spread(copy.kappa, copy.spread.get('kappa'))}"


def _route_sentence(opening: str, route: Route) -> str:
    if route.queries is None:
        return f"{opening}: not measured. {route.reason}"
    most = counted(route.queries, "query", "queries")
    result = f"agrees with the model on {percent(route.fidelity)} of test nodes ({_kappa(route)})"
    if route.queries_to_copy is None:
        return f"{opening}, {most} give no working copy. The best one {result}."
    if route.queries_to_copy == route.queries:
        return f"{opening}, {most} give a working copy, which {result}."
    fewest = counted(route.queries_to_copy, "query", "queries")
    return f"{opening}, {fewest} are enough for a working copy. After {most} it {result}."


def _no_data_sentence(route: Route) -> str:
    sentence = _route_sentence("With none of your data", route)
    if route.queries is not None and route.queries_to_copy is None:
        sentence += " A thief who can guess your features' usual values may do much better."
    return sentence


def _control_sentence(theft: Theft) -> str:
    sentence = (
        f"For comparison, always giving the commonest answer agrees on {percent(theft.majority)} "
        "(κ 0)"
    )
    if theft.independent is None:
        return f"{sentence}."
    sentence += (
        f", and a model trained on {theft.queries:,} true labels, without one query, agrees on "
        f"{percent(theft.independent)} (κ {decimal(theft.independent_kappa)})."
    )
    if (theft.independent_kappa or 0) >= (theft.kappa or 0):
        sentence += " So the queries save a thief the labelling, but give no closer copy than that."
    return sentence


def _flagged_sentence(theft: Theft, target: Target) -> list[str]:
    if theft.flagged_overlap is None or target.flagged_class is None:
        return []
    if theft.flagged_overlap == 0:
        return [
            f"The best copy finds none of the nodes that the model calls “{target.flagged_class}”, "
            "so it is not a copy, however often the two agree."
        ]
    return [
        f"Of the nodes that either the model or its best copy calls “{target.flagged_class}”, "
        f"both do so for {percent(theft.flagged_overlap)}."
    ]


def theft_finding(theft: Theft, target: Target) -> Finding:
    if theft.kappa is None or theft.queries is None:
        headline, why = "Theft was not measured.", [theft.reason or ""]
        return Finding(question="theft", level="unknown", headline=headline, sentences=why)
    most = counted(theft.queries, "query", "queries")
    level = theft_level(theft)
    if theft.queries_to_copy is not None:
        fewest = counted(theft.queries_to_copy, "query", "queries")
        headline = f"A thief can make a working copy with {fewest}."
    elif level == "moderate":
        headline = f"With {most} a thief gets a rough copy, not a working one."
    else:
        headline = f"No attack that was tried made a copy with up to {most}."
    sentences = [
        _route_sentence("From scores", theft.scores),
        _route_sentence("From the predicted class alone", theft.labels),
        _control_sentence(theft),
        *_flagged_sentence(theft, target),
        "These thieves know the graph's features and edges, but no true label.",
        _no_data_sentence(theft.no_data),
    ]
    if theft.queries_to_copy is None:
        sentences.append("More queries, or a better attack, may still give a working copy.")
    return Finding(question="theft", level=level, headline=headline, sentences=sentences)
