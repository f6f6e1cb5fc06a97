"""What an attacker achieves with no answer from the target."""

import numpy as np

from graphward.core.arrays import Array
from graphward.core.cache import Cached
from graphward.core.seeds import stream
from graphward.graph.labelled import UNLABELLED
from graphward.models.engine.fitting import fit
from graphward.targets.subject import Subject
from graphward.tasks.task import task_of

_INDEPENDENT = Cached[Array]("independent", is_portable=True)


def _independent_predictions(subject: Subject, labels: int, seed: int) -> Array:
    """Test predictions of a model that had so many true labels, and never met the target."""
    graph, task = subject.graph, task_of(subject.graph)
    split, inputs = task.level.split(graph), task.level.visible(graph)
    # Where the pool has too few labels, the control draws on all that are not test nodes'.
    parts = (split.pool, split.validation, split.train)
    nodes = np.concatenate([*map(stream(seed, "control").permutation, parts)])
    nodes = nodes[graph.y[nodes] != UNLABELLED][:labels]
    answers, rng = task.training_answers(graph, nodes), stream(seed, "control", labels)
    model = fit(subject.recipe, inputs, nodes, answers, rng)
    return task.output.decide(model.probabilities(inputs, split.test))


def controls(subject: Subject, queries: int, seed: int, independent: bool) -> dict[str, float]:
    output, target = subject.task.output, subject.test_predictions
    found = output.baseline(target)
    if independent and queries:
        predictions = _INDEPENDENT.get(
            subject.cache, (queries, seed), lambda: _independent_predictions(subject, queries, seed)
        )
        scores = output.agreement(target, predictions)
        found |= {"independent": scores["fidelity"], "independent_kappa": scores["kappa"]}
    return found
