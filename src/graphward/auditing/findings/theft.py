"""The first question: how many queries buy a working copy."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphward.auditing.exposes import DEFAULT, Exposes, why_closed
from graphward.auditing.steps import Outcome, why_missing
from graphward.reporting.audit.summary import Copy, Level, Route, Theft
from graphward.reporting.statistics import grouped, mean_columns, means, spreads
from graphward.tasks.agreement import WORKING_COPY_KAPPA

_METRICS = ("fidelity", "kappa", "flagged_overlap", "accuracy", "macro_f1")
_CONTROLS = ("majority", "independent", "independent_kappa")
# From here up a copy is a useful imitation, though not a working one.
ROUGH_COPY_KAPPA = 0.6
FEWEST_QUERIES = 250  # a thief who failed with fewer has shown nothing
_ONE_SEED_ERROR = 0.03
_AS_ACCURATE = 0.01
_LEFT_OUT = "It was left out, as the report explains."
# A thief can always keep only the top class, and leave unused what he knows of the graph.
OPEN_TO = {
    "scores": ("scores", "labels", "features_only", "no_data"),
    "labels": ("labels",),
    "features_only": ("features_only", "no_data"),
    "no_data": ("no_data",),
}


def copy_of(seeds: Sequence[Outcome], degraded: Mapping[str, Any] | None = None) -> Copy:
    """One attack at one budget, over its seeds.

    `degraded` holds the scores of a model that a defense made worse. A copy that is as accurate
    serves a thief as well as that model would, however the two differ.
    """
    step, records = seeds[0].step, [outcome.record for outcome in seeds]
    metrics = [record.metrics for record in records]
    figures = means(metrics, _METRICS)
    is_as_accurate = degraded is not None and all(
        figures[name] >= degraded[name] - _AS_ACCURATE for name in ("accuracy", "macro_f1")
    )
    return Copy(
        attack=f"{step.method} through {step.remedy}" if step.remedy else step.method,
        route=step.route,
        queries=records[0].params["queries"],
        **figures,
        **means([record.controls for record in records], _CONTROLS),
        working_copy=figures["kappa"] >= WORKING_COPY_KAPPA or is_as_accurate,
        agreement_by_class=mean_columns(r.details["agreement_by_class"] for r in records),
        spread=spreads(metrics, _METRICS),
        intervals={
            name: tuple(mean_columns(r.details["intervals"][name] for r in records))
            for name in records[0].details["intervals"]
        },
        seeds=len(seeds),
    )


def _best(points: Sequence[Copy], reason: str) -> Route:
    """The best copy within the largest budget, since a thief need not spend all that he may."""
    if not points:
        return Route(reason=reason)
    best = max(points, key=lambda point: (point.kappa, point.fidelity))
    largest = max(points, key=lambda point: (point.queries, point.kappa))
    enough = [point.queries for point in points if point.working_copy and point.queries]
    at_largest = {name: getattr(largest, name) for name in ("queries", *_CONTROLS)}
    reach = {"working_copy": bool(enough), "queries_to_copy": min(enough, default=None)}
    return Route(**dict(best) | at_largest | reach)


def _saves_little(points: Sequence[Copy]) -> bool:
    """Whether, wherever a copy works, as many true labels give a working copy too."""
    controls = [
        (point.independent_kappa or 0) - (_ONE_SEED_ERROR if point.seeds == 1 else 0)
        for point in points
        if point.working_copy
    ]
    return bool(controls) and min(controls) >= WORKING_COPY_KAPPA


def _level(best: Route, saves_little: bool) -> Level:
    if best.kappa is None or best.queries is None:
        return "unknown"
    if best.working_copy:
        return "moderate" if saves_little else "high"
    reach = max(best.intervals["kappa"][1], best.kappa + _ONE_SEED_ERROR * (best.seeds == 1))
    if reach >= WORKING_COPY_KAPPA or best.queries < FEWEST_QUERIES:
        return "unknown"
    if best.kappa >= ROUGH_COPY_KAPPA:
        return "moderate"
    return "unknown" if reach >= ROUGH_COPY_KAPPA else "low"


def summarise_theft(
    outcomes: Sequence[Outcome],
    exposes: Exposes = DEFAULT,
    degraded: Mapping[str, Any] | None = None,
) -> Theft:
    """`outcomes` may hold thefts through guards that a thief could apply to the answers himself."""
    cells = grouped(
        (outcome for outcome in outcomes if outcome.ok),
        lambda o: (o.step.method, o.step.route, o.step.queries, o.step.remedy),
    )
    copies = {key: copy_of(seeds, degraded) for key, seeds in cells.items()}
    points = [copy for (*_, guard), copy in copies.items() if guard is None]
    routes = {}
    for route, usable in OPEN_TO.items():
        own = [o for o in outcomes if o.step.route == route and o.step.remedy is None]
        found = [c for c in copies.values() if c.route in usable and any(o.ok for o in own)]
        closed = why_closed(route, exposes)
        best = _best(found, why_missing(own, _LEFT_OUT))
        routes[route] = Route(exposed=False, reason=closed) if closed else best
    if closed := why_closed("labels", exposes):
        return Theft(exposed=False, reason=closed, level="info", **routes)
    overall = _best(list(copies.values()), why_missing(outcomes, _LEFT_OUT))
    saves_little = _saves_little(list(copies.values()))
    judged = {"level": _level(overall, saves_little), "saves_little": saves_little}
    return Theft(**dict(overall) | judged, **routes, points=points)
