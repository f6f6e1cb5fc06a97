"""The contract of an inversion attack."""

from abc import abstractmethod
from dataclasses import dataclass

from numpy.random import Generator

from graphward.access.endpoint import Answers, Endpoint
from graphward.access.service import Query
from graphward.access.view import InversionView
from graphward.attacks.inversion.scores import PairScores
from graphward.core.methods import Method


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What an attacker is granted. All else is absent from its view and its endpoint."""

    features: bool = False
    labels: float = 0  # the share of labels that it knows
    edges: float = 0  # the share of edges that it knows. Only the other pairs are scored
    model: bool = False  # a copy of the model, weights included
    queries: tuple[Query, ...] = ()
    answers: Answers = "scores"

    @property
    def meets_model(self) -> bool:
        return self.model or bool(self.queries)


class InversionAttack(Method):
    @abstractmethod
    def knowledge(self) -> Knowledge:
        """The threat model, under the present settings."""

    @abstractmethod
    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        """Score pairs of nodes, higher for a likelier edge, within `endpoint.remaining`.

        Raise `NotApplicableError` where the view or the endpoint lacks something it needs.
        """
