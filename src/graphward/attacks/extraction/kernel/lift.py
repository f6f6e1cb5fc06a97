"""A random hidden layer, which lets the regression follow a target that is far from linear."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from graphward.attacks.extraction.kernel.filters import FILTERS, Smoothed
from graphward.core.arrays import Array, dense

# With more features than this, random units are too few to point anywhere useful.
MOST_FEATURES = 64
_UNITS = 256


class Lift(NamedTuple):
    """Units |[x, filter(x)] · weights + bias|. The bias is the matrix's last row."""

    filter: str
    matrix: Array

    def __call__(self, smoothed: Smoothed) -> Smoothed:
        units = _inputs(smoothed, self.filter) @ self.matrix[:-1]
        units += self.matrix[-1]
        return Smoothed(smoothed.graph, np.abs(units, out=units))


def _inputs(smoothed: Smoothed, name: str) -> Array:
    x = dense(smoothed.x)
    return np.hstack([x, smoothed.apply(name, x)])


def one_hop_like(names: list[str]) -> str:
    """The one-hop filter of the first of `names` that follows edges and has one."""
    one_hop = {kind: name for name, (kind, powers) in FILTERS.items() if powers == (0, 1)}
    kinds = [FILTERS[name].operator for name in names if name != "own"]
    return next((one_hop[kind] for kind in kinds if kind in one_hop), "mean1")


def random_lift(smoothed: Smoothed, name: str, rng: Generator) -> Lift:
    """Each unit bends at a random node, so that all of them bend where the data are."""
    inputs = _inputs(smoothed, name)
    spread = inputs.std(axis=0)
    weights = rng.standard_normal((inputs.shape[1], _UNITS)) / np.where(spread, spread, 1)[:, None]
    bends = np.einsum("uf,fu->u", inputs[rng.integers(len(inputs), size=_UNITS)], weights)
    return Lift(name, np.vstack([weights, -bends]).astype(np.float32))
