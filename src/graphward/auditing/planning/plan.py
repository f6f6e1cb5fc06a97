"""The questions as a list of steps, with a statement of what was left out."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphward.auditing.planning.effort import Scope, Thief, scope_for
from graphward.auditing.planning.remote import share_cap
from graphward.auditing.steps import Step, attacker_of, behind, threat_of
from graphward.core.errors import InputError, unknown
from graphward.core.registry import entries
from graphward.models.engine.network import Network
from graphward.reporting.audit.summary import QUESTIONS
from graphward.reporting.audit.words import listed
from graphward.targets.subject import Subject
from graphward.tracks.experiment import Choice, track

_NO_EDGE_FREE = (
    "The attack on the weights has no edge-free control, which would retrain your model."
)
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
    steps: list[Step]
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


def _thief(question: str, track: Choice, thief: Thief, budget: float, **rest: Any) -> Step:
    attack, threat = Choice.of("extraction", thief[0]), threat_of(thief[1], budget)
    return Step(question=question, track=track, attack=attack, threat=threat, **rest)


def _theft(scope: Scope, budgets: Sequence[float], seeds: range) -> Iterator[Step]:
    for seed in seeds:
        for budget in budgets:
            for thief in scope.curves + (scope.thieves if budget == budgets[-1] else ()):
                yield _thief("theft", track("extraction"), thief, budget, seed=seed)


def _leakage(scope: Scope, seeds: range) -> Iterator[Step]:
    for seed in seeds[: scope.inversion_seeds]:
        for named in scope.inversions + (scope.slow_inversions if seed == seeds[0] else ()):
            attack = named.choice()
            limits = scope.side_limits if named in scope.side_inversions else scope.limits
            lists_edges = seed == seeds[0] and attacker_of(attack) is not None
            inversion = track("inversion", limits=limits, lists_edges=lists_edges)
            yield Step(question="leakage", track=inversion, attack=attack, seed=seed)


def _defenses(scope: Scope, budget: float, seeds: range) -> Iterator[Step]:
    every = (named.choice() for named in scope.inversions)
    attacks = [attack for attack in every if attacker_of(attack) in ("outputs", "probes")]
    inversion = track("inversion", limits=scope.side_limits, edge_free=False)
    worst_case = track("extraction", worst_case=True)
    # Without these, a defense would get the credit for its attacker's smaller budget.
    undefended = [None] if scope.side_limits != scope.limits else []
    for seed in seeds[: scope.defense_seeds]:
        for defense in [*undefended, *(named.choice() for named in scope.defenses)]:
            place = {"question": "defenses", "seed": seed, **behind(defense)}
            if defense:
                yield Step(track=track(defense.kind), **place)
                yield _thief(track=worst_case, thief=("kernel", "scores"), budget=budget, **place)
            yield from (Step(track=inversion, attack=attack, **place) for attack in attacks)


def _ownership(scope: Scope, budget: float, seed: int) -> Iterator[Step]:
    joint = track("joint", removals=())
    for mark in scope.marks:
        place: dict[str, Any] = {"question": "ownership", "seed": seed, "defense": mark.choice()}
        yield Step(track=track("ownership"), **place)
        for route in ("scores", "labels"):
            yield _thief(track=joint, thief=("kernel", route), budget=budget, **place)
        yield Step(track=track("verify"), **place)


def _sparing_module(steps: list[Step], effort: str) -> tuple[list[Step], list[str]]:
    """A user's module is slower than the built-in engine, so it is asked to train less."""
    changes: dict[Step, Step] = {}
    cuts = []
    for step in steps if effort != "thorough" else ():
        if step.attacker != "weights" or step.attack is None:
            continue
        if lighter := step.create_attack().lighter_settings():
            changes[step] = replace(step, attack=step.attack.changed(lighter))
            cuts.append(f"On your model, the attack is lightened to {changes[step].attack}.")
        elif effort == "quick":
            changes[step] = replace(step, track=step.track.changed({"edge_free": False}))
            cuts.append(_NO_EDGE_FREE)
    return [changes.get(step, step) for step in steps], list(dict.fromkeys(cuts))


def _untried(steps: Sequence[Step], questions: Sequence[str]) -> Iterator[str]:
    if unasked := [question for question in QUESTIONS if question not in questions]:
        yield f"Questions not asked: {listed(unasked)}."
    for question in questions:
        own = {c.name for step in steps if step.question == question for c in step.choices()}
        for kind, title in _FAMILIES[question].items():
            if names := [name for name in entries(kind) if name not in own]:
                yield f"{title} not tried: {listed(names)}."
    single = [q for q in questions if len({step.seed for step in steps if step.question == q}) == 1]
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
    steps = [step for question in questions for step in by_question[question]]
    if not service.gives_scores:
        steps = [step for step in steps if step.route != "scores" or step.question == "defenses"]
        left_out.append("The model answers with labels only, so no thief is given scores.")
    if is_module:
        steps, spared = _sparing_module(steps, effort)
        left_out += spared
    scored = sorted({seed, *(step.seed for step in steps)})
    steps = [
        *(Step(question="target", track=track("target"), seed=each) for each in scored),
        *steps,
    ]
    if subject.model is None:
        # Private training and marks work on a model of their own, and ask the server nothing.
        apart = [step for step in steps if step.defense]
        asking, unpaid = share_cap([step for step in steps if step not in apart], subject)
        steps = asking + apart
        left_out += unpaid
    return Plan(effort, questions, steps, [*left_out, *_untried(steps, questions)])
