"""A surrogate from answers on isolated random rows, for an attacker who has no data.

Nothing tells such an attacker how large real rows are. So the fit goes through the answer to an
empty row, and is taken from rows so small that the target is still linear there.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from graphward.attacks.extraction.kernel import evidence
from graphward.attacks.extraction.kernel.regression import FIXED_RIDGE
from graphward.core.arrays import Array, Features, dense, stack_rows

_PILOT_ROWS = 4
_FEWEST_TO_CALIBRATE = 16
_NEARLY_EMPTY = 1e-6  # not zero, which a model that normalises its rows would divide by
_MOVE = 0.2  # of a logit: small enough to be linear, and far above rounding
_STEADY = 0.01  # of a pilot row's move, the most by which two empty rows' answers differ
_SIZES = (1e-3, 1e4)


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


def _size(values: Array) -> float:
    return float(np.sqrt(np.square(values).mean()))


def linear_map(x: Features, ask: Callable[[Features], Array], *, has_scores: bool) -> Array:
    """One map, for as many queries as `x` has rows. All rows must have about the same sum."""
    if not has_scores or x.shape[0] < _FEWEST_TO_CALIBRATE:
        return _regress(x, ask(x))
    empty, x = x[-2:] * np.float32(_NEARLY_EMPTY), x[:-2]
    pilot = ask(stack_rows([empty, x[:_PILOT_ROWS]]))
    logits = evidence.regression_targets(pilot)
    origin, moves = logits[0], logits[2:] - logits[0]
    if not evidence.shows_logits(pilot) or _size(logits[1] - origin) >= _STEADY * _size(moves):
        # A guard or saturation hides small moves, or the model ignores a row's size.
        return _regress(x, np.concatenate([pilot[2:], ask(x[_PILOT_ROWS:])]))
    size = np.float32(np.clip(_MOVE / _size(moves), *_SIZES))
    x = x * size
    answers = np.concatenate([softmax(origin + size * moves, axis=1), ask(x[_PILOT_ROWS:])])
    matrix = _regress(x, answers)
    if evidence.shows_logits(answers):
        # What all rows add to the empty row's answer grows with a row's sum.
        matrix[:-1] += (matrix[-1] - origin) * x.shape[0] / x.sum()
        matrix[-1] = origin
    return matrix
