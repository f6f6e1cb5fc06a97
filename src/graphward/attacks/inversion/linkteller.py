"""LinkTeller: an edge shows when one node's features move another node's answer."""

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import sparse

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion import influence
from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.influence import Allowance, Influence, Meter
from graphward.attacks.inversion.scores import PairScores
from graphward.core import progress
from graphward.core.arrays import Array, Features, dense
from graphward.models.base import Edit

_LARGEST_STEP = 1000.0
_UNTESTED_STEP = 1.0  # moves rounded answers too, for when no probe can be spared to find out
_HALVES = 3


def typical_row(x: Features, rng: Generator) -> Array:
    """The mean of a few rows, which are drawn from those that are not all zero."""
    filled = np.flatnonzero(np.diff(x.indptr) if sparse.issparse(x) else x.any(axis=1))
    if not len(filled):
        return np.ones(x.shape[1], np.float32)
    return dense(x[rng.choice(filled, 8)]).mean(axis=0)


class LinkTeller(InversionAttack):
    """Wu, Long, Zhang and Li (S&P 2022), with a step that rises until the answers move."""

    step: float = Field(default=1e-4, gt=0, le=_LARGEST_STEP)
    rising: bool = True
    max_queries: int = Field(default=influence.DEFAULT_QUERIES, ge=1)

    def knowledge(self) -> Knowledge:
        return Knowledge(features=True, queries=("probe",))

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        return self.within(Allowance(endpoint, view.nodes, self.max_queries), view.x, rng)

    def within(self, allowance: Allowance, x: Features, rng: Generator) -> PairScores:
        nodes, stand_in = x.shape[0], typical_row(x, rng)
        order, pilot = rng.permutation(nodes), influence.pilot_nodes(x, rng)
        meter = Meter(allowance.endpoint, x)

        def scaled(chosen: Array, step: float) -> Edit:
            rows = dense(x[chosen])
            # Scaling would leave an all-zero row as it is.
            along = np.where(rows.any(axis=1, keepdims=True), rows, stand_in)
            return Edit(chosen, rows + np.float32(step) * along)

        steps = self.step * 10.0 ** np.arange(int(np.log10(_LARGEST_STEP / self.step) + 1e-9) + 1)
        step = max(self.step, _UNTESTED_STEP) if self.rising else self.step
        if self.rising and allowance.probes >= 2 * (len(steps) + _HALVES):
            moved = np.array([meter.others_moved(scaled(pilot, each)) for each in steps])
            # Rounding hides the weaker influences first, so a step must move nearly all it can.
            step = steps[np.argmax(moved >= 0.95 * moved.max()) if moved.any() else -1]
            half = min((nodes + 1) // 2, influence.largest_edit(x))
            halves = (rng.choice(nodes, half, replace=False) for _ in range(_HALVES))
            # On a small graph a few halves can miss its few edges, and probing every node is cheap.
            if nodes > 200 and not moved.any():
                if not any(meter.others_moved(scaled(part, step)) for part in halves):
                    return influence.nothing_moves(nodes)

        sources = order[: allowance.probes]
        found = Influence(nodes, len(sources))
        changes = meter.changes(scaled(source, step) for source in sources[:, None])
        for done, (source, (moved, change)) in enumerate(zip(sources, changes, strict=True)):
            amounts = influence.sizes(change)
            stands_out = amounts > meter.noise / 2
            found.add(source, moved[stands_out], amounts[stands_out] / step)
            if done % 64 == 0:
                progress.report("Probing nodes", done, len(sources))
        return influence.both_ways(found.matrix(), sources).noting(step=float(step))
