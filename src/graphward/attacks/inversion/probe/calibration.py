"""Find features on which the model acts as a linear filter over the hidden graph.

When every node holds the same row, and that row is the model's own zero, all hidden units are
switched alike. A small step on one node then moves each other node by a fixed vector, times the
weight of the walks between the two.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.attacks.inversion.influence import (
    Allowance,
    Meter,
    pilot_nodes,
    repeated,
    sizes,
    typical_row,
    unless_refused,
)
from graphward.attacks.inversion.probe.instrument import PARALLEL, Instrument
from graphward.core.arrays import Array, Features, dense
from graphward.core.errors import InputError, RunError
from graphward.models.engine.scaling import Scaling

_POWERS = (0, -1, -2, -3, -4, -5, 1, 2, 3, 4)  # steps are powers of four
_STRAIGHT = 2e-4
_TOO_BENT = 0.05
_DIRECTIONS = 4
_FAR = 16  # steps, which lift the weakest influences above rounding


def _bend(short: Array, long: Array, floor: float) -> float:
    large = sizes(short) > max(0.05 * sizes(short).max(), 3 * floor)
    if not large.any():
        return np.inf
    bend = np.linalg.norm((short - long)[large]) / np.linalg.norm(short[large])
    # Weak influences must stand clear of the floor as well.
    return float(bend + 0.1 * floor / np.median(sizes(short[large])))


def _is_saturated(response: Array, floor: float) -> bool:
    """Whether many nodes move as far as any does, as when all their attention is on the source."""
    moved = sizes(response)[sizes(response) > 3 * floor]
    return len(moved) > 0 and bool(np.mean(moved > 0.9 * moved.max()) > 0.4)


def _straightest(start: Instrument, pilot: Array, probes: int) -> tuple[Instrument, Array]:
    """The step at which a response four times as large follows a step four times as long."""
    responses: dict[int, Array] = {}
    bends: dict[int, float] = {}

    def shortest_good() -> int | None:
        good = (p for p in sorted(bends) if bends[p] < min(_TOO_BENT, bends.get(p + 1, 0)))
        return next(good, None)

    for power in _POWERS[: probes - 1]:
        try:
            for needed in sorted({power, power + 1} - responses.keys()):
                responses[needed] = start.response(pilot, 4.0**needed)
        except (InputError, RunError):
            if power <= 0:
                raise
            break  # The model cannot answer for so long a step.
        bends[power] = _bend(responses[power], responses[power + 1] / 4, start.floor)
        if start.meter.is_uniform and _is_saturated(responses[power], start.floor):
            bends[power] = np.inf
        if bends[power] < _STRAIGHT and (power > 0 or not start.meter.is_uniform):
            break
    # Attention, which gives uniform answers here, turns proportional again once a long step has
    # saturated it. That response hides the degrees, so the first good stretch is the one to take.
    chosen = shortest_good() if start.meter.is_uniform else None
    chosen = min(bends, key=bends.__getitem__) if chosen is None else chosen
    return replace(start, step=start.step * 4.0**chosen, bend=bends[chosen]), responses[chosen]


def _mixture(rows: Array) -> float:
    values = np.linalg.svd(rows, compute_uv=False)
    return float(np.linalg.norm(values[1:]) / values[0])


def _innermost(rows: Array, floor: float) -> Array | None:
    """The combination of columns that is zero on most rows, but not on all.

    Where a layer weighs a node's own state apart from its neighbours', as GraphSAGE does, each
    distance has a direction of its own. Removing the commonest ones leaves the nearest.
    """
    slack, remaining = 3 * floor + PARALLEL * sizes(rows), rows
    for peeled in range(rows.shape[1]):
        is_left = sizes(remaining) > 2 * slack
        left, allowed = remaining[is_left][:2000], slack[is_left][:2000]
        if len(left) < 2:
            return None
        strongest = left[np.argsort(allowed / sizes(left))[:200]]
        along = left @ (strongest / sizes(strongest)[:, None]).T
        is_parallel = sizes(left)[:, None] ** 2 - along**2 < allowed[:, None] ** 2
        commonest = is_parallel[:, is_parallel.sum(axis=0).argmax()]
        axis = np.linalg.svd(left[commonest], full_matrices=False)[2][0]
        if commonest.mean() > 0.95:
            return axis if peeled else None
        if commonest.mean() < 0.25:
            return None
        remaining = remaining - np.outer(remaining @ axis, axis)
    return None


def _shows_neighbours(tool: Instrument, pilot: Array, reached: Array) -> bool:
    """Whether a reading shows single steps: few of the nodes in reach, and theirs in reach too."""
    [(moved, amounts)] = tool.read([(pilot, np.ones(len(pilot)))])
    near, amounts = moved[is_other := ~np.isin(moved, pilot)], amounts[is_other]
    if not 0 < len(near) < 0.8 * reached.sum() or np.median(amounts) < 10 * tool.floor:
        return False
    some = near[:: len(near) // 32 + 1]
    [(further, _)] = tool.read([(some, np.ones(len(some)))])
    return bool(np.mean(reached[further] | np.isin(further, pilot)) > 0.85)


def _sharpened(found: Instrument, shown: Array, pilot: Array, steps: list[Array]) -> Instrument:
    """Measure the mixture, and look for a reading or a step that only neighbours answer to."""
    seen = sizes(shown) > 20 * found.floor
    if not seen.any():
        return found
    classes = shown.shape[1]
    reach = 1 + (sizes(shown) > found.floor).sum() / len(pilot)
    found = replace(found, mixture=_mixture(shown[seen]), reach=reach)
    if classes > 2 and found.is_filter:
        return found

    def is_confirmed(tool: Instrument) -> bool:
        # Nodes that are switched differently also respond in several directions. Only where all
        # give one answer is a direction sure to mean a distance.
        if not found.meter.is_uniform:
            return False
        return _shows_neighbours(tool, pilot, sizes(found.response(pilot, _FAR)) > 0)

    reading = _innermost(shown[seen], found.floor) if classes > 2 else None
    if reading is not None and is_confirmed(replace(found, reading=reading)):
        return replace(found, reading=reading)
    # Few classes leave too few directions among the answers, so look among the steps.
    axis = np.linalg.svd(shown[seen], full_matrices=False)[2][0]
    steps = [found.step, *(s * np.linalg.norm(found.step) / np.linalg.norm(s) for s in steps)]
    others = (replace(found, step=step).response(pilot)[seen] for step in steps[1:])
    by_step = np.stack([response @ axis for response in (shown[seen], *others)], axis=1)
    found = replace(found, mixture=max(found.mixture, _mixture(by_step)))
    if not found.is_filter and (weights := _innermost(by_step, found.floor)) is not None:
        mixed = replace(found, step=(weights @ steps).astype(np.float32), reading=axis)
        expected = by_step @ weights
        missed = np.linalg.norm(mixed.response(pilot)[seen] @ axis - expected)
        if missed < 0.02 * np.linalg.norm(expected) and is_confirmed(mixed):
            return mixed
    return found


def calibrate(allowance: Allowance, x: Features, rng: Generator) -> Instrument | None:
    """The best instrument that a third of the probes can find, or None if there is no good one."""
    nodes, reserve = x.shape[0], allowance.probes * 2 // 3
    # The model's zero is the column means if it standardises, and all zeros if it does not. A real
    # row serves a model that refuses zeros, and is as good for one that averages its messages.
    rows = [Scaling.fit(x).shift, np.zeros(x.shape[1], np.float32), dense(x[:1])[0]]
    rows = [row for at, row in enumerate(rows) if not any((row == r).all() for r in rows[:at])]
    pilot, candidates = pilot_nodes(x, rng), []
    for row in rows:
        steps = [typical_row(x, rng) - rows[0] for _ in range(_DIRECTIONS)]
        steps = [step if step.any() else np.ones_like(step) for step in steps]
        if (probes := allowance.probes - reserve - 2) < 3:
            break
        with unless_refused():
            meter = Meter(allowance.endpoint, repeated(row, np.ones(nodes), sparse.issparse(x)))
            found, shown = _straightest(Instrument(meter, row, steps[0]), pilot, probes)
            if found.bend < _TOO_BENT:
                found = _sharpened(found, shown, pilot, steps[1:])
                if found.is_filter or found.reading is not None:
                    return found
                candidates.append(found)
    return min(candidates, key=lambda tool: tool.mixture + tool.bend, default=None)
