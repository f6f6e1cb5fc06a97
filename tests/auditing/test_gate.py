import functools

import pytest

from graphward import InputError
from graphward.auditing.findings.gate import FIGURES, parse_gate
from graphward.reporting.audit.summary import QUESTIONS, Summary
from graphward.reporting.audit.task_fields import foreign_fields


@pytest.fixture
def judge(finished):
    def failed(condition, **changes):
        content = finished[0].summary
        changes = {"theft__level": "high", "theft__intervals": {}} | changes
        for path, value in changes.items():
            *inner, last = path.split("__")
            functools.reduce(dict.get, inner, content)[last] = value
        return parse_gate(condition, QUESTIONS).judge(Summary.model_validate(content)).failed

    return failed


@pytest.mark.parametrize(
    ("condition", "fails"),
    [
        ("theft.kappa>0.85", False),
        ("theft.kappa >= .85", True),
        (" Theft.Kappa<8.6e-1 ", True),
        ("theft.kappa<=0.84", False),
        ("theft.kappa==0.85", True),
        ("theft.kappa!=0.85", False),
        ("theft.kappa>-1", True),
    ],
)
def test_comparisons(judge, condition, fails):
    assert judge(condition, theft__kappa=0.85) is fails


@pytest.mark.parametrize(
    ("level", "fails"), [("low", False), ("moderate", False), ("high", True), ("unknown", True)]
)
def test_levels(judge, level, fails):
    assert judge("leakage.level>=high", leakage__level=level) is fails


def test_a_weak_test_fails_its_gate(judge):
    assert judge("theft.kappa>0.85", theft__kappa=0.5, theft__level="unknown")
    assert judge("theft.kappa>0.95", theft__kappa=0.9, theft__intervals={"kappa": [0.7, 0.99]})
    assert not judge("theft.kappa>0.95", theft__kappa=0.9, theft__intervals={"kappa": [0.8, 0.94]})


def test_an_attacker_who_is_not_exposed_passes(judge):
    assert not judge("leakage.embeddings.auc>0.5")
    assert judge("leakage.embeddings.auc>0.5", leakage__embeddings__exposed=True)


def test_true_and_false(judge):
    assert judge("theft.working_copy==true", theft__working_copy=True)
    assert not judge("ownership.provable==False", ownership__provable=True, ownership__level="low")


def test_every_figure_that_a_gate_accepts_is_in_the_file(finished):
    for figure in (name for name in FIGURES if foreign_fields("node").isdisjoint(name.split("."))):
        value = finished[0].summary
        for name in figure.split("."):
            value = value and value[name]
        assert value is None or isinstance(value, str if name == "level" else int | float)
    assert {"theft.fidelity", "leakage.auc", "leakage.probes.no_model.auc"} <= FIGURES.keys()


def test_a_missing_figure_fails(judge):
    assert judge("leakage.weights.auc>1", leakage__weights__auc=None)
    assert judge("defenses.recommended.accuracy_drop>1", defenses__recommended=None)


def test_a_failed_run_fails_the_gates_that_rest_on_it(judge):
    failed = [{"question": "theft", "run": "kernel", "reason": "Broken."}]
    assert judge("theft.kappa>1", failed=failed)
    assert judge("defenses.undefended.theft_kappa>1", failed=failed)
    assert not judge("leakage.auc>1", failed=failed)


def test_no_copy_settles_only_the_budgets_that_were_tried(judge):
    none = {"theft__queries_to_copy": None, "theft__queries": 1000}
    assert not judge("theft.queries_to_copy<1000", **none)
    assert judge("theft.queries_to_copy<1001", **none)
    assert judge("theft.queries_to_copy>5", **none)
    assert judge("theft.queries_to_copy<5", theft__queries_to_copy=None, theft__queries=None)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("theft.kappa", "in quotes"),
        ("theft.kappa=0.8", "Cannot read"),
        ("theft.kappa>nan", "Cannot read"),
        ("theft.kappa>0,85", "Cannot read"),
        ("theft.kappa>85", "0.85 for 85%"),
        ("theft.attack>1", "names no figure"),
        ("theft.level>1", "mixes a level"),
        ("theft.kappa>high", "mixes a level"),
        ("theft>1", "names no figure"),
        ("leakage.auc>0.9", "not asked"),
    ],
)
def test_conditions_that_cannot_work_are_refused(condition, message):
    with pytest.raises(InputError, match=message):
        parse_gate(condition, ["theft"])
