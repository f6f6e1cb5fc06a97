"""Kernel logistic regression, by conjugate gradients in the kernel's own inner product.

A step then takes one product with the kernel, and no factor of it.
"""

from collections.abc import Callable

import numpy as np
import torch

from graphward.core.arrays import Array

_STEPS = 60
_HALVINGS = 20
_SETTLED = 1e-6  # of the loss, the gain under which a step is the last
_LEAST_LOGIT = -50.0  # keeps subnormal numbers, which are slow, out of the products


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second))


def _fit(logits: Array, duals: Array, wanted: Array) -> tuple[Array, float]:
    """The probabilities, and the loss with its prior."""
    lowered = logits - logits.max(axis=0)
    odds = np.exp(np.maximum(lowered, _LEAST_LOGIT))
    totals = odds.sum(axis=0)
    odds /= totals
    loss = _dot(wanted.sum(axis=0), np.log(totals)) - _dot(wanted, lowered)
    return odds, loss + _dot(duals, logits) / 2


def _product_with(kernel: Array) -> Callable[[Array], Array]:
    """NumPy's BLAS repacks the kernel for every product, which takes longer than a few rows do."""
    held = torch.from_numpy(np.ascontiguousarray(kernel, dtype=np.float32))
    return lambda rows: (torch.from_numpy(rows) @ held).numpy()


def softmax_duals(kernel: Array | Callable[[Array], Array], answers: Array) -> Array:
    """The duals, for a kernel matrix or for its product with (classes, answers) on the left."""
    times = kernel if callable(kernel) else _product_with(kernel)
    # A row per class: sums over a handful of classes are several times slower along the last axis.
    wanted = np.ascontiguousarray(answers.T, dtype=np.float32)
    # `image` is the kernel's product with `direction`, as `logits` is with `duals`.
    duals, logits, direction, image, last = np.zeros((5, *wanted.shape), dtype=np.float32)
    (shares, loss), last_size = _fit(logits, duals, wanted), np.inf
    for _ in range(_STEPS):
        slope = shares - wanted + duals
        gradient = times(slope)
        if (size := _dot(slope, gradient)) <= 0:
            break
        kept = max(size - _dot(last, gradient), 0) / last_size
        kept *= kept * _dot(direction, gradient) < size  # or the sum would lead uphill
        direction, image = kept * direction - slope, kept * image - gradient
        weighted = shares * image
        means = weighted.sum(axis=0)
        curvature = max(_dot(weighted, image) - _dot(means, means), 0) + _dot(direction, image)
        if curvature <= 0:
            break
        step = -_dot(direction, gradient) / curvature
        for _ in range(_HALVINGS):
            tried = logits + step * image, duals + step * direction
            shares, lower = _fit(*tried, wanted)
            if lower < loss:
                break
            step /= 2
        if not lower < (1 - _SETTLED) * loss:
            break
        (logits, duals), loss, last, last_size = tried, lower, slope, size
    return duals.T.astype(np.float64)
