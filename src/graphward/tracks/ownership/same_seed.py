"""Innocent models that share a seed, and so their first weights and their dropout masks.

Everyone who leaves the seed at its default starts alike, and ends closer than strangers do.
"""

from collections.abc import Iterable

import numpy as np

from graphward.core.cache import Cache, Cached
from graphward.core.seeds import stream
from graphward.graph.labelled import Graph
from graphward.models.engine.fitting import Supervision, fit_many
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe
from graphward.tasks.task import task_of

# The first model is the one that `train` gives. The others learn from these shares of its labels.
_LABEL_SHARES = (1.0, 0.95, 0.9, 0.9, 0.8, 0.8, 0.7, 0.6)
_FAMILY = Cached[list[Network]]("same seed", is_portable=True)


def _train(graph: Graph, recipe: Recipe, seed: int) -> list[Network]:
    train, rng, supervisions = graph.split.train, stream(0, "same seed"), []
    for share in _LABEL_SHARES:
        nodes = np.sort(rng.permutation(train)[: int(np.ceil(share * len(train)))])
        answers = task_of(graph).training_answers(graph, nodes)
        supervisions.append(Supervision(nodes, answers, stream(seed, "target")))
    return fit_many(recipe, graph.inputs, supervisions)


def same_seed_models(
    graph: Graph, recipes: Iterable[Recipe], seeds: Iterable[int], cache: Cache
) -> list[list[Network]]:
    """A family of models for each recipe and seed. `cache` keeps them in memory."""

    def family(recipe: Recipe, seed: int) -> list[Network]:
        key = (graph.fingerprint, recipe.model_dump_json(), seed)
        return _FAMILY.get(cache, key, lambda: _train(graph, recipe, seed))

    return [family(recipe, seed) for seed in seeds for recipe in recipes]
