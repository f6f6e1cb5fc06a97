"""From answers on some rows to a surrogate."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from graphward.attacks.extraction.kernel import evidence
from graphward.attacks.extraction.kernel.filters import FILTERS, USUAL, Smoothed
from graphward.core.arrays import Array

_AXES = 64
_TRIAL_ANSWERS = 150
_KEPT_SHARE = 0.003  # of the explained variance, for a filter to pass the trial
_MOST_KEPT = 5


def principal_axes(smoothed: Smoothed, rng: Generator) -> Array:
    """The main directions of the smoothed features, each as long as their spread along it.

    Training builds weights out of feature rows, so these directions are the likeliest in them.
    """
    features = smoothed.x.shape[1]
    axes = rng.standard_normal((features, min(_AXES, features)), dtype=np.float32)
    for _ in range(2):
        along = smoothed.times(USUAL, axes)
        axes = np.linalg.qr(smoothed.transposed_times(USUAL, along - along.mean(axis=0)))[0]
    along = smoothed.times(USUAL, axes)
    along -= along.mean(axis=0)
    variances, rotation = np.linalg.eigh(along.T @ along)
    return axes @ rotation * np.sqrt(np.maximum(variances, 0) / (variances.max() or 1))


def likely_filters(smoothed: Smoothed, nodes: Array, answers: Array) -> list[str]:
    """The filters that explain some of the answers, found cheaply on a part of them."""
    part = np.unique(np.linspace(0, len(nodes) - 1, _TRIAL_ANSWERS).astype(np.int64))
    grams = {name: rows @ rows.T for name, rows in smoothed.rows([*FILTERS], nodes[part]).items()}
    noisy = {**grams, "noise": np.ones(len(part), dtype=np.float32)}
    weights = evidence.weigh(noisy, evidence.regression_targets(answers[part]))
    shares = {name: weights.get(name, 0) * gram.trace() for name, gram in grams.items()}
    best = sorted(shares, key=lambda name: -shares[name])[:_MOST_KEPT]
    kept = [name for name in best if shares[name] > _KEPT_SHARE * sum(shares.values())]
    return list(dict.fromkeys([*kept, USUAL]))


def regress(
    rows: Mapping[str, Array], reach: Mapping[str, Array], axes: Array | None, answers: Array
) -> dict[str, Array]:
    """The maps of a `KernelModel`.

    `rows` holds each filter's features on the answered nodes, and `reach` what some filters make
    of a constant there, which is how a layer's bias shows in an answer.
    """
    parts = {f"{name} rows": values for name, values in rows.items()}
    parts |= {f"{name} bias": values for name, values in reach.items()}
    leading = next(iter(rows))
    if axes is not None:
        parts[f"{leading} axes"] = rows[leading] @ axes
    # The intercept takes the mean, which would otherwise drown the rest in single precision.
    means = {name: values.mean(axis=0) for name, values in parts.items()}
    parts = {name: values - means[name] for name, values in parts.items()}
    solution = evidence.solve({name: part @ part.T for name, part in parts.items()}, answers)

    shape = (rows[leading].shape[1] + 1, answers.shape[1])
    maps = {"own": np.zeros(shape)}
    maps["own"][-1] = solution.intercept
    for name, weight in solution.weights.items():
        coefficients = weight * (parts[name].T @ solution.duals)
        maps["own"][-1] -= means[name] @ coefficients
        filter_name, role = name.split()
        matrix = maps.setdefault(filter_name, np.zeros(shape))
        if role == "bias":
            matrix[-1] += coefficients[0]
        else:
            matrix[:-1] += axes @ coefficients if role == "axes" else coefficients
    return maps
