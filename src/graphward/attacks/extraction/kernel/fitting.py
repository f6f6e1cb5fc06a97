"""From answers on some nodes of a graph to the whole surrogate."""

import numpy as np
from numpy.random import Generator

from graphward.attacks.extraction.kernel.correction import corrected, held_back
from graphward.attacks.extraction.kernel.filters import Smoothed, filtered
from graphward.attacks.extraction.kernel.lift import MOST_FEATURES, lift_for
from graphward.attacks.extraction.kernel.regression import likely_filters, regress
from graphward.attacks.extraction.kernel.surrogate import LIFTED, KernelModel
from graphward.core.arrays import Array, centred_log
from graphward.models.base import Model
from graphward.models.engine.scaling import Scaling


def _reach(smoothed: Smoothed) -> dict[str, Array]:
    """What some filters make of a constant."""

    def build() -> dict[str, Array]:
        ones = np.ones((smoothed.graph.nodes, 1), dtype=np.float32)
        return dict(filtered(smoothed.graph, ("gcn1", "gcn2", "mean1"), ones))

    return smoothed.once("reach", [], build)


def fitted(
    smoothed: Smoothed,
    scaling: Scaling,
    axes: Array,
    nodes: Array,
    answers: Array,
    odds: Array,
    rng: Generator,
    *,
    has_close_calls: bool,
) -> Model:
    """`answers` are tilted by `odds`, and `smoothed` holds the features under `scaling`."""
    graph, names = smoothed.graph, likely_filters(smoothed, axes, nodes, answers)
    rows, lift = smoothed.rows(names, nodes), None
    if graph.features <= MOST_FEATURES:
        is_held = held_back(answers, rng)
        lift = lift_for(smoothed, names, nodes[~is_held], answers[~is_held], rng)
        units = lift(smoothed).rows(["own", lift.filter], nodes)
        rows |= {LIFTED + name: values for name, values in units.items()}
    reach = {name: own[nodes] for name, own in _reach(smoothed).items()}

    def regressed(part: Array | slice) -> Model:
        own, biases = ({name: kept[part] for name, kept in each.items()} for each in (rows, reach))
        maps = regress(own, biases, axes, answers[part])
        maps["own"][-1] += centred_log(odds)
        return KernelModel(scaling, maps, lift)

    if lift is None or not is_held.any():
        return regressed(slice(None))
    ties = odds if has_close_calls else None
    return corrected(regressed, graph, scaling, nodes, answers, is_held, ties, rng)
