"""What a thief does to a copy of a link predictor to wash out a mark. It acts on the factors."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from graphward.graph.labelled import Graph
from graphward.models.links.base import DotProduct, Factors
from graphward.models.links.fitting import tuned_factors
from graphward.tasks.levels import Links
from graphward.tracks.joint.removal import FINE_TUNING_EPOCHS, without_smaller_half

_KNOWN_SHARE = 0.1
NO_FACTORS = "No removal was tried, since the copy's scores are not a product of two factors."


def fine_tuned(copy: DotProduct, graph: Graph, rng: Generator) -> Factors:
    """Trained on a tenth of the served links."""
    links = rng.permutation(graph.split.train)
    links = links[: int(np.ceil(_KNOWN_SHARE * len(links)))]
    return tuned_factors(copy, Links.pairs(graph), links, FINE_TUNING_EPOCHS, rng)


def pruned(copy: DotProduct, graph: Graph, rng: Generator) -> Factors:
    return Factors(without_smaller_half(copy.left), without_smaller_half(copy.right))


REMOVALS: dict[str, Callable[[DotProduct, Graph, Generator], Factors]] = {
    "fine_tuned": fine_tuned,
    "pruned": pruned,
}
