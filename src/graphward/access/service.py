"""The owner's side of an endpoint: something that answers queries with probabilities."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, get_args

from graphward.core.arrays import Array, Features
from graphward.core.errors import InputError, NotApplicableError
from graphward.core.predicts import Predicts
from graphward.graph.inputs import Inputs
from graphward.graph.links.pairs import Pairs
from graphward.models.base import Edit, Model, as_probabilities
from graphward.models.patches import Patches, edited_patches, row_by_row
from graphward.tasks.classes import decide

Query = Literal["lookup", "submit", "probe"]
ALL_QUERIES: frozenset[Query] = frozenset(get_args(Query))
_MEANING = {
    "lookup": "look up nodes of the private graph",
    "submit": "submit a graph of its own",
    "probe": "supply features over the hidden edges",
}


def not_offered(query: Query) -> NotApplicableError:
    return NotApplicableError(f"The method needs to {_MEANING[query]}, which is not offered here.")


class Service(ABC):
    """Answers are (nodes, classes) probabilities. `Endpoint` adds the attacker's limits."""

    classes: int
    predicts: Predicts = "classes"  # else a column is one of several labels, or a value
    offers: frozenset[Query] = ALL_QUERIES
    threshold: float | None = None
    gives_scores: bool = True  # False where answers are one-hot labels whatever is asked
    cap: int | None = None  # the most nodes that it may be asked for, in all
    pairs: Pairs | None = None  # set for a link predictor, whose lookups are of these pairs
    filters_seen: bool = False  # whether its lists leave out a source's served links
    listed: Any = None  # of a URL: the `Rankings` that were asked for once, for scoring

    @abstractmethod
    def lookup(self, nodes: Array) -> Array:
        """Answers for nodes of the private graph."""

    def recommend(self, sources: Array, k: int) -> Array:
        """Each source's `k` best destinations, best first. A short list is filled with -1."""
        raise NotApplicableError("This service gives no lists of recommendations.")

    def submit(self, inputs: Inputs) -> Array:
        """Answers for every node of the caller's own graph."""
        raise not_offered("submit")

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        """For each edit of `x` in turn, answers for every node over the hidden edges."""
        raise not_offered("probe")

    def patches(self, x: Features, edits: Iterable[Edit]) -> Iterator[Patches]:
        """The answers of `probe`, in a form that can be short. It may read the edits ahead."""
        return map(Patches.of, self.probe(x, edits))

    def label_patches(self, x: Features, edits: Iterable[Edit]) -> Iterator[Patches]:
        """The class that each answer of `patches` is acted on as, in one column."""
        return row_by_row(
            lambda rows: decide(rows, self.threshold)[:, None], self.patches(x, edits)
        )

    def embed(self, query: Array | Inputs) -> Array:
        """Embeddings for nodes of the private graph, or for the caller's own graph."""
        raise NotApplicableError("This service answers with no embeddings.")


def check_answered(inputs: Inputs, nodes: Array) -> None:
    if inputs.kinds and inputs.kinds.labelled and not inputs.kinds.is_answered[nodes].all():
        raise InputError("The model answers for one type of node. Ask about that type only.")


class LocalService(Service):
    """A model served in this process, over private inputs."""

    _is_answered: Array | None = None

    def __init__(self, model: Model, inputs: Inputs, threshold: float | None = None) -> None:
        self.model, self.inputs, self.threshold = model, inputs, threshold
        self.classes, self.gives_scores = model.classes, model.gives_scores
        self.predicts = model.predicts
        # Of several kinds of node, one is answered for, and a made-up graph would have no types.
        if inputs.kinds and inputs.kinds.labelled:
            self._is_answered, self.offers = inputs.kinds.is_answered, self.offers - {"submit"}

    def _of_labelled_type(self, nodes: Array) -> Array:
        check_answered(self.inputs, nodes)
        return nodes

    @cached_property
    def _answers(self) -> Array:
        # One pass serves every later lookup, and makes an answer independent of its batch.
        return self.model.probabilities(self.inputs)

    def lookup(self, nodes: Array) -> Array:
        return self._answers[self._of_labelled_type(nodes)]

    def submit(self, inputs: Inputs) -> Array:
        return self.model.for_own_graphs().probabilities(inputs)

    def _with(self, x: Features) -> Inputs:
        return self.inputs if x is self.inputs.x else self.inputs.with_features(x)

    def patches(self, x: Features, edits: Iterable[Edit]) -> Iterator[Patches]:
        if self._is_answered is not None or "probe" not in self.offers:
            return super().patches(x, edits)
        logits = edited_patches(self.model, self._with(x), edits)
        return row_by_row(lambda rows: as_probabilities(rows, self.predicts), logits)

    def label_patches(self, x: Features, edits: Iterable[Edit]) -> Iterator[Patches]:
        if (
            self._is_answered is not None
            or "probe" not in self.offers
            or self.threshold is not None
        ):
            return super().label_patches(x, edits)
        logits = edited_patches(self.model, self._with(x), edits)
        return row_by_row(lambda rows: rows.argmax(axis=1)[:, None], logits)

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        logits = self.model.edited_logits(self._with(x), edits)
        if (is_answered := self._is_answered) is not None:
            logits = (each * is_answered[:, None] for each in logits)
        return (as_probabilities(each, self.predicts) for each in logits)

    def embed(self, query: Array | Inputs) -> Array:
        if isinstance(query, Inputs):
            return self.model.for_own_graphs().embeddings(query)
        return self.model.embeddings(self.inputs, self._of_labelled_type(query))
