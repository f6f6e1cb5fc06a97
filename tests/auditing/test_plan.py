from dataclasses import replace

import numpy as np
import pytest

from graphward.access.service import Service
from graphward.auditing.checkpoint import Checkpoint
from graphward.auditing.conduct import conduct
from graphward.auditing.findings.commands import Invocation
from graphward.auditing.findings.conclusions import conclude
from graphward.auditing.planning import effort
from graphward.auditing.planning.plan import make_plan, read_questions
from graphward.core import registry
from graphward.core.errors import RunError
from graphward.execution.executor import Executor
from graphward.graph.loading import load_graph
from graphward.reporting.audit.summary import QUESTIONS
from graphward.targets.subject import Subject, default_subject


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
    plan = make_plan(subject, "quick", questions, 0)
    outcomes = conduct(subject, plan, None, Checkpoint(None), Executor())
    return conclude(subject, plan, outcomes, Invocation("graph", "url", {}), 0.02)


@pytest.mark.parametrize("name", effort.EFFORTS)
def test_every_method_is_planned_or_said_to_be_left_out(local, name):
    plan = make_plan(local, name, QUESTIONS, 5)
    assert len(set(plan.steps)) == len(plan.steps) and min(run.seed for run in plan.steps) == 5
    said = set(" ".join(plan.left_out).replace(",", " ").replace(".", " ").split())
    planned = {run.method for run in plan.steps}
    every = {method for kind in registry.KINDS for method in registry.entries(kind)}
    assert every - planned <= said
    assert planned - every == {"target"}


@pytest.mark.parametrize("size", [1, 20, 1000])
def test_defenses_meet_the_strongest_attacks_on_the_service(local, size, monkeypatch):
    monkeypatch.setattr(effort, "load", lambda inputs: size)
    plan = make_plan(local, "standard", QUESTIONS, 0)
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


def test_a_huge_test_set_does_not_make_a_huge_budget(local):
    graph = replace(local.graph, split=replace(local.graph.split, test=np.arange(300_000)))
    plan = make_plan(replace(local, graph=graph), "quick", ("theft",), 0)
    assert max(run.threat.allowance(300_000) for run in plan.steps if run.route) == 2000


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
        assert "Not applicable" in summary.leakage.weights.reason
    else:
        assert any("--max-queries" in sentence for sentence in summary.left_out)


def test_a_dead_server_is_asked_no_more_and_gives_no_all_clear(local):
    server = Server(local.service, 5000, dies_after=31)
    summary = audit_server(local, server, ("theft", "leakage"))
    assert (server.refused, summary.status) == (1, "incomplete")
    assert summary.findings[2].level == "unknown" and summary.findings[1].level != "low"
    assert all("stopped answering" in run.reason for run in summary.failed)
