"""Cut an extraction attacker's view out of the private graph."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from graphward.access.view import ExtractionView
from graphward.core.arrays import Array, Features, scale_rows
from graphward.core.errors import RunError
from graphward.core.seeds import stream
from graphward.graph.inputs import Inputs

_TELLING_ENTRIES = 8  # fewer non-zeros than this can be drawn by chance


def _granted(count: int, ratio: float, seed: int, what: str) -> Array:
    """A mask of `ratio` of the items. A larger share holds every smaller one."""
    if ratio in (0, 1):
        return np.full(count, bool(ratio))
    return stream(seed, "view", what).permutation(count) < round(ratio * count)


def extraction_view(
    inputs: Inputs, pool: Array, classes: int, x_ratio: float, a_ratio: float, seed: int
) -> ExtractionView:
    has_features = _granted(inputs.nodes, x_ratio, seed, "features")
    if x_ratio == 1:
        x = inputs.x
    elif x_ratio == 0:
        x = sparse.csr_array(inputs.x.shape, dtype=np.float32)
    elif sparse.issparse(inputs.x):
        x = scale_rows(inputs.x, has_features)
        x.eliminate_zeros()
        x.sort_indices()
    else:
        x = np.where(has_features[:, None], inputs.x, np.float32(0))
    if x_ratio == a_ratio == 1:
        graph = inputs
    else:
        graph = Inputs(x, inputs.edges[:, _granted(inputs.edges.shape[1], a_ratio, seed, "edges")])
    order = stream(seed, "queries").permutation(pool)
    return ExtractionView(graph, has_features, order, classes, x_ratio, a_ratio)


def _row_keys(x: Features) -> Array:
    """A number for each row that equal rows share, however they are stored."""
    weights = stream(0, "row keys").integers(1, 2**63, x.shape[1], dtype=np.uint64) * 2 + 1
    keys, step = [], max(1, 2**22 // x.shape[1]) if not sparse.issparse(x) else x.shape[0] + 1
    for start in range(0, x.shape[0], step):
        rows = sparse.csr_array(x[start : start + step], dtype=np.float32)
        terms = rows.data.view(np.uint32).astype(np.uint64) * weights[rows.indices]
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])[rows.indptr]
        keys.append(np.where(np.diff(rows.indptr) >= _TELLING_ENTRIES, np.diff(sums), 0))
    return np.concatenate(keys) if keys else np.zeros(0, np.uint64)


def screen_for(view: ExtractionView, test: Array) -> Callable[[Inputs], None]:
    """A check that refuses a submitted graph holding a row that only test nodes have."""

    def screen(submitted: Inputs) -> None:
        if submitted.features != view.graph.features:
            raise RunError(f"A submitted graph needs {view.graph.features} features.")
        shared = np.intersect1d(_row_keys(submitted.x), _row_keys(view.graph.x[test]))
        if (shared := shared[shared != 0]).size:
            others = np.delete(_row_keys(view.graph.x), test)
            if not np.isin(shared, others).all():
                raise RunError("The attack submitted a test node's row. Use rows of view.pool.")

    return screen
