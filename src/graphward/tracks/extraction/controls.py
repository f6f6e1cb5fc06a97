"""What an attacker achieves with no answer from the target."""

import numpy as np

from graphward.core.arrays import Array
from graphward.core.cache import Cached
from graphward.core.seeds import stream
from graphward.graph.labelled import UNLABELLED
from graphward.models.engine.fitting import balanced, fit
from graphward.targets.subject import Subject
from graphward.tasks.agreement import copy_scores

_INDEPENDENT = Cached[Array]("independent", is_portable=True)


def _independent_predictions(subject: Subject, labels: int, seed: int) -> Array:
    """Test predictions of a model that had so many true labels, and never met the target."""
    graph, split = subject.graph, subject.graph.split
    # Where the pool has too few labels, the control draws on all that are not test nodes'.
    parts = (split.pool, split.validation, split.train)
    nodes = np.concatenate([*map(stream(seed, "control").permutation, parts)])
    nodes = nodes[graph.y[nodes] != UNLABELLED][:labels]
    answers, rng = balanced(graph.y[nodes], graph.classes), stream(seed, "control", labels)
    model = fit(subject.recipe, graph.inputs, nodes, answers, rng)
    return model.logits(graph.inputs, split.test).argmax(axis=1)


def controls(subject: Subject, queries: int, seed: int, independent: bool) -> dict[str, float]:
    target = subject.test_predictions
    found = {"majority": np.bincount(target).max() / len(target)}
    if independent and queries:
        predictions = _INDEPENDENT.get(
            subject.cache, (queries, seed), lambda: _independent_predictions(subject, queries, seed)
        )
        scores = copy_scores(target, predictions, subject.graph.classes)
        found |= {"independent": scores["fidelity"], "independent_kappa": scores["kappa"]}
    return found
