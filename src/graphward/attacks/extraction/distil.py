"""Knowledge distillation: the plain way to copy a model of any task."""

from numpy.random import Generator
from pydantic import NonNegativeInt

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core.arrays import Array
from graphward.graph.links.pairs import Pairs
from graphward.models.base import Model
from graphward.models.engine.fitting import fit
from graphward.models.links.base import Factors
from graphward.models.links.fitting import fit_links
from graphward.models.links.network import LinkRecipe
from graphward.models.recipe import Recipe


class Distil(ExtractionAttack):
    """Asks about random examples, and fits the default architecture to the answers.

    After Hinton, Vinyals and Dean (2015).

    Attributes:
        epochs: Steps of training. By default, as many as the default target takes.
    """

    epochs: NonNegativeInt | None = None

    def supports_task(self, task: object) -> bool:
        return True

    def run(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> Model:
        changes = {} if self.epochs is None else {"epochs": self.epochs}
        if view.pairs is None:
            nodes = view.pool[: endpoint.remaining]
            return fit(Recipe().changed(changes), view.graph, nodes, endpoint.lookup(nodes), rng)
        asked, answers = self.ask(view, view.pairs, endpoint, rng)
        recipe = LinkRecipe.of(view.graph).changed(changes)
        model = fit_links(recipe, view.graph, view.pairs, rng, asked, answers)
        # Frozen on the thief's own graph, so that its folder answers as it was scored.
        return Factors(model.embeddings(view.graph))

    def ask(
        self, view: ExtractionView, pairs: Pairs, endpoint: Endpoint, rng: Generator
    ) -> tuple[Array, Array]:
        """The pairs that the budget is spent on, and their answers."""
        asked = pairs.sample(endpoint.remaining, rng)
        return asked, endpoint.lookup(asked)
