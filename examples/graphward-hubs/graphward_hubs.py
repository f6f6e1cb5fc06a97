import numpy as np

from graphward.plugin import ExtractionAttack, NotApplicableError, Recipe, fit


class Hubs(ExtractionAttack):
    """Ask about the best-connected nodes, then fit a surrogate to the answers."""

    share: float = 0.5  # of the budget that goes to hubs; random nodes get the rest
    recipe: Recipe = Recipe()

    def run(self, view, endpoint, rng):
        if not view.a_ratio or not view.x_ratio:
            raise NotApplicableError("The method needs both features and edges.")
        by_degree = view.pool[np.argsort(-view.graph.degrees[view.pool], kind="stable")]
        hubs = by_degree[: round(self.share * endpoint.remaining)]
        others = view.pool[~np.isin(view.pool, hubs)]
        nodes = np.concatenate([hubs, others])[: endpoint.remaining]
        return fit(self.recipe, view.graph, nodes, endpoint.lookup(nodes), rng)
