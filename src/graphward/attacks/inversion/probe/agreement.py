"""Hold a ranking from made-up features against LinkTeller's, which is from the real ones.

At one made-up row a neighbour's influence may happen to cancel, or a guard may falsify the answers.
The two rankings then share few of their best pairs.
"""

import numpy as np
from scipy import sparse

from graphward.attacks.inversion.scores import Listed
from graphward.core.arrays import Array

_BEST_PER_SOURCE = 3
_LEAST_SHARED = 0.3
_REFERENCE_WEIGHT = 0.4


def _sources(scores: Listed) -> Array:
    return np.arange(scores.nodes) if scores.sources is None else scores.sources


def _side_by_side(own: Listed, reference: Listed) -> tuple[Array, Array, Array]:
    """The sources that both cover, the pairs of those that either lists, and (2, pairs) scores."""
    sources = np.intersect1d(_sources(own), _sources(reference))
    listed = sparse.triu(own.matrix + reference.matrix, format="coo")
    pairs = np.stack([listed.row, listed.col])
    pairs = pairs[:, np.isin(pairs, sources).any(axis=0)]
    return sources, pairs, np.stack([own.pairs(*pairs), reference.pairs(*pairs)])


def is_contradicted(own: Listed, reference: Listed) -> bool:
    sources, _, scores = _side_by_side(own, reference)
    count = min(_BEST_PER_SOURCE * len(sources), int(np.count_nonzero(scores[1])) // 3)
    first, second = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return len(np.intersect1d(first, second)) < _LEAST_SHARED * count


def combined(own: Listed, reference: Listed) -> Listed:
    """A geometric mean, on the sources that both cover. Their errors are largely independent."""
    sources, pairs, scores = _side_by_side(own, reference)
    if not scores.any(axis=1).all():
        return own
    first, second = (row.clip(min=np.quantile(row[row > 0], 0.1)) / row.max() for row in scores)
    both = first ** (1 - _REFERENCE_WEIGHT) * second**_REFERENCE_WEIGHT
    return Listed(own.nodes, pairs, both).covering(sources).noting(*own.notes, **own.details)


def joined(first: Listed, second: Listed) -> Listed:
    """Two runs of LinkTeller as one. A pair that both cover scores the mean."""
    total = sparse.triu(first.matrix + second.matrix, format="coo")
    pairs, sources = np.stack([total.row, total.col]), [_sources(first), _sources(second)]
    runs = sum(np.isin(pairs, own).any(axis=0) for own in sources)
    both = Listed(first.nodes, pairs, total.data / runs).covering(np.concatenate(sources))
    return both.noting(*first.notes, **first.details)
