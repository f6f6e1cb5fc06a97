"""Gaussian-process regression under a mixture of kernels, weighted by the answers alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import lapack

from graphward.attacks.extraction.kernel.logistic import softmax_duals
from graphward.core.arrays import Array, centred_log

_FEW_ANSWERS = 250
HANDFUL = 50  # of answers, under which their evidence is mostly luck
_GUESS, _QUIET = 6.0, 0.1
_NEGLIGIBLE = 1e-5
LABEL_SCALE = 100.0  # the prior variance of a logit that is seen only through its label
_INTERCEPT_VARIANCE = 1.0  # relative to the answers' mean square


def cholesky(matrix: Array) -> Array:
    """A kernel matrix's factor, with as little added to its diagonal as makes one exist."""
    for jitter in 10.0 ** np.arange(-6, 3):
        lifted = matrix.copy().T  # symmetric, and now in the order that LAPACK wants
        np.fill_diagonal(lifted, (1 + jitter) * matrix.diagonal() + 1e-30)
        factor, failed = lapack.dpotrf(lifted, lower=True, overwrite_a=True)
        if not failed:
            break
    return factor


def inverse_of(matrix: Array) -> Array:
    return torch.cholesky_inverse(torch.from_numpy(cholesky(matrix))).numpy().T


def solved(matrix: Array, targets: Array) -> Array:
    return lapack.dpotrs(cholesky(matrix), targets, lower=True)[0]


def _combine(grams: Mapping[str, Array], weights: Mapping[str, float], constant: float) -> Array:
    size = len(next(iter(grams.values())))
    total = np.full((size, size), constant)
    for name, weight in weights.items():
        if grams[name].ndim == 1:
            total[np.diag_indices(size)] += weight * grams[name]
        else:
            total += weight * grams[name]
    return total


def _mean_diagonal(gram: Array) -> float:
    return float((gram if gram.ndim == 1 else gram.diagonal()).mean())


def weigh(
    grams: Mapping[str, Array], targets: Array, steps: int = 16, guess: float = 0
) -> dict[str, float]:
    """Kernel weights that maximise the marginal likelihood, by MacKay's fixed-point updates.

    A vector among `grams` is a diagonal: noise. Kernels that explain nothing are left out.
    The guess that the kernels explain alike, and noise little, counts as `guess` answers.
    """
    power = float(np.square(targets).mean()) or 1.0
    sizes = {name: size for name, gram in grams.items() if (size := _mean_diagonal(gram)) > 0}
    weights = {name: power / size / len(sizes) for name, size in sizes.items()}
    guessed = {name: own * _QUIET ** (2 - grams[name].ndim) for name, own in weights.items()}
    if len(targets) > _FEW_ANSWERS * 3 // 2:
        # Each step is cubic in the answers, so most are taken on a part of them.
        part = np.linspace(0, len(targets) - 1, _FEW_ANSWERS).astype(np.int64)
        some = {name: gram[np.ix_(*[part] * gram.ndim)] for name, gram in grams.items()}
        found, steps = weigh(some, targets[part], steps), 4
        weights = {name: max(found.get(name, 0), 1e-3 * start) for name, start in weights.items()}
    for _ in range(steps):
        inverse = inverse_of(_combine(grams, weights, _INTERCEPT_VARIANCE * power))
        duals = inverse @ targets
        seen = (duals @ duals.T / targets.shape[1]).astype(np.float32)
        expected = inverse.astype(np.float32)
        for name in list(weights):
            gram = grams[name]
            pair = (seen, expected) if gram.ndim == 2 else (seen.diagonal(), expected.diagonal())
            explained, allowed = (float(np.vdot(part, gram)) for part in pair)
            explained += guess * guessed[name] / weights[name] ** 2
            allowed += guess / weights[name]
            weights[name] *= float(np.clip(explained / max(allowed, 1e-30), 0.1, 10))
            if gram.ndim == 2 and weights[name] * sizes[name] < _NEGLIGIBLE * power:
                del weights[name]
    return weights


def log_evidence(grams: Mapping[str, Array], weights: Mapping[str, float], targets: Array) -> float:
    """The log marginal likelihood of centred targets, up to a constant."""
    power = float(np.square(targets).mean()) or 1.0
    factor = cholesky(_combine(grams, weights, _INTERCEPT_VARIANCE * power))
    whitened = lapack.dtrtrs(factor, targets, lower=True)[0]
    per_class = np.square(whitened).sum() / 2 / targets.shape[1] + np.log(factor.diagonal()).sum()
    return -float(per_class) * (targets.shape[1] - 1)


class Solution(NamedTuple):
    """Predicted logits are intercept + the sum over kernels of weight × K(·, queried) × duals."""

    weights: dict[str, float]
    duals: Array
    intercept: Array


def shows_logits(answers: Array) -> bool:
    """False where labels, rounding or underflow have put many entries on one floor."""
    floor = answers.min()
    return floor > 0 and (answers == floor).sum() <= max(1, 0.05 * answers.size)


def regression_targets(answers: Array) -> Array:
    if shows_logits(answers):
        return centred_log(answers, floor=1e-300)
    return answers - 1 / answers.shape[1]


def solve(kernels: Mapping[str, Array], answers: Array) -> Solution:
    """Regress the logits where the answers show them, and classify where they do not."""
    targets = regression_targets(answers)
    sizes = np.square(targets).mean(axis=1).astype(np.float32)
    grams = {**kernels, "noise": np.ones(len(targets), np.float32)}
    # Large logits are where a network departs most from a linear map, and where it matters least.
    # But an answer's own size would explain too much of a few answers, or of two classes.
    if answers.shape[1] > 2 and len(answers) > _FEW_ANSWERS:
        grams["relative noise"] = sizes
    constant = _INTERCEPT_VARIANCE * float(sizes.mean())
    weights = weigh(grams, targets, guess=_GUESS * max(1 - len(answers) / HANDFUL, 0))
    if shows_logits(answers):
        duals = solved(_combine(grams, weights, constant), targets)
    else:
        weights = {name: weight for name, weight in weights.items() if name in kernels}
        signal = sum(weight * _mean_diagonal(grams[name]) for name, weight in weights.items())
        scale = LABEL_SCALE / (signal or 1)
        weights = {name: weight * scale for name, weight in weights.items()}
        constant = LABEL_SCALE
        duals = softmax_duals(_combine(grams, weights, constant), answers)
    weights = {name: weight for name, weight in weights.items() if name in kernels}
    return Solution(weights, duals, constant * duals.sum(axis=0))
