"""A graph as a PyG `Data`."""

from typing import Any

import numpy as np

from graphward.core.arrays import dense
from graphward.core.memory import require
from graphward.graph.inputs import GivenEdges
from graphward.graph.labelled import Graph


def to_data(graph: Graph, *, with_features: bool = True) -> Any:
    """A copy with dense features, the split as masks, and the edges that a user's model gets."""
    import torch
    from torch_geometric.data import Data

    inputs, split = graph.inputs, graph.split
    require(
        8 * inputs.nodes * inputs.features * with_features,
        f"A dense copy of {inputs.nodes:,} x {inputs.features:,} features",
        "Use fewer feature columns.",
    )
    given = inputs.given or GivenEdges(inputs.edge_index)
    arrays = {
        "x": dense(inputs.x) if with_features else None,
        "edge_index": given.index,
        "edge_weight": given.weight,
        "edge_attr": given.attributes,
        "y": graph.y,
    }
    for name, nodes in (("train", split.train), ("val", split.validation), ("test", split.test)):
        arrays[f"{name}_mask"] = np.isin(np.arange(inputs.nodes), nodes)
    tensors = {name: torch.tensor(array) for name, array in arrays.items() if array is not None}
    data = Data(**tensors, class_names=list(graph.class_names), node_ids=graph.ids.tolist())
    if not with_features:
        data.num_nodes = inputs.nodes
    if graph.feature_names is not None:
        data.feature_names = list(graph.feature_names)
    return data
