"""The fourth question: several keys, two budgets, and both ways of asking a suspect."""

import pytest

from graphward.auditing.findings.costs import CostLimits
from graphward.auditing.findings.ownership import ownership_finding, summarise_ownership
from graphward.auditing.planning.effort import EFFORTS
from graphward.auditing.planning.rehearsal import rehearsals
from graphward.tracks.experiment import Choice

KEYED = Choice.of("ownership", "keyed")
CLEAR = (9, 10, 11)


@pytest.fixture
def judged(outcome):
    """From each key's margin at 50 and at 900 queries."""

    def theft(queries, margin, took):
        found = {"p_value": 0.001 if margin > 0 else 0.2, "margin": margin, "took": took}
        found |= {"detected_submitted": 0, "p_value_submitted": 0.3, "margin_submitted": -2}
        place = {"route": "scores", "queries": queries, "defense": KEYED}
        return outcome("ownership", "joint", "kernel", metrics=found, **place)

    def judge(small=CLEAR, large=CLEAR, innocent=0.4, changed=0, took=(1, 1, 1)):
        marks = [("ownership", {"changed_decisions": changed, "took": own}) for own in took]
        outcomes = [
            outcome("ownership", name, "keyed", defense=KEYED, metrics=metrics)
            for name, metrics in [*marks, ("verify", {"p_value": innocent})]
        ]
        for queries, margins in ((50, small), (900, large)):
            outcomes += [theft(queries, *key) for key in zip(margins, took, strict=True)]
        found = summarise_ownership(outcomes, CostLimits(), str)
        return found, ownership_finding(found, None)

    return judge


@pytest.mark.parametrize(
    ("case", "provable", "words"),
    [
        ({}, True, "takes only graphs, and no node ids"),
        ({"innocent": 0.005}, False, "wrongly accused"),
        ({"changed": 0.1}, False, "beyond your limits"),
        ({"large": (9, 10, -1)}, False, "unreliable"),
        ({"small": (9, -1, -1)}, False, "a cheaper one may escape"),
        ({"took": (1, 0, 1)}, False, "did not take"),
        ({"small": (0.1, 0.2, 3)}, None, "too weak to tell"),
        ({"small": [9], "large": [9], "took": [1]}, None, "too weak to tell"),
    ],
)
def test_a_proof_is_reliable_fair_and_affordable(judged, case, provable, words):
    found, finding = judged(**case)
    assert found.provable is provable and (finding.command is not None) is bool(provable)
    assert (finding.level == "unknown") is (provable is None)
    assert words in " ".join([finding.headline, *finding.sentences])


def test_a_rate_has_wilsons_interval_and_the_worst_keys_p_value(judged):
    by_ids, by_graph, *_ = judged(small=(9, 10, -1))[0].best.rates
    assert (by_ids.queries, by_ids.caught, by_ids.keys, by_ids.p_value) == (50, 2, 3, 0.2)
    assert by_ids.interval == pytest.approx((0.2077, 0.9385), abs=1e-4)
    assert (by_graph.asked_by, by_graph.caught) == ("submitted graphs", 0)


def test_keys_vary_without_the_seed():
    steps = list(rehearsals(EFFORTS["quick"], [50, 900], 7))
    thefts = [s for s in steps if s.defense == KEYED and s.route == "scores"]
    assert {step.seed for step in steps} == {7} and len(set(steps)) == len(steps)
    assert sorted((s.track.create().key, s.queries) for s in thefts) == [
        (key, queries) for key in range(3) for queries in (50, 900)
    ]


def test_an_audit_uses_distinct_keys_and_reports_their_rates(finished):
    audit, out = finished
    keys = [r.details["commitment"] for r in audit.records if r.track == "ownership"]
    assert len(set(keys)) == len(keys) == 6
    rates = audit.summary["ownership"]["best"]["rates"]
    assert {rate["asked_by"] for rate in rates} == {"node ids", "submitted graphs"}
    assert "The keys that caught a stolen copy" in (out / "report.html").read_text()
