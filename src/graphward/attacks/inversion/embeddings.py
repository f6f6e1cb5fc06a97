"""Edges from served or stored embeddings."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.factors import served_links
from graphward.attacks.inversion.reach import lookup_order, reaching
from graphward.attacks.inversion.scores import PairScores, cosine
from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError


def whitened(rows: Array, cutoff: float) -> Array:
    """Centred rows with equal variance in every direction that has `cutoff` of the largest."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    _, spreads, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
    kept = spreads > max(cutoff * spreads[0], 1e-30)
    return (centred @ (axes[kept].T / spreads[kept]) if kept.any() else centred).astype(np.float32)


class Embeddings(InversionAttack):
    """Scores a pair by the cosine of its whitened embeddings.

    A few strong directions carry the class. The weak ones carry what neighbours share, and
    whitening gives them an equal say. A link predictor's are read as `pair-scores` reads factors.

    Attributes:
        cutoff: Directions with less than this share of the largest spread are dropped as rounding.
    """

    cutoff: float = Field(default=1e-4, ge=0, lt=1)

    def supports_task(self, task: object) -> bool:
        return True

    def knowledge(self) -> Knowledge:
        return Knowledge(queries=("lookup",), answers="embeddings")

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        nodes = np.sort(lookup_order(view, rng)[: endpoint.remaining])
        if len(nodes) < 2:
            raise NotApplicableError("The method needs at least two queries. Raise --max-queries.")
        seen = endpoint.lookup(nodes)
        seen = seen if view.pairs else whitened(seen, self.cutoff)
        rows = np.zeros((view.nodes, seen.shape[1]), np.float32)
        rows[nodes] = seen
        scores: PairScores = cosine(rows)
        if view.pairs:
            ends = view.pairs.sources, view.pairs.destinations
            first, second = (nodes[(nodes >= end.start) & (nodes < end.stop)] for end in ends)
            if min(len(first), len(second)) < 2:
                raise NotApplicableError("The method needs more queries. Raise --max-queries.")
            scores = served_links(rows, rows, (first, second), self.cutoff, rng)
        scores = reaching(scores, view.kinds, nodes)
        return scores if len(nodes) == view.nodes else scores.covering(nodes, nodes)
