import functools

import pytest
from synthetic_graphs import synthetic_graph

from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject


@pytest.fixture(scope="session")
def small():
    """A subject on 70 nodes, for any recipe."""
    graph = synthetic_graph(70)
    return functools.cache(lambda **recipe: default_subject(graph, Recipe(epochs=30, **recipe)))
