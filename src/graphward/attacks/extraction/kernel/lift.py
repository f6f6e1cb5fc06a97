"""A hidden layer, which lets the regression follow a target that is far from linear."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from graphward.attacks.extraction.kernel import evidence
from graphward.attacks.extraction.kernel.filters import FILTERS, Smoothed, filters_for
from graphward.attacks.extraction.kernel.operators import operator
from graphward.core.arrays import Array, dense
from graphward.models.engine.adam import Adam
from graphward.models.engine.sparse import SparseMatrix, array, tensor

# With more features than this, a budget holds too few answers to place a hidden unit.
MOST_FEATURES = 64
_RANDOM_UNITS = 256
_FITTED_UNITS = 32
_TRIAL_STEPS, _FURTHER_STEPS = 100, 300
_ANSWERS_TO_FIT = 150


class Lift(NamedTuple):
    """Units relu([x, filter(x)] · weights + bias). The bias is the matrix's last row."""

    filter: str
    matrix: Array

    def __call__(self, smoothed: Smoothed) -> Smoothed:
        units = _inputs(smoothed, self.filter) @ self.matrix[:-1]
        units += self.matrix[-1]
        return Smoothed(smoothed.graph, np.maximum(units, 0, out=units))


def _inputs(smoothed: Smoothed, name: str) -> Array:
    x = dense(smoothed.x)
    return np.hstack([x, smoothed.apply(name, x)])


def _spread(inputs: Array) -> Array:
    spread = inputs.std(axis=0)
    return np.where(spread > 1e-6, spread, np.float32(1))


def _random_lift(smoothed: Smoothed, name: str, rng: Generator) -> Lift:
    """Each unit bends at a random node, so that all of them bend where the data are."""
    inputs = _inputs(smoothed, name)
    weights = rng.standard_normal((inputs.shape[1], _RANDOM_UNITS)) / _spread(inputs)[:, None]
    bends = np.einsum("uf,fu->u", inputs[rng.integers(len(inputs), size=_RANDOM_UNITS)], weights)
    return Lift(name, np.vstack([weights, -bends]).astype(np.float32))


class _Fit:
    """Two layers that each see a node and its neighbours under one filter, fitted to logits."""

    def __init__(
        self, smoothed: Smoothed, name: str, nodes: Array, logits: Array, rng: Generator
    ) -> None:
        inputs = _inputs(smoothed, name)
        links = operator(smoothed.graph, FILTERS[name].operator).scipy[nodes]
        neighbours = np.union1d(links.indices, nodes)
        self.name, self.spread = name, _spread(inputs)
        self.rows = tensor(inputs[neighbours] / self.spread)
        self.own = tensor(np.searchsorted(neighbours, nodes))
        self.links = SparseMatrix(links[:, neighbours] / max(abs(links).sum(axis=1).mean(), 1))
        centred = logits - logits.mean(axis=0)
        self.targets = tensor(centred / (centred.std() or 1), np.float32)
        units, classes = _FITTED_UNITS, logits.shape[1]
        shapes = ((inputs.shape[1], units), (units,), (2 * units, classes), (classes,))
        drawn = [tensor(rng.normal(0, 0.1, shape), np.float32) for shape in shapes]
        self.optimiser = Adam([values.requires_grad_() for values in drawn], 0.01, 1e-3)

    def train(self, steps: int) -> float:
        first, first_bias, second, second_bias = self.optimiser.parameters
        for _ in range(steps):
            hidden = torch.addmm(first_bias, self.rows, first).relu()
            both = torch.cat([hidden.index_select(0, self.own), self.links.times(hidden)], dim=1)
            logits = torch.addmm(second_bias, both, second)
            loss = torch.nn.functional.smooth_l1_loss(logits, self.targets, beta=0.1)
            self.optimiser.step(loss)
        return loss.item()

    def lift(self) -> Lift:
        weights, bias = map(array, self.optimiser.parameters[:2])
        return Lift(self.name, np.vstack([weights / self.spread[:, None], bias]))


def lift_for(
    smoothed: Smoothed, likely: list[str], nodes: Array, answers: Array, rng: Generator
) -> Lift:
    """Units fitted to the logits under the filter that suits them best, or else random ones."""
    one_hop = [name for name in filters_for(smoothed.graph) if FILTERS[name].coefficients == (0, 1)]
    if len(nodes) < _ANSWERS_TO_FIT or not evidence.shows_logits(answers):
        by_operator = {FILTERS[name].operator: name for name in one_hop}
        liked = (by_operator.get(FILTERS[name].operator) for name in likely if name != "own")
        return _random_lift(smoothed, next(filter(None, liked), "mean1"), rng)
    logits = evidence.regression_targets(answers)
    fits = (_Fit(smoothed, name, nodes, logits, rng) for name in one_hop)
    best = min(fits, key=lambda fit: fit.train(_TRIAL_STEPS))
    best.train(_FURTHER_STEPS)
    return best.lift()
