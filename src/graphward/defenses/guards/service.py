"""One client's view of a service behind guards."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from graphward.access.service import Service
from graphward.core.arrays import Array, Features
from graphward.core.errors import NotApplicableError, RunError
from graphward.defenses.guards.base import Client, Guard, Queries, Site, rows_of
from graphward.defenses.guards.clip import Clip
from graphward.defenses.guards.outputs import Round, TopLabel
from graphward.graph.inputs import Inputs
from graphward.graph.links.pairs import NOTHING
from graphward.models.base import Edit
from graphward.models.patches import Patches, row_by_row
from graphward.tasks.link_scores import log_odds

SPARE_CANDIDATES = 100  # past the end of a list, that a guard may move into it
T = TypeVar("T")
Probing = Callable[[Features, Iterable[Edit]], Iterator[T]]


def keep_labels(guards: Iterable[Guard]) -> bool:
    """Whether each answer given out depends on the model's one alone, and has the same label."""
    return all(type(guard) in (Clip, Round, TopLabel) for guard in guards)


class GuardedService(Service):
    """Every kind of answer passes through the guards, in their order."""

    def __init__(self, inner: Service, guards: Sequence[Guard], site: Site, client: Client) -> None:
        self.inner, self.guards, self.site, self.client = inner, tuple(guards), site, client
        self.classes, self.offers, self.threshold = inner.classes, inner.offers, inner.threshold
        self.pairs, self.filters_seen = inner.pairs, inner.filters_seen
        self.predicts = inner.predicts
        self.gives_scores = inner.gives_scores and all(guard.gives_scores for guard in guards)
        self._filters = [guard.start(site, client) for guard in guards]
        self.cap = inner.cap  # read last, since setting a guard up may spend queries

    def _filtered(self, queries: Queries, answers: Array, reorders: bool | None = None) -> Array:
        """Through every guard, or only through those whose `reorders_lists` is `reorders`."""
        shape = answers.shape
        if not len(answers):
            return answers
        for guard, apply in zip(self.guards, self._filters, strict=True):
            if reorders not in (None, guard.reorders_lists):
                continue
            answers = np.asarray(apply(queries, answers))
            if answers.shape != shape or not np.isfinite(answers).all():
                raise RunError(
                    f"The guard {type(guard).__name__} must return finite answers of the "
                    f"shape that it was given, {shape}."
                )
        return answers

    def guard(self, queries: Queries, answers: Array) -> Array:
        answers = self._filtered(queries, answers)
        self.client.answered += len(answers)
        return answers

    def _count(self, nodes: Array, reorders: bool | None = None) -> None:
        """Show the guards a blank answer for each thing given out that has no scores."""
        self._filtered(self.queries(nodes), np.full((len(nodes), self.classes), 0.5), reorders)
        self.client.answered += len(nodes)

    def queries(self, examples: Array) -> Queries:
        """The rows have no column where no guard reads one, or where a row is a pair's."""
        is_unread = self.pairs is not None or keep_labels(self.guards)
        return Queries(np.zeros((len(examples), 0)) if is_unread else self.site.x[examples])

    def _admitted(self, x: Features) -> Features:
        for guard in self.guards:
            if (apply := guard.feature_filter(self.site)) is not None:
                x = apply(x)
        return x

    def lookup(self, nodes: Array) -> Array:
        return self.guard(self.queries(nodes), self.inner.lookup(nodes))

    def recommend(self, sources: Array, k: int) -> Array:
        if (pairs := self.pairs) is None:
            return super().recommend(sources, k)
        self._count(np.repeat(sources, k), reorders=False)
        if not any(guard.reorders_lists for guard in self.guards):
            return self.inner.recommend(sources, k)
        if not self.inner.gives_scores:
            raise NotApplicableError("The guard changes scores, and this service gives only lists.")
        lists = self.inner.recommend(sources, max(k, min(k + SPARE_CANDIDATES, pairs.candidates)))
        is_listed, scores = lists != NOTHING, np.full(lists.shape, -np.inf)
        listed = pairs.of(sources[:, None], lists)[is_listed]
        answers = self._filtered(self.queries(listed), self.inner.lookup(listed), reorders=True)
        scores[is_listed] = log_odds(answers) if self.classes == 2 else answers[:, 0]  # or a rating
        return np.take_along_axis(lists, np.argsort(-scores, axis=1, kind="stable")[:, :k], axis=1)

    def submit(self, inputs: Inputs) -> Array:
        if (x := self._admitted(inputs.x)) is not inputs.x:
            inputs = inputs.with_features(x)
        return self.guard(Queries(rows_of(inputs)), self.inner.submit(inputs))

    def _probed(self, x: Features, edits: Iterable[Edit], ask: Probing[Array]) -> Iterator[Array]:
        x = self._admitted(x)
        unanswered: deque[Edit] = deque()
        shared: dict[Hashable, Array] = {}

        def noted() -> Iterator[Edit]:
            for nodes, rows in edits:
                unanswered.append(edit := Edit(nodes, self._admitted(rows)))
                yield edit

        return (
            self.guard(Queries(x, unanswered.popleft(), shared), answers)
            for answers in ask(x, noted())
        )

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        return self._probed(x, edits, self.inner.probe)

    def patches(self, x: Features, edits: Iterable[Edit]) -> Iterator[Patches]:
        if not keep_labels(self.guards):

            def wholes(x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
                return (whole for own in self.inner.patches(x, edits) for whole in own.wholes())

            yield from map(Patches.of, self._probed(x, edits, wholes))
            return
        given = self._patched(x, edits, self.inner.patches)
        yield from row_by_row(partial(self._filtered, Queries(x[:0])), given)

    def label_patches(self, x: Features, edits: Iterable[Edit]) -> Iterator[Patches]:
        if not keep_labels(self.guards):
            return super().label_patches(x, edits)
        return self._patched(x, edits, self.inner.label_patches)

    def _patched(
        self, x: Features, edits: Iterable[Edit], ask: Probing[Patches]
    ) -> Iterator[Patches]:
        admitted = (Edit(nodes, self._admitted(rows)) for nodes, rows in edits)
        for patches in ask(self._admitted(x), admitted):
            self.client.answered += len(patches.base) * (len(patches.starts) - 1)
            yield patches

    def embed(self, query: Array | Inputs) -> Array:
        if not self.guards:
            return self.inner.embed(query)
        filters = [own for guard in self.guards if (own := guard.embedding_filter(self.client))]
        if self.pairs is None or isinstance(query, Inputs) or len(filters) < len(self.guards):
            raise NotApplicableError(
                "A guarded service answers with no embeddings: they would be a way round its "
                "guards."
            )
        self._count(query)
        rows = self.inner.embed(query)
        for apply in filters:
            rows = apply(rows)
        return rows
