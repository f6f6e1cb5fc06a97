"""One client's view of a service behind guards."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from graphward.access.service import Service
from graphward.core.arrays import Array, Features
from graphward.core.errors import NotApplicableError, RunError
from graphward.defenses.guards.base import Client, Guard, Queries, Site
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit


class GuardedService(Service):
    """Every kind of answer passes through the guards, in their order."""

    def __init__(self, inner: Service, guards: Sequence[Guard], site: Site, client: Client) -> None:
        self.inner, self.guards, self.site, self.client = inner, tuple(guards), site, client
        self.classes, self.offers, self.threshold = inner.classes, inner.offers, inner.threshold
        self.gives_scores = inner.gives_scores and all(guard.gives_scores for guard in guards)
        self._filters = [guard.start(site, client) for guard in guards]
        self.cap = inner.cap  # read last, since setting a guard up may spend queries

    def guard(self, queries: Queries, answers: Array) -> Array:
        shape = answers.shape
        if not len(answers):
            return answers
        for guard, apply in zip(self.guards, self._filters, strict=True):
            answers = np.asarray(apply(queries, answers))
            if answers.shape != shape or not np.isfinite(answers).all():
                raise RunError(
                    f"The guard {type(guard).__name__} must return finite probabilities of the "
                    f"shape that it was given, {shape}."
                )
        self.client.answered += len(answers)
        return answers

    def _admitted(self, x: Features) -> Features:
        for guard in self.guards:
            if (apply := guard.feature_filter(self.site)) is not None:
                x = apply(x)
        return x

    def lookup(self, nodes: Array) -> Array:
        return self.guard(Queries(self.site.x[nodes]), self.inner.lookup(nodes))

    def submit(self, inputs: Inputs) -> Array:
        if (x := self._admitted(inputs.x)) is not inputs.x:
            inputs = inputs.with_features(x)
        return self.guard(Queries(inputs.x), self.inner.submit(inputs))

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        x = self._admitted(x)
        unanswered: deque[Edit] = deque()
        shared: dict[Hashable, Array] = {}

        def noted() -> Iterator[Edit]:
            for nodes, rows in edits:
                unanswered.append(edit := Edit(nodes, self._admitted(rows)))
                yield edit

        return (
            self.guard(Queries(x, unanswered.popleft(), shared), answers)
            for answers in self.inner.probe(x, noted())
        )

    def embed(self, query: Array | Inputs) -> Array:
        if not self.guards:
            return self.inner.embed(query)
        raise NotApplicableError(
            "A guarded service answers with no embeddings: they would be a way round its guards."
        )
