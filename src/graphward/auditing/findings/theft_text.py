"""The finding on theft, in words."""

from collections.abc import Iterator

from graphward.auditing.exposes import not_exposed
from graphward.auditing.findings.theft import FEWEST_QUERIES
from graphward.reporting.audit.summary import Copy, Finding, Route, Target, Theft
from graphward.reporting.audit.words import counted, decimal, interval, percent, with_spread
from graphward.tasks.agreement import WORKING_COPY_KAPPA

_THIEVES = {
    "scores": ("With your features and edges, from scores", "a thief who gets scores"),
    "labels": ("With your features and edges, from the predicted class alone", ""),
    "features_only": ("With your features but none of your edges", ""),
    "no_data": ("With none of your data", "a thief with none of your data"),
}


def _queries(count: int | None) -> str:
    return counted(count or 0, "query", "queries")


def _kappa(copy: Copy) -> str:
    span = interval(copy.intervals.get("kappa"), decimal)
    return f"κ {with_spread(copy.kappa, copy.spread.get('kappa'))}{span and '; ' + span}"


def _route_sentence(opening: str, route: Route) -> str:
    if route.queries is None:
        return f"{opening}: not measured. {route.reason}"
    most = _queries(route.queries)
    result = f"agrees with the model on {percent(route.fidelity)} of test nodes ({_kappa(route)})"
    if route.queries_to_copy is None:
        return f"{opening}, {most} give no working copy. The best one {result}."
    if route.queries_to_copy == route.queries:
        return f"{opening}, {most} give a working copy, which {result}."
    fewest = _queries(route.queries_to_copy)
    return f"{opening}, {fewest} are enough for a working copy. After {most} it {result}."


def _thieves(theft: Theft) -> Iterator[str]:
    routes = {name: getattr(theft, name) for name in _THIEVES}
    for name, route in routes.items():
        if route.exposed:
            has_failed = route.queries is not None and route.queries_to_copy is None
            hint = " A thief who can guess your features' usual values may do much better."
            yield _route_sentence(_THIEVES[name][0], route) + hint * (
                has_failed and name == "no_data"
            )
    yield from not_exposed({n: _THIEVES[n][1] for n, route in routes.items() if not route.exposed})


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


def _flagged_sentence(theft: Theft, target: Target) -> Iterator[str]:
    if theft.flagged_overlap == 0 and target.flagged_class is not None:
        yield (
            f"The best copy finds none of the nodes that the model calls “{target.flagged_class}”, "
            "so it is not a copy, however often the two agree."
        )
    elif theft.flagged_overlap is not None and target.flagged_class is not None:
        yield (
            f"Of the nodes that either the model or its best copy calls “{target.flagged_class}”, "
            f"both do so for {percent(theft.flagged_overlap)}."
        )


def _headline(theft: Theft) -> str:
    most = _queries(theft.queries)
    if theft.queries_to_copy is not None:
        is_blind = theft.features_only.queries_to_copy == theft.queries_to_copy
        who = "A thief" if is_blind else "A thief who knows your graph"
        headline = f"{who} can make a working copy with {_queries(theft.queries_to_copy)}."
        saving = " Theft saves little, since as many true labels give a working copy too."
        return headline + saving * bool(theft.saves_little)
    if theft.level == "moderate":
        return f"With {most} a thief gets a rough copy, not a working one."
    if theft.level == "low":
        return f"No attack that was tried made a copy with up to {most}."
    if (theft.queries or 0) < FEWEST_QUERIES:
        return f"Only {most} could be tried, too few to tell whether the model can be copied."
    return "The best copy is too close to the line, for so few test nodes, to call the model safe."


def _caveats(theft: Theft) -> Iterator[str]:
    if theft.working_copy and (theft.kappa or 0) < WORKING_COPY_KAPPA:
        yield "The copy counts as working because it is as accurate as this noised model."
    if theft.level == "unknown":
        yield (
            "To settle it, give the graph more test nodes, and more nodes outside its split for "
            "thieves to ask about. For a URL, raise --max-queries."
        )
    elif theft.queries_to_copy is None:
        yield "More queries, or a better attack, may still give a working copy."


def theft_finding(theft: Theft, target: Target) -> Finding:
    if theft.kappa is None:
        headline = "Theft was not measured." if theft.exposed else "Nobody can query the model."
        why = [theft.reason or ""]
        return Finding(question="theft", level=theft.level, headline=headline, sentences=why)
    sentences = [
        *_thieves(theft),
        _control_sentence(theft),
        *_flagged_sentence(theft, target),
        "No thief knows a true label. Every copy is tested on your graph.",
        *_caveats(theft),
    ]
    return Finding(
        question="theft", level=theft.level, headline=_headline(theft), sentences=sentences
    )
