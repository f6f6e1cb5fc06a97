"""Cut an extraction attacker's view out of the private graph."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from graphward.access.view import ExtractionView
from graphward.core.arrays import Array, Features, scale_rows
from graphward.core.errors import RunError
from graphward.core.seeds import stream
from graphward.graph.inputs import Inputs

# A row is beyond chance with a pattern of non-zeros this unlikely, or with this many fractions.
_TELLING_NATS = 40
_TELLING_FRACTIONS = 8


def granted(count: int, ratio: float, seed: int, what: str, least: int = 0) -> Array:
    """A mask of `ratio` of the items. A larger share holds every smaller one."""
    if ratio == 0 or ratio >= 1:
        return np.full(count, bool(ratio))
    return stream(seed, "view", what).permutation(count) < max(round(ratio * count), least)


def extraction_view(
    inputs: Inputs, pool: Array, classes: int, x_ratio: float, a_ratio: float, seed: int
) -> ExtractionView:
    has_features = granted(inputs.nodes, x_ratio, seed, "features")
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
        graph = inputs.without_extras()
    else:
        edges = inputs.edges[:, granted(inputs.edges.shape[1], a_ratio, seed, "edges")]
        kinds = inputs.kinds
        graph = Inputs(
            x, edges, kinds=kinds.with_edges(edges) if kinds and kinds.labelled else None
        )
    order = stream(seed, "queries").permutation(pool)
    return ExtractionView(graph, has_features, order, classes, x_ratio, a_ratio)


def _row_keys(x: Features) -> Array:
    """A number for each row that equal rows share, or zero for a row that chance could repeat."""
    features = x.shape[1]
    weights = stream(0, "row keys").integers(1, 2**63, features, dtype=np.uint64) * 2 + 1
    keys = [np.zeros(0, np.uint64)]
    step = x.shape[0] + 1 if sparse.issparse(x) else max(1, 2**22 // features)
    for start in range(0, x.shape[0], step):
        rows = sparse.csr_array(x[start : start + step], dtype=np.float32)
        terms = rows.data.view(np.uint32).astype(np.uint64) * weights[rows.indices]
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])[rows.indptr]
        fractions = np.diff(np.concatenate([[0], np.cumsum(rows.data % 1 != 0)])[rows.indptr])
        filled = np.diff(rows.indptr)
        patterns = gammaln(features + 1) - gammaln(filled + 1) - gammaln(features - filled + 1)
        is_telling = (patterns > _TELLING_NATS) | (fractions >= _TELLING_FRACTIONS)
        keys.append(np.where(is_telling, np.diff(sums), 0))
    return np.concatenate(keys)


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
