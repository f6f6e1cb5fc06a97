"""How long an audit will take, before it starts. The constants are rough fits to benchmarks."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from graphward.attacks.inversion.influence import DEFAULT_QUERIES
from graphward.auditing.planning.effort import load
from graphward.auditing.steps import Step
from graphward.core.errors import GraphwardError
from graphward.core.methods import work_of
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, Model
from graphward.models.engine.network import Network
from graphward.targets.subject import Subject
from graphward.tracks.inversion.run import DEFAULT

_SECONDS_PER_PAIR = 4e-8
_SECONDS_PER_TRAINING = 0.2  # of the built-in GCN, on a graph of Cora's size
_SECONDS_PER_LOAD = 0.05  # the same for each unit of load, once the graph has left the cache
_SECONDS_PER_POOLED_TRAINING = 0.35  # on whole graphs, of that size in all
_SECONDS_PER_PROBE = 4e-4  # of guarding and reading its answers
_SHARED_PASS = 0.1  # what a probe of one node pays for, since far-apart ones share a pass
_CLASSES_TO_DOUBLE = 110  # the work of fitting answers
_TACTICS, _TACTICS_ON_GRAPHS = 1.5, 4  # what the best theft against a guard costs, in thefts
_MOST_NODES_EDITED = 50_000
_MOST_RUNS, _TIMING_SECONDS = 6, 0.2


def _timed(run: Callable[[], object]) -> float:
    """Time that went to other processes does not count."""
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    return min(time.perf_counter() - wall, time.process_time() - cpu) or time.perf_counter() - wall


def _least_time(run: Callable[[], object]) -> float:
    """The first run also prepares the graph, and one short run is at the mercy of the machine."""
    run()
    times = [_timed(run)]
    while 1 + len(times) < _MOST_RUNS and sum(times) < _TIMING_SECONDS:
        times.append(_timed(run))
    return min(times)


def _edited_seconds(model: Model, inputs: Inputs) -> float:
    """Attacks run a module on edited features, for which its first product is kept."""
    nodes = np.arange(0, inputs.nodes - _MOST_RUNS, 16)
    edits = (Edit(nodes, inputs.x[nodes + 1 + at]) for at in range(_MOST_RUNS))
    answers = model.edited_logits(inputs, edits)
    return _least_time(lambda: next(answers))


def forward_seconds(subject: Subject) -> float | None:
    """One timed pass of the model over the whole graph. A server is not asked."""
    if (model := subject.model) is None:
        return None
    inputs = subject.graph.inputs
    if timed := getattr(model, "forward_seconds", None):
        if model.reach(inputs) and 1000 < inputs.nodes <= _MOST_NODES_EDITED:
            with suppress(GraphwardError):
                return min(float(timed), _edited_seconds(model, inputs))
        return float(timed)
    asked = subject.test_examples if subject.graph.links else None  # none answers for all pairs
    return _least_time(lambda: model.logits(inputs, asked))


def training_seconds(inputs: Inputs) -> float:
    """Of the built-in GCN."""
    size = max(load(inputs), 0.5)
    if inputs.is_collection:
        return max(_SECONDS_PER_POOLED_TRAINING * size**0.58, _SECONDS_PER_LOAD * size)
    return max(_SECONDS_PER_TRAINING * size**0.7, _SECONDS_PER_LOAD * size)


def fitting_seconds(subject: Subject) -> float:
    """Of a thief's or a control's fit. On nodes, it reads no more than its few examples reach."""
    inputs = subject.graph.inputs
    if not subject.task.answers_for_nodes:
        return training_seconds(inputs)
    return _SECONDS_PER_TRAINING * max(load(inputs), 0.5) ** 0.4


def step_seconds(step: Step, subject: Subject, forward: float) -> float:
    """The work that the step's method expects, at the prices of this graph and this model."""
    inputs, track, chosen = subject.graph.inputs, step.track.create(), step.attack or step.remedy
    fitting = fitting_seconds(subject)
    if chosen is None or step.route == "no_data":
        return fitting
    method, limits = chosen.create(), getattr(track, "limits", DEFAULT)
    work, retrains = work_of(method, step.queries), getattr(method, "retrains", False)
    training = training_seconds(inputs) if retrains or chosen.kind == "privacy" else fitting
    pairs = inputs.nodes**2 / 2
    reading = _SECONDS_PER_PAIR * (pairs if pairs <= limits.exact_pairs else limits.sampled_pairs)
    seconds = work.seconds + work.trainings * training
    seconds *= 1 + subject.graph.classes / _CLASSES_TO_DOUBLE
    seconds += work.passes * forward + work.pair_readings * reading
    if step.attacker == "probes":
        probes = min(inputs.nodes, (limits.queries or DEFAULT_QUERIES) / inputs.nodes)
        is_shared = probes == inputs.nodes and subject.model and subject.model.reach(inputs)
        return seconds + probes * (
            forward * (_SHARED_PASS if is_shared else 1) + _SECONDS_PER_PROBE
        )
    if step.attacker and track.edge_free:
        control = 4 * fitting if isinstance(subject.model, Network) else max(fitting, 200 * forward)
        return 2 * seconds + (control if step.attacker == "weights" else 0)
    tactics = _TACTICS_ON_GRAPHS if inputs.is_collection else _TACTICS
    return tactics * seconds if getattr(track, "worst_case", False) else seconds
