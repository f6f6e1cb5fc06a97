"""Kernel extraction on several kinds of node: a kernel for each meta-path, weighed by evidence."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from graphward.attacks.extraction.kernel import evidence
from graphward.attacks.extraction.kernel.meta_paths import MetaPathModel, MetaPaths, Path
from graphward.core.arrays import Array, Features, as_features, dense
from graphward.graph.inputs import Inputs
from graphward.models.engine.typed_graph import Schema, typed_scaling

_HOPS = 2
_MOST_KERNELS = 16
_TRIAL_ANSWERS = 250
# Training gives larger weights to the columns that it meets more often.
_FREQUENCY_POWERS = (0.25, 0.5)


class _Kernel:
    """One linear map, which some paths share. Each of them has the same say in it."""

    def __init__(self, rows: Mapping[Path, Features], scale: Array) -> None:
        scaled = {path: own @ sparse.diags_array(scale) for path, own in rows.items()}
        self.shares = {path: 1 / (np.sqrt((own * own).sum()) or 1) for path, own in scaled.items()}
        self.rows = as_features(sum(share * scaled[path] for path, share in self.shares.items()))
        self.scale, self.mean = scale, self.rows.mean(axis=0)

    def gram(self, count: int) -> Array:
        """Of the first rows, less the mean of all."""
        rows = self.rows[:count]
        along = rows @ self.mean.astype(np.float64)
        gram = dense(rows @ rows.T) - along - along[:, None] + float(self.mean @ self.mean)
        is_constant = gram.trace() <= 1e-5 * (rows * rows).sum()
        return (gram * (not is_constant)).astype(np.float32)


def _kernels(paths: MetaPaths, nodes: Array) -> dict[str, _Kernel]:
    """Types of equal width often share a vocabulary, and a model then weighs a word alike."""
    rows = {path: paths.rows(path, nodes) for path in paths.paths(_HOPS)}
    alike = defaultdict(list)
    for path, own in rows.items():
        if not path.reads_identity and own.shape[1] > 1:
            alike[own.shape[1]].append(path)
    kernels = []
    for group in [*([path] for path in rows), *(own for own in alike.values() if own[1:])]:
        counts = paths.frequencies(group[0])
        for power in _FREQUENCY_POWERS if np.ptp(counts) else (0,):
            kernels.append(_Kernel({path: rows[path] for path in group}, counts**power))
    return {str(number): kernel for number, kernel in enumerate(kernels)}


def _likeliest(kernels: dict[str, _Kernel], answers: Array) -> dict[str, _Kernel]:
    """Those that explain the most of the first answers, since each costs a square of memory."""
    if len(kernels) <= _MOST_KERNELS:
        return kernels
    targets = evidence.regression_targets(answers[:_TRIAL_ANSWERS])
    grams = {name: kernel.gram(len(targets)) for name, kernel in kernels.items()}
    weights = evidence.weigh({**grams, "noise": np.ones(len(targets), np.float32)}, targets)
    ranked = sorted(kernels, key=lambda name: -weights.get(name, 0) * grams[name].trace())
    return {name: kernels[name] for name in ranked[:_MOST_KERNELS]}


def regress_on_paths(graph: Inputs, nodes: Array, answers: Array) -> MetaPathModel:
    paths = MetaPaths(graph, scaling := typed_scaling(graph))
    kernels = _likeliest(_kernels(paths, nodes), answers)
    solution = evidence.solve(
        {name: own.gram(len(nodes)) for name, own in kernels.items()}, answers
    )
    duals, intercept = solution.duals - solution.duals.mean(axis=0), solution.intercept
    maps: dict[Path, Array] = {}
    for name, weight in solution.weights.items():
        kernel = kernels[name]
        coefficients = weight * (kernel.rows.T @ duals)
        intercept = intercept - kernel.mean @ coefficients
        for path, share in kernel.shares.items():
            maps[path] = maps.get(path, 0) + share * kernel.scale[:, None] * coefficients
    return MetaPathModel(Schema.of(paths.kinds), scaling, maps, intercept)
