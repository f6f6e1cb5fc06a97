"""Guards that need nothing but the answer."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.special import softmax

from graphward.access.service import decide
from graphward.core.arrays import Array, centred_log
from graphward.defenses.guards.base import Client, Filter, Guard, Queries, Site

_FLOOR = 1e-10


def noised(answers: Array, sigma: float, rng: Generator) -> Array:
    return softmax(centred_log(answers) + rng.normal(0, sigma, answers.shape), axis=1)


class Noise(Guard):
    """Add Gaussian noise to each logit, drawn anew for every answer."""

    sigma: float = Field(default=0.2, ge=0, le=1e6)

    def start(self, site: Site, client: Client) -> Filter:
        return lambda _, answers: noised(answers, self.sigma, client.rng)


class Round(Guard):
    """Round each probability to a multiple of 2^-bits, or to `decimals` places, and renormalise."""

    bits: int = Field(default=2, ge=1, le=52)
    decimals: int | None = Field(default=None, ge=1, le=15)

    is_random: ClassVar[bool] = False

    def start(self, site: Site, client: Client) -> Filter:
        levels = 2.0**self.bits if self.decimals is None else 10.0**self.decimals

        def rounded(_: Queries, answers: Array) -> Array:
            kept = np.maximum(np.round(answers * levels) / levels, min(_FLOOR, 0.01 / levels))
            return kept / kept.sum(axis=1, keepdims=True)

        return rounded


class TopLabel(Guard):
    """Answer with the class that the service would act on, as a one-hot row."""

    gives_scores: ClassVar[bool] = False
    is_random: ClassVar[bool] = False

    def start(self, site: Site, client: Client) -> Filter:
        classes = np.arange(site.classes)
        return lambda _, answers: 1.0 * (decide(answers, site.threshold)[:, None] == classes)
