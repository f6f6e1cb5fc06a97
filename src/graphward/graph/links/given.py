"""The held-out pairs of a PyG `Data`, as `RandomLinkSplit` writes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphward.core.arrays import Array, dense
from graphward.core.errors import InputError
from graphward.graph.links.holding import Holding
from graphward.graph.saved import as_array


def holding_of(values: Mapping[str, Any], nodes: int, origin: str) -> Holding:
    """What a graph's other attributes say about its test pairs."""

    def edges(key: str) -> Array:
        index = dense(as_array(values.get(key, np.zeros((2, 0), np.int64)), f"{origin}, {key!r}"))
        is_whole = index.ndim == 2 and len(index) == 2 and index.dtype.kind in "iu"
        if not is_whole or ((index < 0) | (index >= nodes)).any():
            raise InputError(
                f"{origin}, {key!r} does not list pairs of its nodes. Give two rows of whole "
                f"numbers from 0 to {nodes - 1}."
            )
        return index.astype(np.int64)

    if "pos_edge_label_index" in values:
        return Holding(edges("pos_edge_label_index"), edges("neg_edge_label_index"))
    if "edge_label_index" not in values:
        return Holding()
    index = edges("edge_label_index")
    labels = dense(as_array(values.get("edge_label", np.ones(index.shape[1])), origin))
    if (
        labels.shape != index.shape[1:]
        or labels.dtype.kind not in "biuf"
        or not (labels >= 0).all()
    ):
        raise InputError(
            f"{origin}, 'edge_label' does not fit 'edge_label_index'. Give each pair 1 for a link "
            "or 0 for none."
        )
    return Holding(index[:, labels > 0], index[:, labels == 0])
