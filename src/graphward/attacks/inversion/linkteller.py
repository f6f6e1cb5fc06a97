"""LinkTeller: an edge shows when one node's features move another node's answer."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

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
_JITTER = 1e-5  # what rounding does to a logit when a row is scaled and normalised again


class LinkTeller(InversionAttack):
    """Wu, Long, Zhang and Li (S&P 2022), with a step that rises until the answers move."""

    step: float = Field(default=1e-4, gt=0, le=_LARGEST_STEP)
    rising: bool = True
    max_queries: int = Field(default=influence.DEFAULT_QUERIES, ge=1)

    def knowledge(self) -> Knowledge:
        return Knowledge(features=True, queries=("probe",))

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        allowance = Allowance(endpoint, view.nodes, self.max_queries)
        return self.within(allowance, view.x, rng.permutation(view.nodes), rng)

    def within(self, allowance: Allowance, x: Features, order: Array, rng: Generator) -> PairScores:
        """Probe as long a start of `order` as the allowance covers."""
        nodes, stand_in = x.shape[0], influence.typical_row(x, rng)
        pilot = influence.pilot_nodes(x, rng)
        meter = Meter(allowance.endpoint, x)

        def pushed(chosen: Array, step: float, *, scaling: bool) -> Edit:
            rows = dense(x[chosen])
            # Scaling would leave an all-zero row as it is.
            along = np.where(scaling & rows.any(axis=1, keepdims=True), rows, stand_in)
            return Edit(chosen, rows + np.float32(step) * along)

        def moves_any(scaling: bool, tries: int) -> bool:
            """Whether changing half of the nodes at once shows in the other half."""
            half = min((nodes + 1) // 2, influence.largest_edit(x))
            parts = (rng.choice(nodes, half, replace=False) for _ in range(tries))
            edits = (pushed(part, _LARGEST_STEP, scaling=scaling) for part in parts)
            return any(meter.others_moved(edit, least=_JITTER) for edit in edits)

        step, scaling = self.step, True
        if self.rising:
            tries = min(3 if nodes > 2000 else 12, allowance.probes // 4)
            # A model that normalises its rows is blind to scaling, but not to adding another row.
            scaling = not tries or moves_any(True, tries)
            if not scaling and not moves_any(False, tries):
                return influence.nothing_moves(nodes)
            steps = step * 10.0 ** np.arange(int(np.log10(_LARGEST_STEP / step) + 1e-9) + 1)
            step = max(step, _UNTESTED_STEP)
            if allowance.probes >= 3 * len(steps):
                moved = [meter.others_moved(pushed(pilot, each, scaling=scaling)) for each in steps]
                # Rounding hides weak influences first, so a step must move nearly all it can.
                is_enough = np.array(moved) >= max(0.95 * max(moved), 1)
                step = steps[is_enough.argmax() if is_enough.any() else -1]

        sources = order[: allowance.probes]
        found = Influence(nodes)
        changes = meter.changes(
            pushed(source, step, scaling=scaling) for source in sources[:, None]
        )
        for done, (source, (moved, change)) in enumerate(zip(sources, changes, strict=True)):
            amounts = influence.sizes(change)
            stands_out = amounts > meter.noise / 2
            found.add(source, moved[stands_out], amounts[stands_out] / step)
            if done % 64 == 0:
                progress.report("Probing nodes", done, len(sources))
        return influence.both_ways(found.matrix(), sources).noting(step=float(step))
