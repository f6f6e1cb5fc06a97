import warnings
from dataclasses import replace

import numpy as np
import pytest

from graphward.access.threat import Threat
from graphward.core import registry
from graphward.core.errors import NotApplicableError
from graphward.graph.loading import load_graph
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject, local_subject
from graphward.tasks.classes import Classes
from graphward.tracks.extraction.run import run_extraction, run_extractions
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.inversion.run import run_inversion
from graphward.tracks.joint.run import run_joint
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.privacy.run import run_private_training
from graphward.tracks.verify.run import Claim, run_verify

THREAT = Threat()


@pytest.fixture(scope="module")
def subject():
    return default_subject(load_graph("demo"), Recipe(epochs=5))


def declining(kind, name):
    class Declining(type(registry.create(kind, name))):
        def supports_task(self, task):
            return not isinstance(task.output, Classes)

    return Declining()


def test_a_method_that_declines_the_task_is_not_run(subject):
    thief, guard = declining("extraction", "mea0"), declining("guards", "noise")
    mark = declining("ownership", "keyed")
    key = run_protect(subject, registry.create("ownership", "keyed", {"queries": 50}), 0).key
    records = [
        run_extraction(subject, thief, THREAT, 0).record,
        next(run_extractions(subject, [(thief, THREAT, 0)])).record,
        run_inversion(subject, declining("inversion", "link-stealing"), 0).record,
        run_guards(subject, [guard], 0),
        run_protect(subject, mark, 0).record,
        run_verify(Claim(subject.graph, mark, key), subject.model),
        run_joint(subject, thief, THREAT, 0),
        run_joint(subject, registry.create("extraction", "mea0"), THREAT, 0, guards=[guard]),
    ]
    for record in records:
        assert record.status == "not_applicable"
        assert record.reason == "The method Declining does not support this task."
        assert not record.cost.get("queries")
    with pytest.raises(NotApplicableError, match="does not support"):
        run_private_training(subject.graph, declining("privacy", "lapgraph"), Recipe(), 0)


def test_a_method_that_does_not_say_supports_node_classes_alone(subject):
    with warnings.catch_warnings(action="error"):

        class Older(type(registry.create("guards", "redirection"))):
            supports: int = 0
            supports_task: bool = False

    assert subject.task.admits(Older())
    assert not replace(subject.task, level=object()).admits(Older())
    assert not replace(subject.task, output=object()).admits(Older())


def test_a_subject_decides_by_its_threshold(subject):
    graph = replace(subject.graph, class_names=("no", "yes"))
    answers = np.array([[0.9, 0.1], [0.8, 0.2], [0.4, 0.6]])
    for threshold, expected in ((None, [0, 0, 1]), (0.2, [0, 1, 1])):
        task = local_subject(graph, subject.model, {}, threshold=threshold).task
        assert task.output.decide(answers).tolist() == expected


@pytest.mark.filterwarnings("error")
def test_scores_follow_their_definitions_with_unused_and_constant_classes():
    rng = np.random.default_rng(0)
    for _ in range(60):
        classes, size = rng.choice([2, 3, 40]), rng.choice([1, 2, 25, 300])
        truth, guess = (rng.integers(rng.integers(classes) + 1, size=size) for _ in range(2))
        used = np.union1d(truth, guess)
        is_true, is_guessed = truth[:, None] == used, guess[:, None] == used
        hits, actual, claimed = (is_true & is_guessed).sum(0), is_true.sum(0), is_guessed.sum(0)
        right, chance = hits.sum() / size, actual @ claimed / size**2
        output = Classes(tuple(map(str, range(classes))))
        assert output.quality(truth, guess) | output.beyond_chance(truth, guess) == pytest.approx(
            {
                "accuracy": right,
                "macro_f1": (2 * hits / (actual + claimed)).mean(),
                "precision": (hits / np.maximum(claimed, 1)).mean(),
                "recall": (hits / np.maximum(actual, 1)).mean(),
                "kappa": 0 if chance == 1 else (right - chance) / (1 - chance),
            },
            abs=1e-12,
        )
