"""Choose the queries that tell the most about the rest of the graph."""

import numpy as np

from graphward.attacks.extraction.kernel import evidence
from graphward.core.arrays import Array, margins

_NOISE = 0.02  # of an answer, as a share of its prior variance
FOCUS = 0.15  # about this share of nodes, the closest calls, steers each later round


class Design:
    """A Gaussian process over candidates and a reference sample, conditioned one query at a time.

    Each choice most reduces the weighted posterior variance of the reference nodes.
    """

    def __init__(self, among: Array, across: Array, budget: int) -> None:
        """`among` is the kernel of candidates with candidates, `across` of them with references."""
        typical = among.diagonal().mean() or 1
        # Adding one stands for the intercept.
        self.among, self.across = among / typical + 1, across / typical + 1
        self.noise = _NOISE * self.among.diagonal() / 2
        self.chosen: list[int] = []
        self.variance = self.among.diagonal() + self.noise
        # The posterior is the prior less the products of these factors, a row for each query.
        self.candidate_factors = np.zeros((budget, len(among)), dtype=np.float32)
        self.reference_factors = np.zeros((budget, across.shape[1]), dtype=np.float32)

    def choose(self, count: int, importance: Array, promise: Array) -> Array:
        """The next `count` candidates, for references that matter by their `importance`.

        A candidate's gain counts by its `promise`.
        """
        first = len(self.chosen)
        own, other = self.candidate_factors, self.reference_factors
        root = np.sqrt(importance).astype(np.float32)
        covariance = (self.across - own[:first].T @ other[:first]) * root
        overlap = covariance @ covariance.T
        gain = overlap.diagonal().copy()
        shifts = np.zeros((count, len(gain)), dtype=np.float32)
        for step in range(first, first + count):
            scores = promise * gain / self.variance
            scores[self.chosen] = -np.inf
            best = int(scores.argmax())
            pivot = np.sqrt(self.variance[best])
            own[step] = (self.among[best] - own[:step, best] @ own[:step]) / pivot
            other[step] = (self.across[best] - own[:step, best] @ other[:step]) / pivot
            # Conditioning takes own ⊗ shift + shift ⊗ own from `overlap`, which is never rewritten.
            recent, earlier = own[first:step], shifts[: step - first]
            column = overlap[best] - recent[:, best] @ earlier - earlier[:, best] @ recent
            shifts[step - first] = column / pivot - own[step] * (column[best] / pivot**2 / 2)
            gain -= 2 * own[step] * shifts[step - first]
            self.variance = np.maximum(self.variance - own[step] ** 2, self.noise)
            self.chosen.append(best)
        return np.array(self.chosen[first:], dtype=np.int64)

    def focus(self, answers: Array) -> tuple[Array, Array]:
        """The importance and promise for the next round, from the answers so far.

        Only close calls can still change class. Scores inform wherever they are asked for, but a
        label does so only at a close call.
        """
        if not len(answers):
            return np.ones(self.across.shape[1]), np.ones(len(self.among))
        kernel = self.among[np.ix_(self.chosen, self.chosen)].astype(np.float64)
        if evidence.shows_logits(answers):
            kernel += np.diag(self.noise[self.chosen])
            duals = np.linalg.solve(kernel, evidence.regression_targets(answers))
            promise = np.ones(len(self.among))
        else:
            duals = evidence.softmax_duals(kernel * evidence.LABEL_SCALE, answers)
            promise = _closeness(self.among[self.chosen].T @ duals.astype(np.float32), self.chosen)
        return _closeness(self.across[self.chosen].T @ duals.astype(np.float32), []), promise


def most_telling(own: Array, others: Array, count: int) -> Array:
    """The `count` rows of `own` that most reduce the doubt about `others`, before any answer."""
    design = Design(own @ own.T, own @ others.T, count)
    return design.choose(count, *design.focus(np.zeros(0)))


def _closeness(logits: Array, settled: list[int]) -> Array:
    """One for the node whose top two classes are closest, falling off with its rank."""
    leads = margins(logits)
    leads[settled] = np.inf
    ranks = np.argsort(np.argsort(leads, kind="stable")) / len(leads)
    return np.exp(-ranks / FOCUS)
