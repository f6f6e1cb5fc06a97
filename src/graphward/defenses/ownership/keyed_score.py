"""The keyed test: estimate the secret matrix from a suspect's answers, without using the key.

Under the null hypothesis that estimate is independent of the key, whatever the suspect is. The
key's direction is uniform on a sphere, and so is every decoy's, which makes the ranking exact.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import betainc, betaincinv, softmax

from graphward.core.arrays import Array, centred_log, digest
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.smoothing import Rows

Weighing = Callable[[Array], Array]

_RIDGE_PER_NODE = 1 / 256
_ITERATIONS = 10
_REWEIGHTINGS = 20
_ROUNDING = 1e-5
_WEAKEST = 1e-6  # of the strongest direction that explains, the least that is more than rounding
_ENTRIES_AT_ONCE = 2**20
TIE_WIDTH = 1.25  # in units of the signal's strength
_latest_basis: dict[str, Array] = {}


def directions_of(secret: Secret, features: int, classes: int, name: str = "directions") -> Array:
    """The secret matrix. Its rows sum to zero, since softmax forgets the rest."""
    matrix = secret.normal(name, features, classes)
    return matrix - matrix.mean(axis=1, keepdims=True)


def _explaining(unmarked: Array, *further: Array) -> Array:
    centred = unmarked - unmarked.mean(axis=1, keepdims=True)
    scores = [softmax(sharpness * unmarked, axis=1) for sharpness in (1, 4)]
    return np.column_stack([centred, *scores, np.ones(len(unmarked)), *further])


def _orthonormal(unmarked: Array, *further: Array) -> Array:
    """A basis of what `_explaining` spans. The latest is kept, since a key is tested many times."""
    key = digest(unmarked, *further)
    if (basis := _latest_basis.get(key)) is None:
        columns = _explaining(unmarked, *further)
        squares, axes = np.linalg.eigh(columns.T @ columns)
        is_kept = squares > _WEAKEST**2 * squares[-1]
        basis = columns @ (axes[:, is_kept] / np.sqrt(squares[is_kept]))
        _latest_basis.clear()
        _latest_basis[key] = basis
    return basis


def unexplained(answers: Array, unmarked: Array, *further: Array) -> Array:
    """The suspect's logits, less all that is linear in the unmarked model's logits and scores.

    What is linear in the columns of `further` is taken off too.
    """
    basis = _orthonormal(unmarked, *further)
    # An exact zero comes from rounding or a bare label, and must not outweigh every other answer.
    floor = max(answers[answers > 0].min(initial=0.01) / 2, 1e-30)
    logits = centred_log(answers, floor)
    residual = logits - basis @ (basis.T @ logits)
    # Rounding error would rank by luck like anything else, but is no ground for an accusation.
    return residual * (residual.std() > _ROUNDING * max(logits.std(), 1))


def robustly_unexplained(answers: Array, unmarked: Array, further: Array) -> Array:
    """The same for the second of two classes, by a fit under Cauchy's loss.

    A copy is often close on most nodes and far off on the rest, which must not drown the signal.
    """
    residual = unexplained(answers, unmarked, further)[:, 1]
    return _reweighted(residual, _explaining(unmarked, further))


def unexplained_columns(answers: Array, unmarked: Array, *further: Array) -> Array:
    """The same for columns that each stand alone, in units of each one's own residual.

    A column is explained by the unmarked model's columns, and by its own column of `further`.
    """
    residuals = []
    # With few answers, many columns would explain the signal too.
    shared = unmarked[:, : unmarked.shape[1] * (4 * unmarked.shape[1] <= len(unmarked))]
    for column, own in enumerate(answers.T):
        parts = (part[:, column] for part in (unmarked, *further))
        residuals.append(unexplained_values(own, shared, *parts))
    return np.column_stack(residuals)


def unexplained_values(values: Array, *explaining: Array) -> Array:
    """Less what is linear in `explaining` under Cauchy's loss, and scaled to a spread of one."""
    values, basis = values.astype(np.float64), np.column_stack(explaining).astype(np.float64)
    basis = (basis - basis.mean(axis=0)) / np.maximum(basis.std(axis=0), 1e-30)
    basis = np.column_stack([basis, np.ones(len(values))])
    residual = values - basis @ np.linalg.lstsq(basis, values, rcond=_WEAKEST)[0]
    is_more_than_rounding = residual.std() > _ROUNDING * values.std() + 1e-7 * abs(values).max()
    residual = _reweighted(residual * is_more_than_rounding, basis)
    return np.asarray(residual / max(residual.std(), 1e-30))


def _reweighted(residual: Array, basis: Array) -> Array:
    for _ in range(_REWEIGHTINGS):
        weighted = basis.T * _cauchy_weights(residual)
        gram = weighted @ basis + _ROUNDING * np.eye(len(weighted))
        residual = residual - basis @ np.linalg.solve(gram, weighted @ residual)
    return residual * _cauchy_weights(residual)


def _cauchy_weights(residual: Array) -> Array:
    return 1 / (1 + (residual / max(np.median(abs(residual)), 1e-30)) ** 2)


def ridge_estimate(rows: Rows, residual: Array, weigh: Weighing = np.asarray) -> Array:
    """The matrix that best maps the rows to the residual, by a few conjugate gradient steps."""
    target, ridge = rows.transposed_times(weigh(residual)), _RIDGE_PER_NODE * len(residual)

    def normal_equations(flat: Array) -> Array:
        fitted = weigh(rows.times(flat.reshape(target.shape)))
        return rows.transposed_times(fitted).ravel() + ridge * flat

    operator = LinearOperator((target.size, target.size), normal_equations, dtype=np.float64)
    return cg(operator, target.ravel(), maxiter=_ITERATIONS)[0].reshape(target.shape)


def near_ties(unmarked: Array, strength: float) -> Weighing:
    """Keeps what lies between classes that nearly tie, the only ones that a signal can swap."""
    shares = softmax(unmarked / (TIE_WIDTH * strength), axis=1)
    return lambda values: 4 * shares * (values - (shares * values).sum(axis=1, keepdims=True))


def unexplained_by_labels(answers: Array, unmarked: Array, weigh: Weighing) -> Array:
    """The residuals of the suspect's scores and of its bare labels, in equal parts."""
    parts = [unexplained(answers, unmarked)]
    if parts[0].any():
        parts.append(unexplained(np.eye(answers.shape[1])[answers.argmax(axis=1)], unmarked))
    return np.sum([part / max(weigh(part).std(), 1e-30) for part in parts], axis=0)


def estimate(
    rows: Rows, answers: Array, unmarked: Array, tie_scale: float | None
) -> tuple[Array, Array]:
    """The matrix that the answers suggest, and the residual that it was fitted to.

    `tie_scale` is the strength of a mark in labels, and None for one in scores.
    """
    if tie_scale is None:
        residual = unexplained(answers, unmarked)
        return ridge_estimate(rows, residual), residual
    weigh = near_ties(unmarked, tie_scale)
    residual = unexplained_by_labels(answers, unmarked, weigh)
    return ridge_estimate(rows, residual, weigh), weigh(residual)


def _centred(matrix: Array) -> Array:
    return matrix - matrix.mean(axis=1, keepdims=True)


def cosine(estimate: Array, directions: Array) -> float:
    length = np.linalg.norm(_centred(estimate)) * np.linalg.norm(directions)
    return float((_centred(estimate) * directions).sum() / length) if length > 0 else 0.0


def saturated_scores(rows: Rows, residual: Array, matrices: Array) -> Array:
    """For each of (keys, features, columns), the residual's mean product with its bounded signal.

    A signal that is mostly at its bound is far from linear, and a copy learns that part too.
    """
    scores, step = [], max(_ENTRIES_AT_ONCE // residual.size, 1)
    for part in np.split(matrices, range(step, len(matrices), step)):
        signals = np.tanh(rows.times(np.hstack(list(part))).astype(np.float32))
        scores.append(
            np.einsum("nkc,nc->k", signals.reshape(len(residual), len(part), -1), residual)
        )
    return np.concatenate(scores) / residual.size


def tail(estimate: Array, directions: Array) -> float:
    """The share of all keys whose cosine is at least that of `directions`, by the law below."""
    half = (estimate.shape[0] * (estimate.shape[1] - 1) - 1) / 2
    short_of_one = np.clip((1 - cosine(estimate, directions)) / 2, 0, 1)
    return float(betainc(half, half, short_of_one)) if half else 0.5


def decoy_cosines(estimate: Array, count: int, secret: Secret) -> Array:
    """The cosines of `count` decoy keys, drawn from their exact law without building the keys.

    In k dimensions, (1 + cosine) / 2 of a uniform direction is Beta((k - 1) / 2, (k - 1) / 2).
    """
    dimensions = estimate.shape[0] * (estimate.shape[1] - 1)
    uniform = secret.uniform("decoys", count)
    if not _centred(estimate).any():
        return np.zeros(count)
    if dimensions == 1:
        return np.sign(uniform - 0.5)
    half = (dimensions - 1) / 2
    return 2 * betaincinv(half, half, uniform) - 1
