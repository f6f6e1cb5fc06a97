"""What an attacker achieves with no answer from the target."""

from functools import cache

from graphward.core.arrays import Array
from graphward.core.cache import Cached
from graphward.targets.defaults import defaults_for
from graphward.targets.subject import Subject
from graphward.tasks.rankings import Rankings
from graphward.tasks.task import task_of

# Two entries, since only a bare array outlasts a restart.
_INDEPENDENT = Cached[Array]("independent", is_portable=True)
_ITS_LISTS = Cached[Rankings]("independent lists", is_portable=True)


def _independent(subject: Subject, labels: int, seed: int) -> tuple[Array, Rankings]:
    """Test predictions and lists of a model that had so many true labels, and no answer."""
    graph, task = subject.graph, task_of(subject.graph)
    model, inputs = defaults_for(graph).independent(subject.recipe, labels, seed), graph.inputs
    predictions = task.output.decide(model.probabilities(inputs, subject.test_examples))
    return predictions, subject.rankings_of(model, inputs)


def controls(
    subject: Subject, queries: int, seed: int, independent: bool, scored: Array | None = None
) -> dict[str, float]:
    """`scored` marks the test examples that the copy was scored on. By default, all."""
    rows = slice(None) if scored is None else scored
    output, target = subject.task.output, subject.test_predictions[rows]
    found = output.baseline(target)
    if independent and queries:
        key, trained = (queries, seed), cache(lambda: _independent(subject, queries, seed))
        predictions = _INDEPENDENT.get(subject.cache, key, lambda: trained()[0])
        scores = output.agreement(target, predictions[rows])
        if type(subject.rankings) is not Rankings:  # which has no lists
            lists = _ITS_LISTS.get(subject.cache, key, lambda: trained()[1])
            scores |= subject.rankings.agreement(lists)
        found |= output.as_control("independent", scores)
    return found
