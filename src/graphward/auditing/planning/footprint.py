"""The memory that an audit will need. The constants are rough fits to benchmarks."""

from typing import NamedTuple

from scipy import sparse

from graphward.auditing.exposes import Exposes
from graphward.auditing.planning.effort import messages
from graphward.core import memory
from graphward.graph.labelled import Graph
from graphward.models.base import Model, WhiteBox
from graphward.models.engine.network import Network
from graphward.tasks.task import task_of

_INTERPRETER_BYTES = 600e6
_REGRESSION_BYTES, _REGRESSED_NODES = 400e6, 2700  # a thief's, and from what size of graph
_SAMPLED_NODES = 100_000  # edge attacks work on a sample past this


class _Bytes(NamedTuple):
    """What an audit holds at its peak, for each of these."""

    feature: int
    message: int
    node: int
    sampled_node: int


_ANY_AUDIT = _Bytes(20, 120, 1000, 12_000)
# A quick one, of classes of nodes with dense features. Only some attackers copy the features.
_QUICK, _QUICK_LOOKUPS = _Bytes(20, 45, 300, 6000), _Bytes(8, 45, 300, 0)


def _bytes_for(graph: Graph, effort: str, exposes: Exposes | None) -> _Bytes:
    task, inputs = task_of(graph), graph.inputs
    is_plain = task.answers_for_nodes and graph.predicts == "classes" and inputs.kinds is None
    if effort != "quick" or not is_plain or sparse.issparse(inputs.x):
        return _ANY_AUDIT
    return _QUICK_LOOKUPS if exposes and exposes <= {"labels", "scores"} else _QUICK


def needed_bytes(
    graph: Graph, effort: str, exposes: Exposes | None, model: Model | None = None
) -> float:
    """The peak of one process. Without a model, for the default target."""
    inputs, each = graph.inputs, _bytes_for(graph, effort, exposes)
    sent = messages(inputs)
    needed = _INTERPRETER_BYTES + each.feature * inputs.x.size + each.message * sent
    needed += each.node * inputs.nodes
    if inputs.is_collection:  # no edge is attacked, and a module gets a few graphs at a time
        return needed + _REGRESSION_BYTES
    needed += _REGRESSION_BYTES * min(inputs.nodes / _REGRESSED_NODES, 1) ** 2
    needed += each.sampled_node * min(inputs.nodes, _SAMPLED_NODES)
    if isinstance(model, WhiteBox) and not isinstance(model, Network):
        # A PyG module takes dense features, and holds a few vectors for every message.
        widths = [min(values.shape) for values in model.weights().values() if values.ndim == 2]
        needed += 4 * 2 * inputs.nodes * inputs.features + 4 * 3 * sent * max(widths, default=1)
    return needed


def require_memory(
    graph: Graph, effort: str, exposes: Exposes | None, model: Model | None = None
) -> None:
    needed, fix = needed_bytes(graph, effort, exposes, model), ""
    if (least := needed_bytes(graph, "quick", frozenset({"scores"}), model)) < 0.8 * needed:
        fix = f" With --effort quick --exposes scores, it would need about {least / 1e9:,.1f} GB."
    memory.require(
        needed,
        f"An audit of {graph.inputs.nodes:,} nodes and {graph.inputs.edges.shape[1]:,} edges",
        f"Use a larger machine, or audit a part of the graph.{fix}",
    )
