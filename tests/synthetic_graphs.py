"""Graphs of any size from the demo's block model, for tests and benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphward.core.arrays import dense
from graphward.core.errors import InputError
from graphward.core.files import output_folder
from graphward.core.memory import require
from graphward.core.seeds import stream
from graphward.graph.draft import Draft, finish
from graphward.graph.labelled import Graph
from graphward.graph.synthetic import CLASSES, draw_blocks, draw_edges

_MEAN_DEGREE = 10
_FEATURES = 128


def synthetic_graph(nodes: int, seed: int = 0) -> Graph:
    """A graph with mean degree 10, 128 dense features and five homophilous classes."""
    if nodes < 50:
        raise InputError(f"A synthetic graph of {nodes} nodes is too small. Ask for 50 or more.")
    require(2000 * nodes, f"A synthetic graph of {nodes:,} nodes", "Ask for fewer nodes.")
    rng = stream(seed, "synthetic")
    y, communities = draw_blocks(nodes, 100, rng)
    centres = 0.2 * rng.standard_normal((communities.max() + 1, _FEATURES), dtype=np.float32)
    x = rng.standard_normal((nodes, _FEATURES), dtype=np.float32)
    of_classes = 0.08 * rng.standard_normal((CLASSES, _FEATURES), dtype=np.float32)
    for start in range(0, nodes, 2**16):
        part = slice(start, start + 2**16)
        x[part] += centres[communities[part]]
        x[part] += of_classes[y[part]]
    draft = Draft(
        name=f"synthetic-{nodes}",
        x=x,
        edges=draw_edges(y, communities, nodes * _MEAN_DEGREE // 2, rng),
        y=y,
        feature_names=tuple(f"f{column}" for column in range(_FEATURES)),
        keeps_edges=False,
    )
    return finish(draft)


def write_parquet(graph: Graph, folder: Path | str) -> None:
    """Write `nodes.parquet` and `edges.parquet`, with each edge once, into a new folder."""
    inputs = graph.inputs
    require(8 * inputs.nodes * inputs.features, "A table of these features", "Use a smaller graph.")
    names = graph.feature_names or [f"f{column}" for column in range(inputs.features)]
    numbered = np.array_equal(graph.ids, np.arange(inputs.nodes).astype(str))
    ids = np.arange(inputs.nodes) if numbered else graph.ids
    table = pd.DataFrame(dense(inputs.x), columns=list(names), copy=False)
    table.insert(0, "id", ids)
    table.insert(1, "label", np.array([*graph.class_names, ""])[graph.y])
    edges = pd.DataFrame({"source": ids[inputs.edges[0]], "target": ids[inputs.edges[1]]})
    with output_folder(folder) as staging:
        table.to_parquet(staging / "nodes.parquet", index=False, use_dictionary=False)
        edges.to_parquet(staging / "edges.parquet", index=False)
