"""Kernel extraction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.attacks.extraction.kernel import tables
from graphward.attacks.extraction.kernel.as_classes import AsClasses
from graphward.attacks.extraction.kernel.design import Design
from graphward.attacks.extraction.kernel.filters import USUAL, Smoothed
from graphward.attacks.extraction.kernel.fitting import fitted
from graphward.attacks.extraction.kernel.lift import MOST_FEATURES
from graphward.attacks.extraction.kernel.made_up import linear_map
from graphward.attacks.extraction.kernel.operators import is_plain
from graphward.attacks.extraction.kernel.querying import WIDEST_DESIGN, Querying, tie_odds, tilted
from graphward.attacks.extraction.kernel.regression import (
    principal_axes,
    regress,
    spread_answers,
)
from graphward.attacks.extraction.kernel.surrogate import KernelModel
from graphward.attacks.extraction.kernel.typed import regress_on_paths
from graphward.attacks.extraction.kernel.whole_graphs import copy_of_graphs
from graphward.attacks.extraction.steps import random_features
from graphward.attacks.extraction.transductive import Transductive, with_identities
from graphward.core.arrays import Array, as_features, centred_log, dense, unit_rows
from graphward.core.errors import NotApplicableError
from graphward.core.methods import Work
from graphward.graph.inputs import Inputs, disjoint_union
from graphward.models.base import Model
from graphward.models.engine.positions import has_only_structure, positioned
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.trainer import scaling_for
from graphward.models.recipe import Recipe

_FEWEST_FOR_TABLES = 200
_PROBED = 2 * tables.QUERIES_A_COLUMN  # so that half of a budget is left once scales are found


def _learns_from_tables(features: int, budget: int, endpoint: Endpoint) -> bool:
    is_open = "submit" in endpoint.offers and endpoint.answers == "scores"
    return is_open and features <= MOST_FEATURES and budget >= _FEWEST_FOR_TABLES


class Kernel(ExtractionAttack):
    """Regresses the target's logits on propagated features, in which a GNN is close to linear.

    Graphward's own method: see docs/extraction.md.

    Attributes:
        candidates: The size of the sample of the pool that queries come from.
        rounds: The batches in which the queries are chosen.
        filled: The non-zero features of a made-up node.
        most_answers: Any budget past this is left unspent, since the regression is cubic in the
            answers.
        epochs: On whole graphs, those of the two GINs that join the regression. They are more than
            a target's, since a model's answers have none of the labels' noise.
        light: On whole graphs, train one narrow GIN for two fifths of those epochs, and edit no
            more graphs than are asked about.
    """

    candidates: int = Field(default=2000, ge=1)
    rounds: int = Field(default=5, ge=1)
    filled: int = Field(default=16, ge=1)
    most_answers: int = Field(default=4000, ge=1)
    epochs: int = Field(default=150, ge=1)
    light: bool = False

    def supports_task(self, task: Any) -> bool:
        return bool(not task.answers_for_pairs)

    def lighter_settings(self) -> dict[str, Any]:
        return {"light": True}

    def estimated_work(self, queries: int) -> Work:
        # Choosing queries is quadratic in their number or worse, and hardly depends on the graph.
        return Work(trainings=0.8, seconds=(queries / 1000) ** 1.5)

    def run(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> Model:
        graph, budget = view.graph, min(endpoint.remaining, self.most_answers)
        if graph.is_collection:
            return copy_of_graphs(self, graph, budget, endpoint, rng)
        if endpoint.predicts == "classes":
            return self._of_nodes(view, budget, endpoint, rng, spread=lambda answers: answers)
        # Later rounds look for close calls between two classes, which other outputs do not have.
        attack, numbers = self.model_copy(update={"rounds": 1}), AsClasses(endpoint)
        if view.x_ratio == 1 and has_only_structure(graph) and "lookup" in endpoint.offers:
            placed = positioned(graph)
            inner = attack._from_lookups(placed, view.pool, budget, numbers.endpoint(), rng)
            return numbers.restored(Transductive(inner, graph.nodes, dense(placed.x)))
        return numbers.restored(
            attack._of_nodes(view, budget, numbers.endpoint(), rng, spread=centred_log)
        )

    def _of_nodes(
        self,
        view: ExtractionView,
        budget: int,
        endpoint: Endpoint,
        rng: Generator,
        spread: Callable[[Array], Array],
    ) -> Model:
        """`spread` gives what is carried along the edges, where nothing else is known."""
        graph = view.graph
        if graph.kinds is not None:
            if not view.x_ratio:
                raise NotApplicableError("On several kinds of node, the method needs features.")
            return regress_on_paths(graph, view.pool, budget, endpoint, self.candidates, rng)
        can_look_up = "lookup" in endpoint.offers and len(view.pool) > 0
        can_submit = "submit" in endpoint.offers
        granted = view.pool[view.has_features[view.pool]]
        # A lookup's answer depends on what the view hides; that of one's own node does not.
        if len(granted) and can_look_up and (view.x_ratio == view.a_ratio == 1 or not can_submit):
            return self._from_lookups(graph, view.pool, budget, endpoint, rng)
        if len(granted):
            return self._from_own_rows(graph.subgraph(granted), budget, endpoint, rng)
        # Made-up nodes pay off once they can cover the features. Until then the edges tell more.
        edges_tell_more = view.a_ratio * graph.features > 2 * budget
        if can_look_up and graph.edges.size and (edges_tell_more or not can_submit):
            return self._from_edges(
                with_identities(graph), view.pool, budget, lambda n: spread(endpoint.lookup(n)), rng
            )
        return self._from_nothing(graph.features, budget, endpoint, rng)

    def _from_lookups(
        self, graph: Inputs, pool: Array, budget: int, endpoint: Endpoint, rng: Generator
    ) -> Model:
        scaling = scaling_for(Recipe(), graph)
        smoothed = Smoothed(graph, graph.x, scaling)
        axes = principal_axes(smoothed, rng)
        odds = tie_odds(endpoint)

        def ask(nodes: Array) -> Array:
            return tilted(endpoint.lookup(nodes), odds)

        querying = Querying(smoothed, axes, ask, self.candidates, self.rounds, rng)
        nodes, answers = querying.spend(pool, budget, endpoint.answers)
        spare = budget - len(nodes)
        if spare > 0 and _learns_from_tables(graph.features, budget, endpoint) and is_plain(graph):
            # Past the pool, its rows in new company still show what the model does with edges.
            degrees = np.minimum(rng.choice(graph.degrees, spare), spare // 4)
            made = tables.wired(graph.x[rng.choice(pool, spare)], degrees, rng)
            nodes = np.r_[nodes, graph.nodes + np.arange(spare)]
            answers = np.vstack([answers, tilted(endpoint.submit(made), odds)])
            graph = disjoint_union([graph, made])
            smoothed = Smoothed(graph, graph.x, scaling)
        return fitted(
            smoothed, scaling, axes, nodes, answers, odds, rng, has_close_calls=self.rounds > 1
        )

    def _from_edges(
        self, graph: Inputs, pool: Array, budget: int, ask: Callable[[Array], Array], rng: Generator
    ) -> Model:
        """Look up the nodes whose answers reach the most others, and spread them."""
        smoothed, pool = Smoothed(graph, graph.x), pool[: max(self.candidates, 2 * budget)]
        if budget < len(pool):
            references = rng.permutation(graph.nodes)[: self.candidates]
            hashed = smoothed.hashed(WIDEST_DESIGN, rng)
            own, other = (
                unit_rows(hashed.rows(["diffused"], n)["diffused"]) for n in (pool, references)
            )
            pool = pool[Design.of_rows(own, other, budget).unsteered()]
        maps = spread_answers(smoothed, pool, ask(pool))
        return Transductive(KernelModel(Scaling.none(graph.nodes), maps), graph.nodes)

    def _from_own_rows(
        self, granted: Inputs, budget: int, endpoint: Endpoint, rng: Generator
    ) -> Model:
        """Submit the pool's granted rows, smoothed over the granted edges, as isolated nodes."""
        scaling = Scaling.fit(granted.x)
        smoothed = Smoothed(granted, scaling(granted.x))
        axes, asked = principal_axes(smoothed, rng), []

        def ask(nodes: Array) -> Array:
            asked.append(smoothed.rows([USUAL], nodes)[USUAL])
            return endpoint.submit(Inputs(as_features(asked[-1] / scaling.scale + scaling.shift)))

        querying = Querying(smoothed, axes, ask, self.candidates, self.rounds, rng)
        _, answers = querying.spend(np.arange(granted.nodes), budget, endpoint.answers)
        return KernelModel(scaling, regress({USUAL: np.concatenate(asked)}, {}, axes, answers))

    def _from_nothing(
        self, features: int, budget: int, endpoint: Endpoint, rng: Generator
    ) -> Model:
        if _learns_from_tables(features, budget, endpoint) and budget > _PROBED * features:
            return self._from_a_table(features, budget, endpoint, rng)
        x = random_features(budget, features, self.filled, rng)
        has_scores = endpoint.answers == "scores"
        matrix = linear_map(x, lambda rows: endpoint.submit(Inputs(rows)), has_scores=has_scores)
        return KernelModel(Scaling.none(features), {USUAL: matrix})

    def _from_a_table(
        self, features: int, budget: int, endpoint: Endpoint, rng: Generator
    ) -> Model:
        """Find each column's scale, and submit one graph of random rows at that scale."""
        before, odds = endpoint.spent, tie_odds(endpoint)
        scales = tables.column_scales(features, lambda x: endpoint.submit(Inputs(as_features(x))))
        graph = tables.random_table(budget - (endpoint.spent - before), scales, rng)
        scaling = Scaling(np.zeros(features, np.float32), (1 / scales).astype(np.float32))
        smoothed, answers = Smoothed(graph, graph.x, scaling), tilted(endpoint.submit(graph), odds)
        axes = principal_axes(smoothed, rng)
        return fitted(
            smoothed,
            scaling,
            axes,
            np.arange(graph.nodes),
            answers,
            odds,
            rng,
            has_close_calls=self.rounds > 1,
        )
