from dataclasses import replace

import numpy as np
import pytest

from graphward.access.service import LocalService
from graphward.access.threat import Threat
from graphward.core.arrays import centred_log
from graphward.core.errors import InputError, RunError
from graphward.core.registry import create
from graphward.defenses.guards import METHODS
from graphward.defenses.guards.base import Guard
from graphward.defenses.guards.outputs import Noise, TopLabel
from graphward.models.recipe import Recipe
from graphward.tracks.extraction.guarded import Repeating, best_attack_against, guarded_extraction
from graphward.tracks.extraction.run import run_extraction
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.guards.setup import guard_params, guarded, parse_guards
from graphward.tracks.privacy.run import private_subject


def test_guards_are_read_from_text_and_named_back():
    guards = parse_guards(["noise:sigma=0.5", TopLabel(), " Rate_Limit: queries = 5, seconds=2 "])
    assert guards[:2] == [Noise(sigma=0.5), TopLabel()]
    texts = guard_params(guards)["guards"]
    assert texts == ["noise:sigma=0.5", "top1", "rate-limit:queries=5,seconds=2.0"]
    assert parse_guards(texts) == guards and parse_guards("top1") == [TopLabel()]
    assert parse_guards(None) == [] and guard_params([]) == {}
    assert guard_params(guards) != guard_params(guards[::-1])


def test_a_guard_from_a_file_takes_settings(tmp_path, demo_subject):
    (tmp_path / "own.py").write_text(
        "from graphward.defenses.guards.base import Guard\n"
        "class Flat(Guard):\n"
        "    share: float = 0.1\n"
        "    def start(self, site, client):\n"
        "        return lambda queries, p: (1 - self.share) * p + self.share / site.classes\n"
    )
    service = guarded(demo_subject, parse_guards([f"{tmp_path}/own.py:Flat:share=1"]), 0)
    assert service.lookup(np.arange(3)) == pytest.approx(1 / service.classes)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "nois",
        "noise:0.2",
        "noise:sigma",
        "noise:sigma=-1",
        "noise:sigma=nan",
        "noise:sgma=1",
        "noise:sigma=1,sigma=2",
        "round:bits=0",
        "rate-limit:seconds=0",
        "top1:k=2",
        3,
    ],
)
def test_a_bad_guard_is_an_input_error(text):
    with pytest.raises(InputError):
        parse_guards([text])


def test_a_guard_that_breaks_its_contract_is_named(demo_subject):
    class Short(Guard):
        def start(self, site, client):
            return lambda _, answers: answers[:1]

    with pytest.raises(RunError, match="Short"):
        guarded(demo_subject, [Short()], 0).lookup(np.arange(3))


def test_honest_users_accuracy_is_that_of_the_guarded_answers(demo_subject):
    guards, graph = parse_guards(["misinformation:tau=0.8"]), demo_subject.graph
    served = guarded(demo_subject, guards, 0).lookup(graph.split.test).argmax(1)
    accuracy = (served == graph.y[graph.split.test]).mean()
    before = (demo_subject.test_predictions == graph.y[graph.split.test]).mean()
    record = run_guards(demo_subject, guards, 0)
    assert record.metrics["accuracy"] == pytest.approx(accuracy)
    assert record.metrics["accuracy_drop"] == pytest.approx(before - accuracy) and before > accuracy
    assert record.cost["latency_seconds"] > 0


@pytest.mark.parametrize(
    ("guard", "share"),
    [("rate-limit", 0), ("rate-limit:queries=10", 1), ("prada", 0), ("prada:normality=1", 1)],
)
def test_false_alarms(guard, share, demo_subject):
    assert run_guards(demo_subject, parse_guards(guard), 0).metrics["false_alarms"] == share


def test_a_rate_limit_costs_the_thief_time_and_no_fidelity(demo_subject):
    attack, threat = create("extraction", "mea0", {"recipe.epochs": 10}), Threat(queries=160)
    free, limited = (
        guarded_extraction(demo_subject, attack, threat, 0, guards, independent=False).record
        for guards in ([], parse_guards("rate-limit:queries=40,seconds=86400"))
    )
    assert limited.metrics == free.metrics and limited.id != free.id
    assert limited.details["waited_seconds"] == pytest.approx(3 * 86400)
    assert "3.0 days" in limited.notes[-1]


def test_repeats_halve_the_noise_and_quarter_the_budget(demo_subject):
    service, nodes = guarded(demo_subject, [Noise()], 0), np.arange(500)
    truth, repeating = demo_subject.service.lookup(nodes), Repeating(service, 4, 2003, labels=False)
    once, averaged = (
        (centred_log(own.lookup(nodes)) - centred_log(truth)).std() for own in (service, repeating)
    )
    assert averaged / once == pytest.approx(0.5, rel=0.1) and repeating.cap == 500


@pytest.mark.parametrize(
    ("guard", "tactics"),
    [("noise:sigma=3", ["scores", "top label", "averaged repeats"]), ("top1", ["top label"])],
)
def test_the_best_attack_is_the_worst_case_within_one_budget(guard, tactics, demo_subject):
    record = best_attack_against(demo_subject, parse_guards(guard), Threat(queries=80), 0).record
    assert list(record.details["tactics"]) == tactics
    assert record.metrics["kappa"] == max(
        own["kappa"] for own in record.details["tactics"].values()
    )
    assert record.cost["queries"] == 80 and "independent" in record.controls


def test_no_guard_reads_the_edges_of_a_private_model(demo):
    subject = private_subject(demo, create("privacy", "lapgraph"), Recipe(epochs=10), 0)
    bare = replace(demo, inputs=demo.inputs.without_edges())
    other = replace(subject, graph=bare, service=LocalService(subject.model, bare.inputs), cache={})
    guards = parse_guards(name for name in METHODS if name != "top1")
    answers = [guarded(own, guards, 0).lookup(demo.split.pool[:200]) for own in (subject, other)]
    assert np.array_equal(*answers)


@pytest.mark.parametrize("regime", ["both", "data_free"])
def test_guards_that_keep_labels_share_a_copy_and_get_the_figures_of_their_own(
    demo_subject, regime
):
    attack, copies = create("extraction", "kernel"), []
    threat = Threat(queries=60, regime=regime, answers="labels")
    for names in (["top1"], ["round:bits=2"], ["clip"]):
        guards = parse_guards(names)
        shared = guarded_extraction(demo_subject, attack, threat, 0, guards, independent=False)
        service = guarded(demo_subject, guards, 0)
        own = run_extraction(demo_subject, attack, threat, 0, service=service, independent=False)
        assert shared.surrogate.fingerprint == own.surrogate.fingerprint
        assert shared.record.cost["queries"] == service.client.answered > 0
        copies.append(shared.surrogate)
    # `clip` changes what is submitted, so only a copy from lookups is shared.
    assert (copies[0] is copies[2]) == (regime == "both")
