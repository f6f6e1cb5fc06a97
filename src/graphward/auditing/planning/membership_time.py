"""What the steps of a plan will take, where those of membership share their references."""

from collections.abc import Sequence

from graphward.auditing.planning.effort import load
from graphward.auditing.planning.estimate import fitting_seconds, step_seconds, training_seconds
from graphward.auditing.steps import Step
from graphward.targets.subject import Subject
from graphward.tracks.inference.training import is_trained_here

_IN_A_BATCH, _UNDER_NOISE = 0.5, 3.0  # in trainings of the built-in GCN alone
_FITS_PER_ATTACK = 3
_INNOCENTS = 2  # built-in models, which each set of references brings with it
_BATCHED_LOAD = 8  # past which a batch is no quicker than its models one by one
_PASSES_PER_TRAINING = 250  # of a user's module: 200 epochs, on the part that is trained on


def _reference_seconds(step: Step, subject: Subject, forward: float) -> float:
    training = training_seconds(subject.graph.inputs)
    if step.defense and "epsilon" in step.defense.given:
        return _UNDER_NOISE * training
    is_module = subject.model is not None and not is_trained_here(subject)
    is_own = subject.own_training is not None or (is_module and not step.access.stand_ins)
    if is_own and not step.defense:
        return max(training, _PASSES_PER_TRAINING * forward)
    is_batched = not subject.graph.links and load(subject.graph.inputs) < _BATCHED_LOAD
    return training * (_IN_A_BATCH if is_batched else 1)


def seconds_of_steps(steps: Sequence[Step], subject: Subject, forward: float) -> dict[Step, float]:
    """The first attack that needs a set of references pays for them."""
    seconds, trained = {}, set()
    for step in steps:
        if step.track.name != "inference" or not (count := step.create_attack().references):
            seconds[step] = step_seconds(step, subject, forward)
            continue
        seconds[step] = _FITS_PER_ATTACK * fitting_seconds(subject)
        if (step.defense, count) not in trained:
            trained.add((step.defense, count))
            seconds[step] += count * _reference_seconds(step, subject, forward)
            seconds[step] += _INNOCENTS * training_seconds(subject.graph.inputs)
    return seconds
