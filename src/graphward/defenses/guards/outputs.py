"""Guards that need nothing but the answer."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.special import softmax

from graphward.core.arrays import Array, centred_log
from graphward.defenses.guards.base import Client, Filter, Guard, Site
from graphward.tasks.classes import decide

_FLOOR = 1e-10


def noised(answers: Array, sigma: float, rng: Generator) -> Array:
    return softmax(centred_log(answers) + rng.normal(0, sigma, answers.shape), axis=1)


class Noise(Guard):
    """Add Gaussian noise to each logit, drawn anew for every answer.

    Attributes:
        sigma: The standard deviation of the noise.
    """

    sigma: float = Field(default=0.2, ge=0, le=1e6)

    def start(self, site: Site, client: Client) -> Filter:
        return lambda _, answers: noised(answers, self.sigma, client.rng)


class _Fixed(Guard):
    """A fixed function of the answer."""

    is_random: ClassVar[bool] = False
    acts_on: ClassVar[set[str]] = {"scores"}  # an audit tries it only where these are exposed

    @abstractmethod
    def applied(self, answers: Array, threshold: float | None) -> Array: ...

    def start(self, site: Site, client: Client) -> Filter:
        return lambda _, answers: self.applied(answers, site.threshold)


class Round(_Fixed):
    """Rounds each probability, and renormalises.

    Attributes:
        bits: Round to a multiple of 2^-bits.
        decimals: Round to so many decimal places instead.
    """

    bits: int = Field(default=2, ge=1, le=52)
    decimals: int | None = Field(default=None, ge=1, le=15)

    def applied(self, answers: Array, threshold: float | None) -> Array:
        levels = 2.0**self.bits if self.decimals is None else 10.0**self.decimals
        kept = np.maximum(np.round(answers * levels) / levels, min(_FLOOR, 0.01 / levels))
        return kept / kept.sum(axis=1, keepdims=True)


class TopLabel(_Fixed):
    """Answer with the class that the service would act on, as a one-hot row."""

    gives_scores: ClassVar[bool] = False

    def applied(self, answers: Array, threshold: float | None) -> Array:
        return 1.0 * (decide(answers, threshold)[:, None] == np.arange(answers.shape[1]))
