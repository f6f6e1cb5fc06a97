"""Scores of a choice between two classes, of which the owner acts on the rarer."""

import numpy as np

from graphward.core.arrays import Array


def flagged_class(decisions: Array) -> int:
    """The class of the two that is given less often; at a tie, the second."""
    return int(decisions.mean() <= 0.5)


def detection_scores(is_true: Array, is_flagged: Array, scores: Array) -> dict[str, float]:
    """How well flags and their scores find the true cases. What is undefined is left out."""
    from sklearn.metrics import average_precision_score, roc_auc_score  # slow to import

    found, caught = {}, np.count_nonzero(is_true & is_flagged)
    if is_true.any() and not is_true.all():
        found["auc"] = float(roc_auc_score(is_true, scores))
    if is_true.any():
        found["average_precision"] = float(average_precision_score(is_true, scores))
        found["flagged_recall"] = float(caught / is_true.sum())
    if is_flagged.any():
        found["flagged_precision"] = float(caught / is_flagged.sum())
    return found
