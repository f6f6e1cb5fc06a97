"""The attacker's side of a service: counted, capped, and told no more than the protocol allows."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np

from graphward.access.service import ALL_QUERIES, Query, Service, not_offered
from graphward.core.arrays import Array, Features
from graphward.core.errors import BudgetExceededError, NotApplicableError, RunError
from graphward.core.predicts import Predicts
from graphward.graph.inputs import Inputs
from graphward.graph.links.pairs import Pairs
from graphward.models.base import Edit
from graphward.models.patches import changes_from, row_by_row
from graphward.tasks.output import Output
from graphward.tasks.outputs import output_for

Answers = Literal["scores", "labels", "embeddings"]
UNLIMITED = 2**62


class Endpoint:
    """An attack's only way to the target. Every answered node, pair or graph costs one query.

    Args:
        service: What answers.
        budget: The most queries, or None for no limit but the service's own.
        answers: "scores", "labels" as one-hot rows, or "embeddings".
        offers: The kinds of query that are allowed.
        pool: The nodes that may be looked up. By default, all.
        screen: Raises on a graph that may not be submitted.
        numbering: The service's number of each example, where the attack numbers them otherwise.

    Example:
        >>> from graphward.graph.loading import load_graph
        >>> from graphward.plugin import Endpoint, Recipe
        >>> from graphward.targets.subject import default_subject
        >>> target = default_subject(load_graph("demo"), Recipe(epochs=5))
        >>> endpoint = Endpoint(target.service, budget=10)  # an attack is handed one ready-made
        >>> len(endpoint.lookup([0, 1, 2])), endpoint.remaining
        (3, 7)
    """

    def __init__(
        self,
        service: Service,
        *,
        budget: int | None = None,
        answers: Answers = "scores",
        offers: frozenset[Query] = ALL_QUERIES,
        pool: Array | None = None,
        screen: Callable[[Inputs], None] | None = None,
        numbering: Array | None = None,
    ) -> None:
        self.__numbering = numbering
        self.__service, self.__pool, self.__screen = service, pool, screen
        self.__budget = min(UNLIMITED if cap is None else cap for cap in (budget, service.cap))
        self.__answers: Answers = answers
        if answers == "scores" and not service.gives_scores:
            self.__answers = "labels"
        if answers != "embeddings" and service.predicts == "values" and service.pairs is None:
            self.__answers = "scores"  # the number is the decision, so there is nothing to withhold
        self.__output = output_for(service.predicts, service.classes, service.threshold)
        self.__offers = offers & service.offers
        self.__spent = 0
        self.classes = service.classes
        self.seconds = 0.0  # spent waiting for answers
        self.looked_up: list[Array] = []

    @property
    def answers(self) -> Answers:
        return self.__answers

    @property
    def offers(self) -> frozenset[Query]:
        return self.__offers

    @property
    def threshold(self) -> float | None:
        """The score from which the service acts on the second of two classes, if it has one."""
        return self.__service.threshold if self.__answers == "scores" else None

    @property
    def predicts(self) -> Predicts:
        """Whether an answer's columns are "classes", "multilabel" or "values"."""
        return self.__service.predicts

    @property
    def output(self) -> Output:
        """What answers mean: their `loss`, their `raw` logits, and how copies are scored."""
        return output_for(self.predicts, self.classes, self.threshold)

    @property
    def pairs(self) -> Pairs | None:
        """Where links are predicted, the pairs that may be looked up."""
        return self.__service.pairs

    @property
    def filters_seen(self) -> bool:
        """Whether recommendations leave out what a source is already linked to."""
        return self.__service.filters_seen

    def labels(self, answers: Array) -> Array:
        """What the service would act on, for answers that it gave."""
        return self.output.decide(answers)

    @property
    def spent(self) -> int:
        return self.__spent

    @property
    def remaining(self) -> int:
        return self.__budget - self.__spent

    def require(self, query: Query, *, scores: bool = False) -> None:
        """Declare the method not applicable unless this kind of query, or scores, are offered."""
        if query not in self.__offers:
            raise not_offered(query)
        if scores and self.__answers != "scores":
            raise NotApplicableError(f"The method needs scores, and is answered {self.__answers}.")

    def lookup(self, nodes: Array) -> Array:
        """Answers for nodes of the private graph, for pairs of them, or for graphs of the view.

        Embeddings are always those of nodes.
        """
        nodes = np.array(nodes, dtype=np.int64).reshape(-1)
        if self.pairs is not None:
            self.__check_pairs(self.pairs, nodes)
        elif (nodes < 0).any() or (
            self.__pool is not None and not np.isin(nodes, self.__pool).all()
        ):
            raise RunError("The attack looked up a node outside its pool. Use view.pool.")
        if self.__numbering is not None:
            nodes = self.__numbering[nodes]
        with self.__charged("lookup", len(nodes)):
            if self.pairs is None or self.__answers != "embeddings":
                self.looked_up.append(nodes)
            if self.__answers == "embeddings":
                return self.__service.embed(nodes)
            return self.__reduced(self.__service.lookup(nodes))

    def __check_pairs(self, pairs: Pairs, asked: Array) -> None:
        if self.__answers == "labels":
            raise NotApplicableError("The method needs pairs' scores, and is answered only lists.")
        if self.__answers == "embeddings":
            if ((asked < 0) | (asked >= pairs.nodes)).any():
                raise RunError("The attack asked for the embedding of an unknown node.")
        elif not pairs.allows(asked).all():
            raise RunError("The attack looked up a pair that cannot be linked. Use view.pairs.")

    def recommend(self, sources: Array, k: int) -> Array:
        """Each source's `k` best destinations, best first, at a cost of `k` queries a source.

        Served links are among them unless `filters_seen`. A short list is filled with -1.
        """
        if (pairs := self.pairs) is None:
            raise NotApplicableError("The method needs recommendations, which are not offered.")
        sources = np.array(sources, dtype=np.int64).reshape(-1)
        if k < 1 or ((sources < pairs.sources.start) | (sources >= pairs.sources.stop)).any():
            raise RunError("Ask for at least one recommendation, for nodes of view.pairs.sources.")
        with self.__charged("lookup", len(sources) * k):
            lists = self.__service.recommend(sources, k)
            self.looked_up.append(pairs.of(sources[:, None], lists)[lists >= 0])
            return lists

    def submit(self, inputs: Inputs) -> Array:
        """Answers for every node of the attacker's own graph, or every graph of a collection."""
        if self.__screen:
            self.__screen(inputs)
        with self.__charged("submit", inputs.examples):
            if self.__answers == "embeddings":
                return self.__service.embed(inputs)
            return self.__reduced(self.__service.submit(inputs))

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        """For each edit of the features `x`, answers for every node over the hidden edges.

        Edits do not add up, and each costs as many queries as the graph has nodes.
        """
        return map(self.__reduced, self.__service.probe(x, self.__paid(x, edits)))

    def probe_changes(
        self, x: Features, edits: Iterable[Edit], usual: Array
    ) -> Iterator[tuple[Array, Array]]:
        """As `probe` and at its price, but only the nodes whose answers are other than `usual`.

        It gives those nodes and their answers, and is far quicker where few answers change. The
        edits are read and charged ahead, so none can depend on the answer to another.
        """
        patches = self.__service.patches(x, self.__paid(x, edits))
        is_kept = self.__answers == "scores"
        return changes_from(usual, patches if is_kept else row_by_row(self.__reduced, patches))

    def probe_flips(self, x: Features, edits: Iterable[Edit], usual: Array) -> Iterator[Array]:
        """As `probe_changes`, but only the nodes whose class is other than its `usual` label."""
        patches = self.__service.label_patches(x, self.__paid(x, edits))
        return (flipped for flipped, _ in changes_from(usual[:, None], patches))

    def __paid(self, x: Features, edits: Iterable[Edit]) -> Iterator[Edit]:
        self.require("probe")
        if self.__answers == "embeddings":
            raise NotApplicableError("Probes are answered with scores or labels only.")

        def paid() -> Iterator[Edit]:
            for edit in edits:
                with self.__charged("probe", x.shape[0]):
                    yield edit

        return paid()

    @contextmanager
    def __charged(self, query: Query, nodes: int) -> Iterator[None]:
        self.require(query)
        if nodes > self.remaining:
            raise BudgetExceededError(
                f"The attack asked for {nodes:,} answers with {self.remaining:,} of its "
                f"{self.__budget:,} left. Raise the budget, or stay within endpoint.remaining."
            )
        self.__spent += nodes
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def __reduced(self, probabilities: Array) -> Array:
        if self.__answers == "scores":
            return probabilities.copy()
        return self.__output.as_answers(self.__output.decide(probabilities))
