"""An audit against the last one, and its files for a pipeline."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import graphward

RELEASED = Path(__file__).parents[1] / "formats" / "release-0.2" / "audit"
ASKED = {"effort": "quick", "questions": "leakage", "workers": 1}
GATES = ["change.leakage.precision_at_edges>0", "change.target.accuracy<-0.5"]


@pytest.fixture(scope="module")
def releases(tables, tmp_path_factory):
    """A model that reads no edge, audited; and one that does."""
    folder = tmp_path_factory.mktemp("releases")
    for arch in ("mlp", "gcn"):
        graphward.train(tables[0], arch=arch, out=folder / arch)
    graphward.audit(tables[0], folder / "mlp", out=folder / "last", **ASKED)
    return folder


@pytest.fixture(scope="module")
def worse(tables, releases):
    against = {"baseline": releases / "last" / "summary.json", "fail_if": GATES}
    return graphward.audit(tables[0], releases / "gcn", out=releases / "now", **against, **ASKED)


def test_more_leakage_fails_against_the_baseline(worse, releases):
    before, now = json.loads((releases / "last" / "summary.json").read_text()), worse.summary
    rise = now["leakage"]["precision_at_edges"] - before["leakage"]["precision_at_edges"]
    assert now["change"]["leakage"]["precision_at_edges"] == pytest.approx(rise) and rise > 0.3
    assert {"leakage.precision_at_edges", "leakage.level"} <= set(now["change"]["moved"])
    assert [gate["failed"] for gate in now["gates"]] == [True, False]
    assert now["change"]["baseline"] == before["covers"]
    assert now["covers"]["graph"] == before["covers"]["graph"]
    assert now["covers"]["model"] != before["covers"]["model"]


def test_another_seed_of_the_audit_passes(tables, releases, worse):
    against = {"baseline": releases / "now", "fail_if": [*GATES, "change.leakage.weights.auc>0"]}
    audit = graphward.audit(tables[0], releases / "gcn", seed=1, **against, **ASKED)
    assert audit.passed and audit.summary["change"]["moved"] == []


def test_a_baseline_from_an_earlier_release_is_met_at_its_own_budget():
    before = json.loads((RELEASED / "summary.json").read_text())
    asked = {"effort": "quick", "questions": "theft", "exposes": "scores", "workers": 1}
    audit = graphward.audit("demo", baseline=RELEASED, fail_if="change.theft.kappa>0", **asked)
    change = audit.summary["change"]
    assert audit.passed and change["queries"] == before["theft"]["queries"]
    assert change["figures"]["theft.kappa"]["before"] == before["theft"]["scores"]["kappa"]
    assert abs(change["theft"]["kappa"]) < 0.02


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"effort": "standard"}, "its effort was standard"),
        ({"status": "inconclusive"}, "it is inconclusive"),
        ({"exposes": ["labels"]}, "did not expose probe"),
        ({"leakage": None}, "did not ask about leakage"),
        ({"graph": {"class_names": ["a", "b"]}}, "has the classes a and b"),
        ({"graph": {"nodes": 10**6}}, "has 1,000,000 nodes"),
        ({"schema": 2}, "newer release"),
        ({"target": 3}, "its field target"),
    ],
)
def test_a_baseline_that_is_not_comparable_is_refused(tables, releases, tmp_path, changes, message):
    content = json.loads((releases / "last" / "summary.json").read_text())
    content |= changes | {"graph": content["graph"] | changes.get("graph", {})}
    (tmp_path / "summary.json").write_text(json.dumps(content), encoding="utf-8-sig")
    with pytest.raises(graphward.InputError, match=message):
        graphward.audit(tables[0], releases / "gcn", baseline=tmp_path, **ASKED)


def test_a_gate_on_a_change_needs_a_baseline():
    with pytest.raises(graphward.InputError, match="Give --baseline"):
        graphward.audit("demo", fail_if=GATES)


def test_junit_has_a_case_for_each_gate(worse, releases):
    suite = ElementTree.parse(releases / "now" / "junit.xml").find("testsuite")
    cases = [
        (case.get("name"), case.find("failure") is not None) for case in suite.iter("testcase")
    ]
    assert cases == [(GATES[0], True), (GATES[1], False)]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")


def test_the_markdown_is_short_and_users_text_stays_text(finished, tables, worse, releases):
    for folder in (finished[1], releases / "now"):
        text = (folder / "report.md").read_text(encoding="utf-8")
        tokens = MarkdownIt("commonmark").enable("table").parse(text)
        inline = [child for token in tokens for child in token.children or ()]
        assert {child.type for child in inline} <= {"text", "strong_open", "strong_close"}
        assert f"Graphward audit of {tables[0].name}" in [child.content for child in inline]
        assert len(text) < 5000 and "node<i>" not in text.replace("\\", "")
    assert sum(token.type == "tr_open" for token in tokens) == 3
    assert worse.summary["covers"]["model"] in text and "beyond its error" in text
