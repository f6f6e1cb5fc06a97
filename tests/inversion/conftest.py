import functools

import pytest
from synthetic_graphs import synthetic_graph

from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject


@pytest.fixture(scope="session")
def subject_of():
    """A subject on a synthetic graph of so many nodes, for any recipe."""

    @functools.cache
    def build(nodes, **recipe):
        return default_subject(synthetic_graph(nodes), Recipe(epochs=30, **recipe))

    return build
