"""Scores of one labelling against another."""

import numpy as np

from graphward.core.arrays import Array
from graphward.tasks.flagged import flagged_class

WORKING_COPY_KAPPA = 0.85
NEAR_CONSTANT = 0.995  # the share of one class above which a target says next to nothing


def confusion(reference: Array, predicted: Array, classes: int) -> Array:
    """Counts, with a row for each class of the reference."""
    cells = np.bincount(reference * classes + predicted, minlength=classes * classes)
    return cells.reshape(classes, classes)


def _by_class(reference: Array, predicted: Array, classes: int) -> tuple[Array, Array, Array]:
    """For each class in use: how often both labellings give it, the first does, and the second."""
    parts = reference[reference == predicted], reference, predicted
    counts = np.stack([np.bincount(part, minlength=classes) for part in parts])
    both, first, second = counts[:, counts.any(axis=0)]
    return both, first, second


def kappa(reference: Array, predicted: Array, classes: int) -> float:
    """Cohen's κ. A constant labelling shows no agreement beyond chance, and gets zero."""
    if not np.ptp(reference) or not np.ptp(predicted):
        return 0.0
    both, first, second = _by_class(reference, predicted, classes)
    total, by_chance = len(reference), int(first @ second)
    return (total * int(both.sum()) - by_chance) / (total**2 - by_chance)


def task_scores(truth: Array, predicted: Array, classes: int) -> dict[str, float]:
    """Accuracy, and macro averages over the classes that either labelling uses."""
    right, present, given = _by_class(truth, predicted, classes)
    return {
        "accuracy": float((truth == predicted).mean()),
        "macro_f1": float(np.mean(2 * right / (present + given))),
        "precision": float(np.mean(right / np.maximum(given, 1))),
        "recall": float(np.mean(right / np.maximum(present, 1))),
    }


def copy_scores(target: Array, copy: Array, classes: int) -> dict[str, float]:
    """Fidelity and κ; and for two classes, the Jaccard overlap of the flagged sets.

    The flagged class is the one that the target gives less often.
    """
    scores = {"fidelity": float((target == copy).mean()), "kappa": kappa(target, copy, classes)}
    if classes == 2:
        flagged = flagged_class(target)
        by_target, by_copy = target == flagged, copy == flagged
        if either := (by_target | by_copy).sum():
            scores["flagged_overlap"] = float((by_target & by_copy).sum() / either)
    return scores


def agreement_by_class(target: Array, copy: Array, classes: int) -> list[float | None]:
    """For each class, the share of the target's predictions of it that the copy repeats."""
    counts = confusion(target, copy, classes)
    return [float(row[own] / row.sum()) if row.any() else None for own, row in enumerate(counts)]


def why_inconclusive(truth: Array, target: Array, classes: int) -> str | None:
    """Why an audit of these predictions would mean nothing, or None if it would."""
    share = np.bincount(target).max() / len(target)
    if share >= NEAR_CONSTANT:
        return f"The target is near-constant: it gives one class to {share:.1%} of test nodes."
    shares = confusion(truth, target, classes) / len(truth)
    rows, columns = shares.sum(axis=1), shares.sum(axis=0)
    chance = rows @ columns
    # The spread of accuracy when predictions are shuffled among the nodes.
    variance = (chance + chance**2 - (rows * columns) @ (rows + columns)) / max(len(truth) - 1, 1)
    if shares.trace() - chance <= 1.645 * np.sqrt(max(variance, 0)) + 1e-12:
        return (
            f"The target is no better than chance: it is right on {shares.trace():.1%} of "
            f"{len(truth):,} test nodes, and luck alone gives about {chance:.1%}."
        )
    return None
