"""A surrogate from answers on isolated random rows, for an attacker who has no data.

Nothing tells such an attacker how large real rows are. What ReLUs add to every answer grows with a
row's sum, so as an intercept it would suit rows of the made-up size only. The fit therefore goes
through the answer to an empty row. Smaller rows would be more linear, but a guard can hide their
effect, and behind BatchNorm their slope is not that of real rows.
"""

from collections.abc import Callable

import numpy as np

from graphward.attacks.extraction.kernel import evidence
from graphward.attacks.extraction.kernel.regression import FIXED_RIDGE
from graphward.core.arrays import Array, Features, centred_log, dense, stack_rows

_FEWEST_TO_ANCHOR = 32
_NEARLY_EMPTY = 1e-6  # not zero, which a model that normalises its rows would divide by
_ROUNDED_AWAY = 1e-9
_STEADY = 0.01  # of a logit, the most by which two empty rows' answers may differ


def _regress(x: Features, answers: Array) -> Array:
    """Weights, and the intercept as their last row.

    The rows barely overlap, so the evidence cannot tell signal from noise and the ridge is fixed.
    The weights are then scaled back up by the share of directions that went unseen, or the
    intercept would outvote them on real rows.
    """
    targets = evidence.regression_targets(answers)
    intercept = targets.mean(axis=0)
    is_dual = x.shape[0] < x.shape[1]
    gram = dense(x @ x.T if is_dual else x.T @ x).astype(np.float64)
    ridge = FIXED_RIDGE * gram.trace() / max(x.shape[0], len(gram))
    inverse = evidence.inverse_of(gram + ridge * np.eye(len(gram)))
    centred = targets - intercept
    weights = x.T @ (inverse @ centred) if is_dual else inverse @ (x.T @ centred)
    seen = len(gram) - ridge * inverse.trace()
    return np.vstack([weights * x.shape[1] / seen, intercept])


def linear_map(x: Features, ask: Callable[[Features], Array], *, has_scores: bool) -> Array:
    """One map, for as many queries as `x` has rows. They must all have about the same sum."""
    if not has_scores or x.shape[0] < _FEWEST_TO_ANCHOR:
        return _regress(x, ask(x))
    empty, x = x[-2:] * np.float32(_NEARLY_EMPTY), x[:-2]
    answers = ask(stack_rows([x, empty]))
    matrix, (origin, again) = _regress(x, answers[:-2]), centred_log(answers[-2:])
    is_exact = evidence.shows_logits(answers) and answers[-2:].min() > _ROUNDED_AWAY
    if is_exact and abs(origin - again).max() < _STEADY:
        matrix[:-1] += (matrix[-1] - origin) * x.shape[0] / x.sum()
        matrix[-1] = origin
    return matrix
