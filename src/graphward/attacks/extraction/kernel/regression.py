"""From answers on some rows to a surrogate."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator

from graphward.attacks.extraction.kernel import evidence, labels
from graphward.attacks.extraction.kernel.filters import USUAL, Smoothed, filters_for, tile_width
from graphward.core.arrays import Array

_AXES = 64
_TRIAL_ANSWERS = 150
_KEPT_SHARE = 0.003  # of the explained variance, for a filter to pass the trial
_MOST_KEPT = 5
_MARGIN = 10.0  # nats of evidence
FIXED_RIDGE = 0.1


def principal_axes(smoothed: Smoothed, rng: Generator) -> Array:
    """The main directions of the smoothed features, each as long as their spread along it.

    Training builds weights out of feature rows, so these directions are the likeliest in them.
    """
    features = smoothed.features
    start = rng.standard_normal((features, min(_AXES, features)), dtype=np.float32)
    return smoothed.once("axes", [start], lambda: _axes_from(smoothed, start))


def _axes_from(smoothed: Smoothed, axes: Array) -> Array:
    def scattered(some: Array) -> Array:
        along = smoothed.times(USUAL, some)
        along -= along.mean(axis=0)
        return smoothed.transposed_times(USUAL, along)

    def by_tiles(axes: Array) -> Array:
        step = tile_width(smoothed.graph.nodes)
        starts = range(0, axes.shape[1], step)
        return np.hstack([scattered(axes[:, start : start + step]) for start in starts])

    for _ in range(2):
        axes = np.linalg.qr(by_tiles(axes))[0]
    variances, rotation = np.linalg.eigh(axes.T @ by_tiles(axes))
    return axes @ rotation * np.sqrt(np.maximum(variances, 0) / (variances.max() or 1))


def with_axes(rows: Array, along_axes: Array) -> Array:
    """Centred rows whose kernel is half that of the features and half that of their main axes."""
    halves = [half - half.mean(axis=0) for half in (rows, along_axes)]
    return np.hstack([half / (np.linalg.norm(half) or 1) for half in halves])


def likely_filters(smoothed: Smoothed, axes: Array, nodes: Array, answers: Array) -> list[str]:
    """The filters that explain the answers, best first, found cheaply on a part of them.

    With few answers some filter fits by luck, so each step away from the usual one must earn it.
    """
    if labels.are_labels(answers):
        return labels.likely_filters(smoothed, axes, nodes, answers)
    part = np.unique(np.linspace(0, len(nodes) - 1, _TRIAL_ANSWERS).astype(np.int64))
    targets = evidence.regression_targets(answers[part])
    noise = {"noise": np.ones(len(part), dtype=np.float32)}
    grams = {}
    for name, rows in smoothed.rows(filters_for(smoothed.graph), nodes[part]).items():
        balanced = with_axes(rows, rows @ axes)
        grams[name] = balanced @ balanced.T

    def fitted(names: Sequence[str], steps: int) -> tuple[float, dict[str, float]]:
        some = {**{name: grams[name] for name in names}, **noise}
        weights = evidence.weigh(some, targets, steps)
        return evidence.log_evidence(some, weights, targets), weights

    alone = {name: fitted([name], 6)[0] - _MARGIN * (name != USUAL) for name in grams}
    best = max(alone, key=lambda name: alone[name])
    together, weights = fitted([*grams], 16)
    if together - 2 * _MARGIN < alone[best]:
        return [best]
    shares = {name: weights.get(name, 0) for name in grams}
    ranked = sorted(shares, key=lambda name: -shares[name])[:_MOST_KEPT]
    kept = [name for name in ranked if shares[name] > _KEPT_SHARE * sum(shares.values())]
    return list(dict.fromkeys([best, *kept]))


def regress(
    rows: Mapping[str, Array], reach: Mapping[str, Array], axes: Array, answers: Array
) -> dict[str, Array]:
    """The maps of a `KernelModel`.

    `rows` holds each filter's features on the answered nodes, and `reach` what some filters make
    of a constant there, which is how a layer's bias shows in an answer.
    """
    if labels.are_labels(answers):
        return labels.classify(rows, axes, answers)
    parts = {f"{name} rows": values for name, values in rows.items()}
    if len(answers) >= evidence.HANDFUL:  # a few nodes of like degree would pass luck for a bias
        parts |= {f"{name} bias": values for name, values in reach.items()}
    leading = next(iter(rows))
    parts[f"{leading} axes"] = rows[leading] @ axes
    # The intercept takes the mean, which would otherwise drown the rest in single precision.
    means = {name: values.mean(axis=0) for name, values in parts.items()}
    parts = {name: values - means[name] for name, values in parts.items()}
    solution = evidence.solve({name: part @ part.T for name, part in parts.items()}, answers)

    maps = {"own": np.zeros((rows[leading].shape[1] + 1, answers.shape[1]))}
    maps["own"][-1] = solution.intercept
    for name, weight in solution.weights.items():
        coefficients = weight * (parts[name].T @ solution.duals)
        maps["own"][-1] -= means[name] @ coefficients
        filter_name, role = name.split()
        width = rows.get(filter_name, rows[leading]).shape[1]
        matrix = maps.setdefault(filter_name, np.zeros((width + 1, answers.shape[1])))
        if role == "bias":
            matrix[-1] += coefficients[0]
        else:
            matrix[:-1] += axes @ coefficients if role == "axes" else coefficients
    return maps


def spread_answers(smoothed: Smoothed, nodes: Array, answers: Array) -> dict[str, Array]:
    """Maps over node identities that carry each answer along the edges.

    The answered nodes lie far apart, so here too the ridge is fixed, and the intercept only
    settles nodes that no answer reaches.
    """
    rows = smoothed.rows(["diffused"], nodes)["diffused"]
    gram = (rows @ rows.T).astype(np.float64)
    duals = evidence.inverse_of(gram + FIXED_RIDGE * np.diag(gram.diagonal())) @ answers
    tiebreak = 1e-6 * answers.mean(axis=0)
    return {"diffused": np.vstack([rows.T @ duals.astype(np.float32), tiebreak])}
