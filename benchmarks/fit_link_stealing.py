"""Choose the constants of `link-stealing` on made-up graphs, so that no real edge has a say."""

from itertools import product
from unittest.mock import patch

import numpy as np
from common import one_thread, print_header, print_row
from scipy.stats import mannwhitneyu
from shadow_graphs import shadow

from graphward.access.endpoint import Endpoint
from graphward.access.service import LocalService
from graphward.access.view import InversionView
from graphward.attacks.inversion import link_stealing
from graphward.attacks.inversion.scores import random_pairs
from graphward.core.seeds import stream

GRID = {
    "_NEAREST": (1e-3, 1e-2, 1e-1),
    "_FEATURE_WEIGHT": (0.1, 0.25, 0.5),
    "_CONSTANT": (0.25, 0.5, 1.0),
}
GRAPHS, PAIRS = 30, 2000


def aucs(number):
    inputs, _, model = shadow(number)
    rng, service = stream(number), LocalService(model, inputs)
    view = InversionView(inputs.nodes, model.classes, inputs.x)
    edges, others = rng.permutation(inputs.edges, axis=1), random_pairs(inputs.nodes, PAIRS, rng)
    edges, others = edges[:, :PAIRS], others[:, inputs.adjacency[others[0], others[1]] == 0]
    for values in product(*GRID.values()):
        with patch.multiple(link_stealing, **dict(zip(GRID, values, strict=True))):
            scores = link_stealing.LinkStealing(features=True).run(
                view, Endpoint(service), stream(number)
            )
            high, low = scores.pairs(*edges), scores.pairs(*others)
        yield mannwhitneyu(high, low).statistic / (len(high) * len(low))


if __name__ == "__main__":
    one_thread()
    means = np.mean([list(aucs(number)) for number in range(GRAPHS)], axis=0)
    print_header(*GRID, "Mean AUC")
    for mean, values in sorted(zip(means, product(*GRID.values()), strict=True), reverse=True):
        print_row(*values, f"{mean:.4f}")
