"""The questions as a list of runs, with a statement of what was left out."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphward.auditing.planning.effort import Scope, scope_for
from graphward.auditing.planning.remote import share_cap
from graphward.auditing.runs import Run, attacker_of
from graphward.core.errors import InputError, unknown
from graphward.core.registry import entries
from graphward.models.engine.network import Network
from graphward.reporting.audit.summary import QUESTIONS
from graphward.reporting.audit.words import listed
from graphward.targets.subject import Subject

_MODULE_STEPS = 30
_FAMILIES = {
    "theft": {"extraction": "Theft attacks"},
    "leakage": {"inversion": "Edge attacks"},
    "defenses": {"guards": "Guards", "privacy": "Kinds of private training"},
    "ownership": {"ownership": "Ownership methods"},
}


@dataclass(frozen=True)
class Plan:
    effort: str
    questions: tuple[str, ...]
    runs: list[Run]
    left_out: list[str]


def read_questions(asked: str | Collection[str] | None) -> tuple[str, ...]:
    """The questions to answer, in order. Defenses are judged against theft and leakage."""
    if asked is None:
        return QUESTIONS
    names = asked.split(",") if isinstance(asked, str) else asked
    chosen = {name.strip().lower() for name in names} - {""}
    for name in sorted(chosen.difference(QUESTIONS)):
        raise unknown("question", name, QUESTIONS)
    if not chosen:
        raise InputError(f"No question was asked. Choose from: {', '.join(QUESTIONS)}.")
    if "defenses" in chosen:
        chosen |= {"theft", "leakage"}
    return tuple(question for question in QUESTIONS if question in chosen)


def _theft(scope: Scope, budgets: Sequence[float], seeds: range) -> Iterator[Run]:
    for seed in seeds:
        for budget in budgets:
            for attack, route in scope.curves + (scope.thieves if budget == budgets[-1] else ()):
                yield Run("theft", "steal", attack, seed, route, budget)


def _inversion(question: str, attack: str, seed: int, **rest: Any) -> Run:
    # The control knows the features, so the attacker who is compared with it does too.
    settings = (("features", True),) if attack == "link-stealing" else ()
    return Run(question, "invert", attack, seed, settings=settings, **rest)


def _leakage(scope: Scope, seeds: range) -> Iterator[Run]:
    for seed in seeds[: scope.inversion_seeds]:
        for attack in scope.inversions + (scope.slow_inversions if seed == seeds[0] else ()):
            limits = scope.side_limits if attack == "linkteller" else scope.limits
            yield _inversion("leakage", attack, seed, edge_free=True, limits=limits)


def _defenses(scope: Scope, budget: float, seeds: range) -> Iterator[Run]:
    attacks = [name for name in scope.inversions if attacker_of(name) in ("outputs", "probes")]
    for seed in seeds[: scope.defense_seeds]:
        if scope.side_limits != scope.limits:
            # Without these, a defense would get the credit for its attacker's smaller budget.
            yield from (_inversion("defenses", a, seed, limits=scope.side_limits) for a in attacks)
        for defense in scope.defenses:
            yield Run("defenses", "defend", defense.method, seed, defense=defense)
            yield Run("defenses", "steal", "kernel", seed, "scores", budget, defense)
            for attack in attacks:
                yield _inversion(
                    "defenses", attack, seed, defense=defense, limits=scope.side_limits
                )


def _ownership(scope: Scope, budget: float, seed: int) -> Iterator[Run]:
    for mark in scope.marks:
        yield Run("ownership", "defend", mark.method, seed, defense=mark)
        for route in ("scores", "labels"):
            yield Run("ownership", "accuse", "kernel", seed, route, budget, mark)
        yield Run("ownership", "acquit", mark.method, seed, defense=mark)


def _sparing_module(runs: list[Run], effort: str) -> tuple[list[Run], list[str]]:
    """A user's module is slower than the built-in engine, so it is asked to train less."""
    if effort == "thorough":
        return runs, []
    changes: dict[Run, Run] = {}
    for run in runs:
        if run.method == "graphmi":
            changes[run] = replace(run, settings=(("steps", _MODULE_STEPS),))
        elif attacker_of(run.method) == "weights" and effort == "quick":
            changes[run] = replace(run, edge_free=False)
    cut = f"graphmi takes {_MODULE_STEPS} steps on your model."
    if effort == "quick":
        cut = "The attack on the weights has no edge-free control, which would retrain your model."
    return [changes.get(run, run) for run in runs], [cut] if changes else []


def _untried(runs: Sequence[Run], questions: Sequence[str]) -> Iterator[str]:
    if unasked := [question for question in QUESTIONS if question not in questions]:
        yield f"Questions not asked: {listed(unasked)}."
    for question in questions:
        own = [run for run in runs if run.question == question]
        for kind, title in _FAMILIES[question].items():
            if names := [name for name in entries(kind) if all(r.method != name for r in own)]:
                yield f"{title} not tried: {listed(names)}."
    single = [q for q in questions if len({run.seed for run in runs if run.question == q}) == 1]
    if single:
        yield f"One seed only, so no spread, for {listed(single)}."


def make_plan(subject: Subject, effort: str, questions: tuple[str, ...], seed: int) -> Plan:
    graph, service = subject.graph, subject.service
    is_module = subject.model is not None and not isinstance(subject.model, Network)
    scope, left_out = scope_for(effort, graph.inputs, is_module=is_module)
    seeds = range(seed, seed + scope.seeds)
    test_nodes = len(graph.split.test)
    reach = min(1.0, scope.most_queries / test_nodes)
    if reach < 1:
        left_out.append(f"Thieves get {scope.most_queries:,} queries, fewer than the test nodes.")
    # On a small test set several budgets round to the same number of queries.
    by_queries = {max(1, round(b * reach * test_nodes)): b * reach for b in scope.budgets}
    budgets = list(by_queries.values())
    by_question = {
        "theft": _theft(scope, budgets, seeds),
        "leakage": _leakage(scope, seeds),
        "defenses": _defenses(scope, budgets[-1], seeds),
        "ownership": _ownership(scope, budgets[-1], seed),
    }
    runs = [run for question in questions for run in by_question[question]]
    if not service.gives_scores:
        runs = [run for run in runs if run.route != "scores" or run.question == "defenses"]
        left_out.append("The model answers with labels only, so no thief is given scores.")
    if is_module:
        runs, spared = _sparing_module(runs, effort)
        left_out += spared
    scored = sorted({seed, *(run.seed for run in runs)})
    runs = [*(Run("target", "score", "target", each) for each in scored), *runs]
    if subject.model is None:
        # Private training and marks work on a model of their own, and ask the server nothing.
        apart = [run for run in runs if run.defense and run.defense.kind != "guards"]
        asking, unpaid = share_cap([run for run in runs if run not in apart], subject)
        runs = asking + apart
        left_out += unpaid
    return Plan(effort, questions, runs, [*left_out, *_untried(runs, questions)])
