"""Read edges from what a private model released, which its folder holds beside the weights."""

import numpy as np

from graphward.access.view import Released
from graphward.attacks.inversion.scores import Listed, PairScores, Product, Sum, standardised
from graphward.core.arrays import Array
from graphward.tasks.classes import one_hot

ALONE = "the weights alone"
_LISTED_LOG_ODDS = 6.0  # what being listed is worth, at an epsilon of about as much
_LOG_ODDS_PER_DEVIATION = 2.0  # the slope of a score whose AUC is about .9
_TIE_BREAK = 1e-3


def _from_counts(votes: Array, counts: Array) -> Product:
    """The log chance of an edge, were each node's counted neighbours drawn from their class."""
    counted = np.maximum(counts, 0) + 0.1
    own = one_hot(votes, counts.shape[1])
    between = own.T @ counted
    logs, totals = np.log(counted), np.log(between + between.T + 1)
    return Product(np.hstack([logs, own]), np.hstack([own, logs - own @ totals]))


def readings(scores: PairScores, release: Released) -> dict[str, PairScores]:
    """Ways to join an attack's scores to the release, from trusting either alone to a blend."""
    parts: list[tuple[float, PairScores]] = [
        (1 / len(release.counts), _from_counts(*hop))
        for hop in zip(release.votes, release.counts, strict=True)
    ]
    if (edges := release.edges) is not None:
        parts.append((_LISTED_LOG_ODDS, Listed(scores.nodes, edges, np.ones(edges.shape[1]))))

    def joined(weight: float) -> PairScores:
        total = Sum(standardised(scores, weight), *parts)
        total.sources, total.targets = scores.sources, scores.targets
        return total.noting(*scores.notes, **scores.details)

    return {
        ALONE: scores,
        "the release and the weights": joined(_LOG_ODDS_PER_DEVIATION),
        "the release first": joined(_TIE_BREAK),
    }
