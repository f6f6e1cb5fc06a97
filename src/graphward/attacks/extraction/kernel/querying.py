"""Spend a budget on the pool in rounds, each steered by the answers so far."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from graphward.access.endpoint import Answers, Endpoint
from graphward.attacks.extraction.kernel import evidence, labels
from graphward.attacks.extraction.kernel.design import FOCUS, Design
from graphward.attacks.extraction.kernel.filters import USUAL, Smoothed
from graphward.attacks.extraction.kernel.regression import with_axes
from graphward.core.arrays import Array, margins, unit_rows

WIDEST_DESIGN = 2048  # wider rows are hashed down to this many columns to choose queries
_FIRST_ROUND = 0.3  # of the budget, spent before any answer can steer the choice
# A label informs only at a close call. Those are rare, and move with every answer.
_WIDER_FOR_LABELS, _MORE_ROUNDS_FOR_LABELS = 5, 2
_SHORTLIST = 4  # close calls considered for each query
_NEARLY_ALL = 0.9  # of the pool
_DOUBTFUL = 500  # close calls whose doubt a round sets out to settle


def round_ends(budget: int, rounds: int) -> Array:
    ends = np.ceil(np.linspace(1, _FIRST_ROUND, rounds)[::-1] * budget)
    return np.unique(ends.astype(np.int64))


def tie_odds(endpoint: Endpoint) -> Array:
    """The answer at which the service's decision turns, up to a factor."""
    tie = np.clip(endpoint.threshold or 0.5, 1e-9, 1 - 1e-9)
    return np.array([1 - tie, tie]) if endpoint.classes == 2 else np.ones(endpoint.classes)


def tilted(answers: Array, odds: Array) -> Array:
    """Close calls lie at the service's threshold, so answers are tilted to put it at a tie."""
    if not np.ptp(odds):
        return answers
    return answers / odds / (answers / odds).sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Querying:
    smoothed: Smoothed
    axes: Array
    ask: Callable[[Array], Array]
    candidates: int
    rounds: int
    rng: Generator

    def spend(self, pool: Array, budget: int, answers: Answers) -> tuple[Array, Array]:
        """The nodes that were asked about, and their answers."""
        gets_labels = answers == "labels"
        self.smoothed.expect(pool[: self.candidates * _WIDER_FOR_LABELS])
        pool = pool[: max(self.candidates * (_WIDER_FOR_LABELS if gets_labels else 1), 2 * budget)]
        if budget >= len(pool):
            return pool, self.ask(pool)
        if gets_labels and self.rounds > 1 and budget >= _NEARLY_ALL * len(pool):
            return self._all_but_the_clearest(pool, budget)
        return self._on_labels(pool, budget) if gets_labels else self._on_scores(pool, budget)

    def _rows(self, pool: Array) -> tuple[Array, Array, Array, Array]:
        """Rows, the same along the axes, and where in them the pool and a reference sample lie."""
        smoothed = self.smoothed
        references = self.rng.permutation(smoothed.graph.nodes)[: self.candidates]
        nodes, position = np.unique(np.concatenate([pool, references]), return_inverse=True)
        hashed = smoothed.hashed(WIDEST_DESIGN, self.rng)
        plain = hashed.rows([USUAL], nodes)[USUAL]
        is_whole = hashed is smoothed
        along_axes = plain @ self.axes if is_whole else smoothed.times(USUAL, self.axes)[nodes]
        return plain, along_axes, position[: len(pool)], position[len(pool) :]

    def _design(self, name: str, rows: Array, own: Array, references: Array) -> Design:
        def build() -> Design:
            return Design.of_rows(rows[own], rows[references])

        is_usual = len(own) <= self.candidates  # as it is for all budgets but the largest
        return self.smoothed.once(name, [rows, own, references], build) if is_usual else build()

    def _all_but_the_clearest(self, pool: Array, budget: int) -> tuple[Array, Array]:
        """Where few must be left out, choosing those is far less work than choosing the rest."""
        plain, along_axes, in_pool, _ = self._rows(pool)
        rows = labels.directions(plain[in_pool], along_axes[in_pool])
        first = len(pool) - _SHORTLIST * (len(pool) - budget)
        answers = self.ask(pool[:first])
        leads = margins(rows[first:] @ labels.logistic_weights(rows[:first], answers))
        closest = pool[first:][np.argsort(leads, kind="stable")[: budget - first]]
        return np.r_[pool[:first], closest], np.concatenate([answers, self.ask(closest)])

    def _on_scores(self, pool: Array, budget: int) -> tuple[Array, Array]:
        plain, along_axes, in_pool, references = self._rows(pool)
        rows = with_axes(plain, along_axes)
        if budget < evidence.HANDFUL:  # or all would go to the longest rows, which are untypical
            rows = unit_rows(rows)
        design = self._design("scores", rows, in_pool, references).restarted(budget)
        answers = np.zeros((0, 0))
        for end in round_ends(budget, self.rounds):
            new = self.ask(pool[design.choose(end - len(answers), *design.focus(answers))])
            answers = np.concatenate([answers, new]) if len(answers) else new
        return pool[design.chosen], answers

    def _on_labels(self, pool: Array, budget: int) -> tuple[Array, Array]:
        """After the first round, ask only among the nodes whose top two classes are closest."""
        plain, along_axes, in_pool, references = self._rows(pool)
        rows = labels.directions(plain, along_axes)
        centre = rows.mean(axis=0)
        first, *ends = round_ends(budget, _MORE_ROUNDS_FOR_LABELS * self.rounds - 1)
        sample = in_pool[: max(self.candidates, first)]
        asked = (
            self._design("labels", rows - centre, sample, references).restarted(first).unsteered()
        )
        answers = self.ask(pool[asked])
        for end in ends:
            count = end - len(asked)
            leads = margins(rows @ labels.logistic_weights(rows[in_pool[asked]], answers))
            rest = np.setdiff1d(np.arange(len(pool)), asked)
            shortlist = rest[np.argsort(leads[in_pool[rest]], kind="stable")[: _SHORTLIST * count]]
            close = self.rng.permutation(np.flatnonzero(leads <= np.quantile(leads, FOCUS)))
            own, doubtful = rows[in_pool[shortlist]], rows[close[:_DOUBTFUL]]
            new = shortlist[Design.of_rows(own - centre, doubtful - centre, count).unsteered()]
            asked = np.concatenate([asked, new])
            answers = np.concatenate([answers, self.ask(pool[new])])
        return pool[asked], answers
