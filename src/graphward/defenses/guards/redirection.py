"""Gradient redirection (Mazeika, Li and Forsyth, ICML 2022)."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.core.arrays import Array, Features
from graphward.defenses.guards.base import Client, Filter, Guard, Site
from graphward.graph.inputs import Inputs
from graphward.models.engine.fitting import fit
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe
from graphward.tasks.classes import balanced

# The stand-in stops early, as a thief's model is when the answers still steer it.
_RECIPE = Recipe(arch="mlp", epochs=20)
_MOST_NODES = 20_000
_STEP = 1e-4


def slopes(stand_in: Network) -> Callable[[Features], Array]:
    """c = Gz for z of all ones, by a central difference, up to a constant in each row.

    That constant is the slope of softmax's normaliser, and changes no class's rank.
    """
    weights = stand_in.weights()
    ahead, behind = (
        stand_in.with_weights({name: values + step for name, values in weights.items()})
        for step in (_STEP, -_STEP)
    )
    return lambda rows: (ahead.logits(Inputs(rows)) - behind.logits(Inputs(rows))) / (2 * _STEP)


def redirected(answers: Array, values: Array, distance: float) -> Array:
    """The distributions within an L1 `distance` of `answers` with the highest inner product."""
    order = np.argsort(values, axis=1, kind="stable")
    rising = np.take_along_axis(answers, order, axis=1)
    givers = rising[:, :-1]
    taken = np.clip(distance / 2 - (np.cumsum(givers, axis=1) - givers), 0, givers)
    rising[:, :-1] -= taken
    rising[:, -1] += taken.sum(axis=1)
    moved = np.empty_like(answers)
    np.put_along_axis(moved, order, rising, axis=1)
    return moved


def _train_stand_in(site: Site, rng: Generator) -> Network:
    nodes = rng.permutation(site.split.train)[:_MOST_NODES]
    answers = balanced(site.y[nodes], site.classes)
    return fit(_RECIPE, Inputs(site.x[nodes]), np.arange(len(nodes)), answers, rng)


class Redirection(Guard):
    """Move probability so that a stand-in for the thief's model is pushed in a fixed direction.

    Mazeika, Li and Forsyth (ICML 2022).

    Attributes:
        distance: How far an answer may be from the true one, in L1.
    """

    distance: float = Field(default=0.2, ge=0, le=2)

    is_random: ClassVar[bool] = False

    def start(self, site: Site, client: Client) -> Filter:
        values = site.once("stand-in", lambda rng: slopes(_train_stand_in(site, rng)))
        return lambda queries, answers: redirected(answers, queries.each(values), self.distance)
