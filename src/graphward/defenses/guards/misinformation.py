"""Adaptive misinformation (Kariyappa and Qureshi, CVPR 2020)."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.special import expit

from graphward.core.arrays import Array, Features
from graphward.core.errors import InputError
from graphward.defenses.guards.base import Client, Filter, Guard, Queries, Site
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import tensor
from graphward.models.engine.trainer import Trainer
from graphward.models.recipe import Recipe
from graphward.tasks.classes import decide, one_hot

_RECIPE = Recipe(arch="mlp", epochs=100)
_MOST_NODES = 20_000
_CANDIDATES = 200
_MARGIN = 1.28  # standard errors: the highest tau that just passes tends to be a lucky one


def confidence(answers: Array, threshold: float | None) -> Array:
    """The top probability, with the odds moved so that the owner's threshold is a toss-up."""
    if threshold is not None:
        answers = answers * (threshold, 1 - threshold) + 1e-300
    return answers.max(axis=1) / answers.sum(axis=1)


def _train_liar(site: Site, rng: Generator) -> Callable[[Features], Array]:
    """A model of the features that minimises -log(1 - its probability of the true class)."""
    nodes = rng.permutation(site.split.train)[:_MOST_NODES]
    is_true = tensor(one_hot(site.y[nodes], site.classes) > 0)
    with torch.inference_mode(False), torch.enable_grad():
        trainer = Trainer(
            _RECIPE, Inputs(site.x[nodes]), np.arange(len(nodes)), site.classes, [rng]
        )
        for _ in range(_RECIPE.epochs):
            logits = trainer.forward().logits.squeeze(1)
            others = logits.masked_fill(is_true, -torch.inf).logsumexp(1)
            trainer.step((logits.logsumexp(1) - others).mean())
    liar = trainer.models()[0]
    return lambda rows: liar.probabilities(Inputs(rows))


class Misinformation(Guard):
    """Answers from a model trained to be wrong wherever the target's confidence is below tau.

    Kariyappa and Qureshi (CVPR 2020).

    Attributes:
        accuracy_loss: The accuracy on validation nodes that the guard may cost.
        tau: The confidence below which it lies. None means the highest within `accuracy_loss`.
        steepness: How sharply the answer turns from true to wrong around tau.
    """

    accuracy_loss: float = Field(default=0.02, ge=0, le=1)
    tau: float | None = Field(default=None, ge=0, le=1)
    steepness: float = Field(default=1000.0, gt=0)

    is_random: ClassVar[bool] = False

    def start(self, site: Site, client: Client) -> Filter:
        liar = site.once("liar", lambda rng: _train_liar(site, rng))
        tau = self.tau
        if tau is None:
            tau = site.once(repr(self), lambda rng: self._calibrate(site, liar, rng))

        def misinformed(queries: Queries, answers: Array) -> Array:
            return self._mixed(answers, queries.each(liar), tau, site.threshold)

        return misinformed

    def _mixed(self, answers: Array, lies: Array, tau: float, threshold: float | None) -> Array:
        gate = expit(self.steepness * (tau - confidence(answers, threshold)))[:, None]
        return (1 - gate) * answers + gate * lies

    def _calibrate(self, site: Site, liar: Callable[[Features], Array], rng: Generator) -> float:
        nodes = np.sort(rng.permutation(site.split.validation)[:_MOST_NODES])
        if not len(nodes):
            raise InputError(
                "misinformation chooses its tau on validation nodes, and this graph has none. "
                "Give one, as in misinformation:tau=0.5."
            )
        answers, lies, truth = site.answer(nodes), liar(site.x[nodes]), site.y[nodes]
        was_right = decide(answers, site.threshold) == truth
        sizes = np.bincount(truth)
        chosen, shares = 0.0, np.linspace(0, 1, _CANDIDATES)
        for tau in np.quantile(confidence(answers, site.threshold), shares):
            mixed = self._mixed(answers, lies, tau, site.threshold)
            lost = 1.0 * was_right - (decide(mixed, site.threshold) == truth)
            # Accuracy alone would let it wipe out a rare class, so mean recall is held too.
            by_class = np.bincount(truth, lost)[sizes > 0] / sizes[sizes > 0]
            margin = _MARGIN * lost.std() / len(lost) ** 0.5
            if max(lost.mean() + margin, by_class.mean()) > self.accuracy_loss:
                break
            chosen = float(tau)
        return chosen
