"""The contract of an inversion attack."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from numpy.random import Generator

from graphward.access.endpoint import Answers, Endpoint
from graphward.access.service import Query
from graphward.access.view import InversionView
from graphward.attacks.inversion.scores import PairScores
from graphward.core.methods import Method, Work


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What an attacker is granted. All else is absent from its view and its endpoint.

    Attributes:
        features: Whether it knows the features.
        labels: The share of labels that it knows.
        edges: The share of edges that it knows. Only the other pairs are scored.
        model: Whether it holds a copy of the model, weights included.
        queries: The kinds of query that it makes: "lookup", "submit" or "probe".
        answers: What it is answered: "scores", "labels" or "embeddings".
        degrees: Whether it knows how many links each node has, where links are predicted.
    """

    features: bool = False
    labels: float = 0
    edges: float = 0
    model: bool = False
    queries: tuple[Query, ...] = ()
    answers: Answers = "scores"
    degrees: bool = False

    @property
    def meets_model(self) -> bool:
        return self.model or bool(self.queries)


class InversionAttack(Method):
    """Recovers the private edges: scores pairs of nodes, from what it declares that it knows.

    Define `knowledge` and `run`. A subclass's fields are its settings, and each needs a default.

    Example:
        >>> import numpy as np
        >>> from graphward.plugin import InversionAttack, Knowledge, cosine
        >>> class AlikeAnswers(InversionAttack):
        ...     def knowledge(self):
        ...         return Knowledge(queries=("lookup",))
        ...
        ...     def run(self, view, endpoint, rng):
        ...         return cosine(endpoint.lookup(np.arange(view.nodes)))
        >>> import graphward
        >>> graphward.invert("demo", attack=AlikeAnswers()).metrics["auc"] > 0.5
        True
    """

    @abstractmethod
    def knowledge(self) -> Knowledge:
        """The threat model, under the present settings."""

    def estimated_work(self, queries: int) -> Work:
        """What a run takes beside its `queries`, for an audit's estimate."""
        return Work(pair_readings=1)

    def lighter_settings(self) -> dict[str, Any]:
        """Settings that make a run affordable on a user's own module, which is slower."""
        return {}

    @abstractmethod
    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        """Score pairs of nodes.

        Args:
            view: What `knowledge` asked for.
            endpoint: The target. Spend at most `endpoint.remaining`.
            rng: The source of every random choice.

        Returns:
            Scores that are higher for a likelier edge.

        Raises:
            NotApplicableError: The view or the endpoint lacks something that the method needs.
        """
