"""What an attacker knows. What its threat model hides is absent from these objects."""

from dataclasses import dataclass

from graphward.core.arrays import Array, Features
from graphward.graph.inputs import Inputs
from graphward.models.base import WhiteBox


@dataclass(frozen=True, eq=False)
class ExtractionView:
    graph: Inputs  # the granted edges, and features with zeros in place of every hidden row
    has_features: Array  # for each node, whether its row is granted
    pool: Array  # the nodes that may be looked up, in the seed's shared random order
    classes: int
    x_ratio: float
    a_ratio: float


@dataclass(frozen=True, eq=False)
class InversionView:
    """Each optional field is None unless the attack declares that it knows it."""

    nodes: int
    classes: int
    x: Features | None = None
    y: Array | None = None  # -1 where the label is unknown
    known_edges: Array | None = None
    model: WhiteBox | None = None  # a copy that holds no cached graph
