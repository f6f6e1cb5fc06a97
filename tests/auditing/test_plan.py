from dataclasses import replace

import numpy as np
import pytest
from synthetic_graphs import synthetic_graph

from graphward.access.service import Service
from graphward.auditing.checkpoint import Checkpoint
from graphward.auditing.conduct import conduct
from graphward.auditing.exposes import default_exposes, read_exposes
from graphward.auditing.findings.commands import Invocation
from graphward.auditing.findings.conclusions import conclude
from graphward.auditing.planning import effort
from graphward.auditing.planning.footprint import require_memory
from graphward.auditing.planning.plan import Request, make_plan, read_questions
from graphward.core import memory, registry
from graphward.core.errors import InputError, RunError
from graphward.execution.executor import Executor
from graphward.graph.loading import load_graph
from graphward.targets.subject import Subject, default_subject

QUESTIONS = read_questions(None)


class Server(Service):
    """Counts as a live server would, and can die."""

    def __init__(self, inner, most, dies_after=None):
        self.inner, self.classes, self.cap = inner, inner.classes, most
        self.answered, self.dies_after, self.refused = 0, dies_after, 0

    def _count(self, answers):
        if self.dies_after is not None and self.answered >= self.dies_after:
            self.refused += 1
            raise RunError("The server stopped answering.")
        self.answered += len(answers)
        self.cap -= len(answers)
        return answers

    def lookup(self, nodes):
        return self._count(self.inner.lookup(nodes))

    def submit(self, inputs):
        return self._count(self.inner.submit(inputs))

    def probe(self, x, edits):
        return map(self._count, self.inner.probe(x, edits))


@pytest.fixture(scope="module")
def local(tables):
    return default_subject(load_graph(tables[0]))


def audit_server(local, server, questions=QUESTIONS):
    subject = Subject(local.graph, server, None, {"target": "url"}, "url")
    assert len(subject.test_probabilities)  # asked for first, as in opening a URL
    request = Request("quick", questions, exposes=default_exposes(subject))
    plan, outcomes = conduct(subject, request, None, Checkpoint(None), Executor())
    return conclude(subject, request, plan, outcomes, Invocation("graph", "url", {}))


@pytest.mark.parametrize("name", effort.EFFORTS)
def test_every_method_is_planned_or_said_to_be_left_out(local, name):
    plan = make_plan(local, Request(name, QUESTIONS, 5))
    assert len(set(plan.steps)) == len(plan.steps) and min(run.seed for run in plan.steps) == 5
    said = set(" ".join(plan.left_out).replace(",", " ").replace(".", " ").split())
    planned = {run.method for run in plan.steps}
    kinds = registry.KINDS
    every = {method for kind in kinds for method in registry.entries(kind)}
    usable = {
        method
        for kind in kinds
        for method in registry.entries(kind)
        if local.task.admits(registry.create(kind, method))
    }
    assert usable - planned <= said and not (every - usable) & said
    assert planned - every == {"target"}


@pytest.mark.parametrize("size", [1, 20, 1000])
def test_defenses_meet_the_strongest_attacks_on_the_service(local, size, monkeypatch):
    monkeypatch.setattr(effort, "load", lambda inputs: size)
    plan = make_plan(local, Request("standard", QUESTIONS))
    served = {"link-stealing", "probe"}
    assert served <= {run.method for run in plan.steps if run.question == "leakage"}
    for defense in {run.remedy for run in plan.steps if run.question == "defenses"}:
        assert served <= {run.method for run in plan.steps if run.remedy == defense}
    limits = [
        {r.track.create().limits for r in plan.steps if r.method == "probe" and bool(r.remedy) == d}
        for d in (0, 1)
    ]
    assert limits[1] <= limits[0]
    assert any("graph is large" in sentence for sentence in plan.left_out) == (size > 1)


def test_a_quick_audit_probes_a_users_module_less_on_a_dense_graph(named):
    dense_graph, sparse_graph = named("Tolokers").inputs, named("PubMed").inputs

    def probes(inputs, **how):
        scope, _ = effort.scope_for("quick", inputs, **how)
        assert scope.limits == scope.side_limits  # or a guard would get the credit
        return scope.limits.queries // inputs.nodes

    assert (probes(dense_graph, is_module=True), probes(dense_graph)) == (400, 2551)
    assert probes(sparse_graph, is_module=True) == probes(sparse_graph) == 1521


def test_defenses_bring_the_risks_that_they_are_judged_against():
    assert read_questions(" Defenses") == ("theft", "leakage", "defenses")
    assert read_questions(["ownership", "theft"]) == ("theft", "ownership")


def with_split(subject, test, pool):
    split = replace(subject.graph.split, test=np.arange(test), pool=np.arange(pool))
    return replace(subject, graph=replace(subject.graph, split=split))


@pytest.mark.parametrize(
    ("test", "pool", "budgets"),
    [(300_000, 300_000, {50, 250, 1000}), (50, 5000, {50, 250, 1000}), (50, 600, {50, 250, 600})],
)
def test_budgets_are_absolute_up_to_the_pool(local, test, pool, budgets):
    plan = make_plan(with_split(local, test, pool), Request("quick", ("theft",)))
    assert {step.queries for step in plan.steps if step.route} == budgets


@pytest.mark.parametrize(
    ("kappas", "further", "against_defenses"),
    [
        ({1000: 0.9}, set(), 1000),
        ({1000: 0.7}, {2000}, 1000),
        ({1000: 0.7, 2000: 0.9}, {2000}, 2000),
    ],
)
def test_a_thief_who_fails_gets_more_queries(local, outcome, kappas, further, against_defenses):
    known = [
        outcome(
            *("theft", "extraction", "kernel"),
            route="scores",
            queries=queries,
            params={"queries": queries},
            metrics={"kappa": kappa, "fidelity": kappa},
            details={"agreement_by_class": [], "intervals": {"kappa": (kappa, kappa)}},
        )
        for queries, kappa in kappas.items()
    ]
    steps = make_plan(with_split(local, 50, 9000), Request("quick", QUESTIONS), known).steps
    assert {s.queries for s in steps if s.question == "theft" and s.queries > 1000} == further
    assert {s.queries for s in steps if s.question == "defenses" and s.route} == {against_defenses}


@pytest.mark.parametrize(
    ("exposes", "attackers", "routes"),
    [
        ("labels", {"outputs"}, {"labels", "features_only"}),
        ("scores", {"outputs"}, {"scores", "labels", "features_only"}),
        ("labels,probe", {"outputs", "probes"}, {"labels", "features_only"}),
        ("submit", {"outputs"}, {"scores", "labels", "features_only", "no_data"}),
        ("weights, embeddings", {"weights", "embeddings"}, set()),
    ],
)
def test_only_attackers_whom_the_deployment_allows_are_planned(local, exposes, attackers, routes):
    steps = make_plan(local, Request("standard", QUESTIONS, exposes=read_exposes(exposes))).steps
    assert {step.attacker for step in steps} - {None} == attackers
    assert {step.route for step in steps} - {None} == routes


@pytest.mark.parametrize("cap", [30, 40, 150, 5000])
def test_a_server_is_never_asked_past_its_cap(local, cap):
    server = Server(local.service, cap)
    summary = audit_server(local, server)
    assert server.answered <= cap and summary.failed == []
    assert summary.leakage.weights.auc is None and not summary.ownership.provable
    assert (summary.theft.kappa is not None) == (cap > 30)
    assert (summary.leakage.outputs.guesses == summary.graph.edges) == (cap >= 150)
    assert (summary.leakage.probes.auc is not None) == (cap == 5000)
    if cap == 5000:
        assert "Not exposed" in summary.leakage.weights.reason
    else:
        assert any("--max-queries" in sentence for sentence in summary.left_out)


def test_a_dead_server_is_asked_no_more_and_gives_no_all_clear(local):
    server = Server(local.service, 5000, dies_after=31)
    summary = audit_server(local, server, ("theft", "leakage"))
    assert (server.refused, summary.status) == (1, "incomplete")
    assert summary.findings[2].level == "unknown" and summary.findings[1].level != "low"
    assert all("stopped answering" in run.reason for run in summary.failed)


def test_an_audit_that_cannot_fit_names_a_lighter_one_that_does(monkeypatch):
    graph = synthetic_graph(100_000)
    monkeypatch.setattr(memory, "total_bytes", lambda: 1_600_000_000)
    with pytest.raises(InputError, match=r"--effort quick --exposes scores, .* about 1\.\d GB"):
        require_memory(graph, "standard", None)
    require_memory(graph, "quick", read_exposes("scores"))
    with pytest.raises(InputError):
        require_memory(graph, "quick", read_exposes("scores,probe"))
