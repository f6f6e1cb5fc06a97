import numpy as np
import pytest
from rare_class import THRESHOLD, rare_class_data, scores, trained
from sklearn import metrics

import graphward
from graphward.core import registry
from graphward.graph.loading import load_graph
from graphward.models.recipe import Recipe
from graphward.targets.resolve import open_subject
from graphward.targets.subject import default_subject
from graphward.tasks.classes import Classes
from graphward.tracks.experiment import Choice, Experiment, track
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.target.cost import defense_cost, reseeded_controls
from graphward.tracks.target.run import target_scores
from graphward.tracks.workspace import Workspace

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")


def expected(is_true, is_flagged, score):
    return {
        "auc": metrics.roc_auc_score(is_true, score),
        "average_precision": metrics.average_precision_score(is_true, score),
        "flagged_recall": metrics.recall_score(is_true, is_flagged),
        "flagged_precision": metrics.precision_score(is_true, is_flagged),
        "accuracy": metrics.accuracy_score(is_true, is_flagged),
        "macro_f1": metrics.f1_score(is_true, is_flagged, average="macro"),
    }


def only(found, wanted):
    return {name: found[name] for name in wanted}


@pytest.mark.parametrize("rare", [0, 1])
def test_the_flagged_class_is_the_targets_rarer_one_and_stays_so(rare):
    data = rare_class_data(rare=rare)
    model = trained(data)
    subject = open_subject(load_graph(data), model, {"threshold": THRESHOLD})
    test = subject.test_examples
    is_true, second = data.y.numpy()[test] == rare, scores(model, data)[test]

    def by_hand(second):
        return expected(is_true, (second >= THRESHOLD) == rare, second if rare else 1 - second)

    was = by_hand(second)
    assert only(target_scores(subject), was) == pytest.approx(was)

    # This defense makes the flagged class the common one.
    shifted = np.clip(second + (0.28 if rare else -0.68), 0, 1).astype(float)
    assert ((shifted >= THRESHOLD) == rare).mean() > 0.5
    now, changed = by_hand(shifted), ((second >= THRESHOLD) != (shifted >= THRESHOLD)).sum()
    wanted = now | {f"{name}_drop": was[name] - now[name] for name in now}
    wanted["changed_decisions"] = changed / len(test)
    wanted["changed_flagged"] = changed / ((second >= THRESHOLD) == rare).sum()
    found = defense_cost(subject, np.column_stack([1 - shifted, shifted]))
    assert only(found, wanted) == pytest.approx(wanted)


def test_what_is_undefined_is_left_out():
    output, none, some = Classes(("a", "b")), np.zeros(4, int), np.array([0, 0, 0, 1])
    answers = np.full((4, 2), 0.5)
    assert "flagged_precision" not in output.owner_scores(some, answers, none, some)
    assert output.owner_scores(none, answers, some, some).keys() == {
        "accuracy",
        "macro_f1",
        "flagged_precision",
    }
    assert output.changes(none, some, none) == {"changed_decisions": 0.25}
    assert Classes(("a", "b", "c")).changes(some, none, some) == {"changed_decisions": 0.25}


@pytest.fixture(scope="module")
def subject():
    graph = load_graph(rare_class_data())
    model = default_subject(graph, Recipe(epochs=20)).model
    return open_subject(graph, model, {"threshold": THRESHOLD})


def test_guards_and_marks_report_the_decisions_that_they_change(subject):
    noised = run_guards(subject, [registry.create("guards", "noise", {"sigma": 1})], 0).metrics
    assert noised["changed_decisions"] == pytest.approx(1 - noised["fidelity"])
    assert noised["changed_flagged"] > noised["changed_decisions"] > 0 < noised["auc_drop"]
    keyed = run_protect(subject, registry.create("ownership", "keyed", {"queries": 50}), 0).record
    assert keyed.metrics["changed_decisions"] == keyed.metrics["flagged_recall_drop"] == 0
    assert "reseeded_changed_decisions" not in keyed.controls
    retrained = run_protect(subject, registry.create("ownership", "random-wm"), 0).record
    assert only(retrained.controls, reseeded_controls(subject)) == reseeded_controls(subject)
    assert 0 < retrained.controls["reseeded_changed_decisions"] < 0.5


def test_private_training_is_compared_as_train_would_write_it(subject, tmp_path):
    def run(compares):
        defense = Choice.of("privacy", "lapgraph", {"epsilon": 6})
        experiment = Experiment(track=track("privacy", compares=compares), seed=0, defense=defense)
        assert experiment.track.create().needs_target(experiment) == compares
        return experiment.track.create().run(experiment, Workspace(subject.graph, subject))

    plain, record = run(False), run(True)
    assert not [name for name in {**plain.metrics, **plain.controls} if "changed" in name]
    assert plain.id != record.id
    data = rare_class_data()
    graphward.train(
        data, privacy="lapgraph", epsilon=6, seed=0, settings={"epochs": 20}, out=tmp_path / "m"
    )
    served = graphward.Guarded(tmp_path / "m", data, []).lookup(subject.test_examples)
    changed = served.argmax(axis=1) != (subject.test_probabilities[:, 1] >= THRESHOLD)
    assert record.metrics["changed_decisions"] == pytest.approx(changed.mean())
    assert {"reseeded_changed_decisions", "reseeded_changed_flagged"} < record.controls.keys()
