"""Guards that need nothing but the answer."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.special import softmax

from graphward.core.arrays import Array, centred_log
from graphward.defenses.guards.base import Client, Filter, ScoreGuard, Site
from graphward.tasks.classes import decide

_FLOOR = 1e-10
_LEAD = 1e-6  # of a decision that would be a tie: enough to survive single precision


def _sizes(rows: Array) -> Array:
    return np.sqrt(np.square(rows, dtype=np.float64).mean(axis=1, keepdims=True))


def noised(answers: Array, sigma: float, rng: Generator) -> Array:
    return softmax(centred_log(answers) + rng.normal(0, sigma, answers.shape), axis=1)


class Noise(ScoreGuard):
    """Add Gaussian noise to each logit, drawn anew for every answer.

    Recommendations are ranked by the noised scores. An embedding gets noise in proportion to the
    root mean square of its entries.

    Attributes:
        sigma: The standard deviation of the noise.
    """

    sigma: float = Field(default=0.2, ge=0, le=1e6)

    def start(self, site: Site, client: Client) -> Filter:
        return lambda _, answers: noised(answers, self.sigma, client.rng)

    def embedding_filter(self, client: Client) -> Callable[[Array], Array]:
        return lambda rows: rows + client.rng.normal(0, self.sigma, rows.shape) * _sizes(rows)


class _Fixed(ScoreGuard):
    """A fixed function of the answer."""

    is_random: ClassVar[bool] = False
    reorders_lists: ClassVar[bool] = False
    acts_on: ClassVar[set[str]] = {"scores"}  # an audit tries it only where these are exposed

    @abstractmethod
    def applied(self, answers: Array, threshold: float | None) -> Array: ...

    def start(self, site: Site, client: Client) -> Filter:
        return lambda _, answers: self.applied(answers, site.threshold)


class Round(_Fixed):
    """Rounds each probability and renormalises, but never changes the decision.

    An answer depends on nothing but the rounded probabilities and the decision. Recommendations
    keep their order. An embedding is rounded in units of the power of two next above its entries.

    Attributes:
        bits: Round to a multiple of 2^-bits.
        decimals: Round to so many decimal places instead.
    """

    bits: int = Field(default=2, ge=1, le=52)
    decimals: int | None = Field(default=None, ge=1, le=15)

    def _levels(self) -> float:
        return 2.0**self.bits if self.decimals is None else 10.0**self.decimals

    def embedding_filter(self, client: Client) -> Callable[[Array], Array]:
        return self.rounded_rows

    def rounded_rows(self, rows: Array) -> Array:
        _, exponents = np.frexp(np.abs(rows).max(axis=1, keepdims=True))
        steps = 2.0**exponents / self._levels()
        return np.round(rows / steps) * steps

    def applied(self, answers: Array, threshold: float | None) -> Array:
        levels = self._levels()
        floor, decisions = min(_FLOOR, 0.01 / levels), decide(answers, threshold)
        kept = np.maximum(np.round(answers.astype(np.float64) * levels) / levels, floor)
        if threshold is None:
            is_decided = decisions[:, None] == np.arange(answers.shape[1])
            rival = np.where(is_decided, 0, kept).max(axis=1)
            kept[is_decided] = np.maximum(kept[is_decided], rival * (1 + 4 * _LEAD))
            return kept / kept.sum(axis=1, keepdims=True)
        # A score that rounding took across the threshold goes to the next step on its own side.
        lead = min(_LEAD, threshold / 2, (1 - threshold) / 2)
        above, below = (to(threshold * levels) / levels for to in (np.ceil, np.floor))
        least = max(min(above, 1 - floor), threshold + lead)
        most = min(max(below, floor), threshold - lead)
        second = kept[:, 1] / kept.sum(axis=1)
        second = np.where(decisions, np.maximum(second, least), np.minimum(second, most))
        return np.column_stack([1 - second, second])


class TopLabel(_Fixed):
    """Answer with the class that the service would act on, as a one-hot row.

    A link predictor is left with its recommendations, and gives out no score and no embedding.
    """

    gives_scores: ClassVar[bool] = False

    def applied(self, answers: Array, threshold: float | None) -> Array:
        return 1.0 * (decide(answers, threshold)[:, None] == np.arange(answers.shape[1]))
