"""What an attacker achieves with no answer from the target."""

from collections.abc import Iterable

import numpy as np

from graphward.core.arrays import Array
from graphward.core.seeds import stream
from graphward.graph.labelled import UNLABELLED
from graphward.models.fitting import Lesson, balanced, fit_many
from graphward.tracks.agreement import copy_scores
from graphward.tracks.subject import Subject


def train_independent(subject: Subject, label_counts: Iterable[int], seed: int) -> None:
    """Keep the test predictions of models that had so many true labels and never met the target."""
    graph, split = subject.graph, subject.graph.split
    wanted = sorted(
        {n for n in label_counts if n and ("independent", n, seed) not in subject.shared}
    )
    if not wanted:
        return
    # Where the pool has too few labels, the control draws on all that are not test nodes'.
    shuffled = map(stream(seed, "control").permutation, (split.pool, split.validation, split.train))
    nodes: Array = np.concatenate([*shuffled])
    nodes = nodes[graph.y[nodes] != UNLABELLED]
    lessons = [
        Lesson(nodes[:n], balanced(graph.y[nodes[:n]], graph.classes), stream(seed, "control", n))
        for n in wanted
    ]
    for count, model in zip(wanted, fit_many(subject.recipe, graph.inputs, lessons), strict=True):
        subject.shared["independent", count, seed] = model.logits(graph.inputs, split.test).argmax(
            1
        )


def controls(subject: Subject, queries: int, seed: int, independent: bool) -> dict[str, float]:
    target = subject.test_predictions
    found = {"majority": np.bincount(target).max() / len(target)}
    if independent and queries:
        train_independent(subject, [queries], seed)
        predictions = subject.shared["independent", queries, seed]
        scores = copy_scores(target, predictions, subject.graph.classes)
        found |= {"independent": scores["fidelity"], "independent_kappa": scores["kappa"]}
    return found
