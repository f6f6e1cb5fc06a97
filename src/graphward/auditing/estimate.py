"""What an audit will take, worked out before it starts. Times are rough: within about twofold."""

import time

from graphward.auditing.effort import load
from graphward.auditing.runs import Run, attacker_of
from graphward.core import memory
from graphward.graph.inputs import Inputs
from graphward.models.base import WhiteBox
from graphward.models.network import Network
from graphward.tracks.inversion import Limits
from graphward.tracks.subject import Subject

_INTERPRETER_BYTES = 600e6
_SECONDS_PER_PAIR = 1e-8
_SECONDS_PER_TRAINING = 0.25  # of the built-in GCN, for each unit of load
_PASSES_PER_TRAINING = 600  # 200 epochs, with a backward pass at twice a forward one


def needed_bytes(inputs: Inputs, subject: Subject | None = None) -> float:
    """The peak of one process. Without a subject, for the default target."""
    entries, messages = inputs.x.size, 2 * inputs.edges.shape[1] + inputs.nodes
    needed = _INTERPRETER_BYTES + 4 * 8 * entries + 200 * messages + 1500 * inputs.nodes
    model = subject.model if subject else None
    if isinstance(model, WhiteBox) and not isinstance(model, Network):
        # A PyG module takes dense features, and holds a few vectors for every message.
        widths = [min(values.shape) for values in model.weights().values() if values.ndim == 2]
        needed += 4 * 2 * inputs.nodes * inputs.features + 4 * 3 * messages * max(widths, default=1)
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


def run_seconds(run: Run, inputs: Inputs, limits: Limits, forward: float) -> float:
    size = load(inputs)
    training = _SECONDS_PER_TRAINING * max(size, 0.5) ** 0.8
    if run.task != "invert":
        return (
            training * {"score": 1, "steal": 1.5, "defend": 2, "accuse": 3, "acquit": 2}[run.task]
        )
    pairs = inputs.nodes**2 / 2
    seconds = _SECONDS_PER_PAIR * (pairs if pairs <= limits.exact_pairs else limits.sampled_pairs)
    if attacker_of(run.method) == "probes":
        queries = min(cap for cap in (run.cap, limits.queries, 2e8) if cap is not None)
        seconds += forward * min(inputs.nodes, queries / inputs.nodes)
    elif attacker_of(run.method) == "weights":
        passes = 0 if run.method == "weights" else _PASSES_PER_TRAINING
        seconds += forward * (passes + _PASSES_PER_TRAINING * run.edge_free / 2)
    return seconds * (2 if run.edge_free and attacker_of(run.method) else 1)
