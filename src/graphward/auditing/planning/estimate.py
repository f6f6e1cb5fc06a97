"""What an audit will take, before it starts. The constants are rough fits to benchmarks."""

import time

from graphward.attacks.inversion.influence import DEFAULT_QUERIES
from graphward.auditing.planning.effort import load, messages
from graphward.auditing.runs import Run, attacker_of
from graphward.core import memory
from graphward.graph.inputs import Inputs
from graphward.models.base import WhiteBox
from graphward.models.engine.network import Network
from graphward.targets.subject import Subject
from graphward.tracks.inversion.run import DEFAULT

_INTERPRETER_BYTES = 600e6
_SECONDS_PER_PAIR = 3e-8
_SECONDS_PER_TRAINING = 0.25  # of the built-in GCN, for each unit of load
_SECONDS_PER_ANSWER = 3e-7
_SECONDS_PER_THOUSAND = 2.0  # queries of kernel extraction


def needed_bytes(inputs: Inputs, subject: Subject | None = None) -> float:
    """The peak of one process. Without a subject, for the default target."""
    entries, sent = inputs.x.size, messages(inputs)
    needed = _INTERPRETER_BYTES + 4 * 5 * entries + 120 * sent + 1000 * inputs.nodes
    needed += 12_000 * min(inputs.nodes, 100_000)  # edge attacks work on a sample past this
    model = subject.model if subject else None
    if isinstance(model, WhiteBox) and not isinstance(model, Network):
        # A PyG module takes dense features, and holds a few vectors for every message.
        widths = [min(values.shape) for values in model.weights().values() if values.ndim == 2]
        needed += 4 * 2 * inputs.nodes * inputs.features + 4 * 3 * sent * max(widths, default=1)
    return needed


def require_memory(inputs: Inputs, subject: Subject | None = None) -> None:
    memory.require(
        needed_bytes(inputs, subject),
        f"An audit of {inputs.nodes:,} nodes and {inputs.edges.shape[1]:,} edges",
        "Use a larger machine, or audit a part of the graph.",
    )


def forward_seconds(subject: Subject) -> float | None:
    """One timed pass of the model over the whole graph. A server is not asked."""
    if subject.model is None:
        return None
    if timed := getattr(subject.model, "forward_seconds", None):
        return float(timed)
    subject.model.logits(subject.graph.inputs)  # the first pass also prepares the graph
    started = time.perf_counter()
    subject.model.logits(subject.graph.inputs)
    return time.perf_counter() - started


def _inversion_seconds(run: Run, inputs: Inputs, forward: float, training: float) -> float:
    limits, attacker = run.limits or DEFAULT, attacker_of(run.method)
    pairs = inputs.nodes**2 / 2
    seconds = _SECONDS_PER_PAIR * (pairs if pairs <= limits.exact_pairs else limits.sampled_pairs)
    if attacker == "probes":
        probes = min(inputs.nodes, (limits.queries or DEFAULT_QUERIES) / inputs.nodes)
        return seconds + probes * (forward + _SECONDS_PER_ANSWER * inputs.nodes)
    if run.method == "weights":
        seconds *= 2.5  # its pair classifier reads many signals
    elif attacker == "weights":
        seconds = 3 * seconds + 3 * dict(run.settings).get("steps", 100) * forward
    if run.edge_free and attacker:
        return 2 * seconds + (max(training, 200 * forward) if attacker == "weights" else 0)
    return seconds


def run_seconds(run: Run, subject: Subject, forward: float) -> float:
    inputs = subject.graph.inputs
    training = _SECONDS_PER_TRAINING * max(load(inputs), 0.5) ** 0.7
    if run.task == "invert":
        return _inversion_seconds(run, inputs, forward, training)
    if run.route is None or run.route == "no_data":
        return training
    # Choosing queries is quadratic in their number or worse, and hardly depends on the graph.
    queries = run.threat.allowance(len(subject.graph.split.test))
    regression = _SECONDS_PER_THOUSAND * (queries / 1000) ** 1.5 * (run.method == "kernel")
    tactics = 2 if run.question == "defenses" else 1
    return tactics * (regression + 0.8 * training)
