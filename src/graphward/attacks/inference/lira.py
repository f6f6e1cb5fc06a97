"""The likelihood-ratio attack."""

import warnings

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy.stats import rankdata

from graphward.access.endpoint import Endpoint
from graphward.access.view import InferenceView
from graphward.attacks.inference.base import MOST_REFERENCES, InferenceAttack
from graphward.attacks.inference.signals import signals_of
from graphward.core.arrays import Array

_POOLED_WEIGHT = 6  # in references: how far an example's variance is drawn to that of all
_REHEARSED = 60_000  # scores of references, from which the weights of the evidence are learnt


class _Side:
    """Each candidate's signals, summed over the references that held it or over the rest."""

    def __init__(self, signals: Array, is_inside: Array) -> None:
        self.count, self.total = is_inside.sum(axis=0), np.einsum("src,rc->sc", signals, is_inside)
        self.squares = np.einsum("src,src,rc->sc", signals, signals, is_inside)
        scatter = self.squares - self.total**2 / np.maximum(self.count, 1)
        freedom = np.maximum(self.count - 1, 0).sum()
        self.pooled = scatter.sum(axis=1, keepdims=True) / max(freedom, 1) + 1e-6

    def gaussian(self, without: Array | None) -> tuple[Array, Array]:
        """The mean and the variance, `without` one reference's signals for each candidate."""
        count, total, squares = self.count, self.total, self.squares
        if without is not None:
            count, total, squares = count - 1, total - without, squares - without**2
        mean = total / np.maximum(count, 1)
        scatter = np.maximum(squares - total * mean, 0) + _POOLED_WEIGHT * self.pooled
        return mean, scatter / (np.maximum(count - 1, 0) + _POOLED_WEIGHT)


class _Evidence:
    """Sets one model's signals against those of references, in several ways."""

    def __init__(self, signals: Array, members: Array, traits: Array) -> None:
        self.signals, self.members, self.traits = signals, members, traits
        self.inside, self.outside = _Side(signals, members), _Side(signals, ~members)

    def of(self, own: Array, inside: Array | None = None, outside: Array | None = None) -> Array:
        """A row for each candidate. `inside` and `outside` are left out of those sides."""
        high, high_variance = self.inside.gaussian(inside)
        low, low_variance = self.outside.gaussian(outside)
        ratio = (own - low) ** 2 / low_variance - (own - high) ** 2 / high_variance
        ratio = (ratio + np.log(low_variance / high_variance)) / 2
        # With few references an example's own gap is noisy, and its traits foretell it better.
        lean = (own - (high + low) / 2) / (high_variance + low_variance)
        leans = (lean[:, None] * self.traits).reshape(-1, lean.shape[1])
        return np.concatenate([np.arcsinh(ratio), ratio, lean * (high - low), leans]).T

    def of_reference(self, at: int) -> Array:
        """One on the other side is left out too, or the counts would give the answer away.

        It is the least like this one. A model of the complement errs the opposite way on every
        example, which would teach the judge a clue that no target gives.
        """
        is_held, own = self.members[at], self.signals[:, at]
        is_opposite = self.members != is_held
        partner = (is_opposite.sum(axis=1, keepdims=True) * is_opposite).argmax(axis=0)
        other = self.signals[:, partner, np.arange(len(partner))]
        return self.of(own, np.where(is_held, own, other), np.where(is_held, other, own))


def _traits(view: InferenceView, strengths: list[Array]) -> Array:
    """What may change the worth of a signal: a candidate's degree, and how hard it is to fit."""
    share = 1 / (1 + view.neighbours.sum(axis=1))
    traits = [np.ones(len(share)), share]
    for strength in strengths:
        ranks = rankdata(strength) / len(strength) - 0.5
        traits += [np.tanh(strength), ranks, ranks**2, ranks * share]
    return np.stack(traits)


class Lira(InferenceAttack):
    """Asks whether the target answers like the references that held an example, or like the rest.

    LiRA (Carlini et al. 2022) fits a Gaussian to each side. Here that is done for several signals:
    see `signals_of`, each in the graph and, where graphs can be submitted, for the node alone.
    Their weights are learnt by attacking each reference with the others.

    Attributes:
        references: How many models are trained like the target.
    """

    references: int = Field(default=16, ge=4, le=MOST_REFERENCES, multiple_of=2)

    asks_alone = True

    def supports_task(self, task: object) -> bool:
        return True

    def run(self, view: InferenceView, endpoint: Endpoint, rng: Generator) -> Array:
        from sklearn.linear_model import LogisticRegression  # slow to import

        references, output = view.references, endpoint.output
        assert references is not None
        given = endpoint.lookup(view.candidates)
        ways = [signals_of(view, output, given, references.answers, is_alone=False)]
        if view.alone is not None and references.alone is not None:
            given = endpoint.submit(view.alone)
            ways.append(signals_of(view, output, given, references.alone, is_alone=True))
        signals, members = np.concatenate([own for own, _ in ways]), references.members
        evidence = _Evidence(signals[:, 1:], members, _traits(view, [own for _, own in ways]))
        rehearsed = range(min(len(members), 16, max(_REHEARSED // members.shape[1], 2)))
        rows = np.concatenate([evidence.of_reference(at) for at in rehearsed])
        scale = rows.std(axis=0) + 1e-9
        judge = LogisticRegression(C=0.1, solver="newton-cholesky")
        # Where the evidence tells nothing, Newton's first step fails, and the solver goes on.
        with warnings.catch_warnings(action="ignore"):
            judge.fit((rows / scale).astype(np.float32), members[rehearsed].ravel())
        return judge.decision_function(evidence.of(signals[:, 0]) / scale)
