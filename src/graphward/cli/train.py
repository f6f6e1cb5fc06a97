"""`graphward train`."""

from typing import Any

from graphward.cli import options as shared
from graphward.cli.options import Option, flags_of, required, with_flags
from graphward.cli.running import call, show
from graphward.graph.options import GraphOptions


@with_flags(
    graph=required(shared.GRAPH),
    out=required(shared.OUT),
    arch=Option(str, "gcn, sage, gat, gin or mlp.", default="gcn"),
    privacy=Option(str, "noisy-aggregation, lapgraph, edgerand or gradient-noise."),
    epsilon=shared.EPSILON,
    **shared.RUN_FLAGS,
    **flags_of(GraphOptions),
)
def command(as_json: bool, **flags: Any) -> None:
    """Train a built-in model, privately if asked, and write its folder."""
    show(call("train", flags), as_json)
