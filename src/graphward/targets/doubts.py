"""Signs that a loaded model is not called as its owner trained it."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphward.core.errors import GraphwardError
from graphward.graph.inputs import Inputs
from graphward.targets.subject import Subject
from graphward.tasks.agreement import confusion, why_inconclusive
from graphward.tasks.classes import Classes

_CLEARLY = 3  # standard errors of a difference on the same nodes


def _doubt(subject: Subject) -> str | None:
    """Why the loaded model is probably not the one that its owner trained."""
    from graphward.targets.expected import LIKELY_CAUSES, likely_causes

    if not isinstance(subject.task.output, Classes):  # only classes can come in another order
        return next((f"{doubt} {likely_causes(subject.graph)}" for doubt in subject.doubts), None)
    graph, predicted = subject.graph, subject.test_predictions
    truth = graph.y[graph.split.test]
    counts = confusion(truth, predicted, graph.classes)
    doubt = next(iter(subject.doubts), None)
    rows, columns = linear_sum_assignment(counts, maximize=True)
    renamed = rows[np.argsort(columns)][predicted]
    right = (predicted == truth).mean()
    gain = (renamed == truth).mean() - right
    if gain > 0.2 and len(truth) >= 30 and not why_inconclusive(truth, renamed, graph.classes):
        return (
            f"{doubt or ''} With its outputs in another order the model would be right on "
            f"{(renamed == truth).mean():.1%} of test {subject.task.level.name}s, "
            f"not {right:.1%}. "
            f"Its columns are read as the classes {', '.join(graph.class_names[:12])}."
        ).strip()
    return doubt and f"{doubt} {LIKELY_CAUSES}"


def _lacks_reverse_edges(subject: Subject) -> str | None:
    """A warning, where a user's classifier of nodes does clearly better with both directions."""
    graph, model, inputs = subject.graph, subject.model, subject.graph.inputs
    is_plain = subject.task.answers_for_nodes and graph.predicts == "classes" and not inputs.kinds
    if not is_plain or model is None or model.kind != "user" or (given := inputs.given) is None:
        return None
    has_values = given.weight is not None or given.attributes is not None or given.extras
    if has_values or given.matrix or given.index.shape[1] > 1.5 * inputs.edges.shape[1]:
        return None
    nodes, truth = subject.test_examples, subject.test_truth
    try:
        both = model.probabilities(Inputs(inputs.x, inputs.edges, extras=inputs.extras), nodes)
    except GraphwardError:
        return None
    is_right, would_be = (
        subject.test_predictions == truth,
        subject.task.output.decide(both) == truth,
    )
    if would_be.sum() - is_right.sum() <= _CLEARLY * np.sqrt(np.sum(would_be != is_right)):
        return None
    return (
        "The edges are listed in one direction, and your model gets them so. With both directions "
        f"it would be right on {would_be.mean():.1%} of test nodes, not {is_right.mean():.1%}. If "
        "it is served with both, list both, or add them with --preprocess."
    )


def doubts_about(subject: Subject) -> list[str]:
    return list(filter(None, (_doubt(subject), _lacks_reverse_edges(subject))))
