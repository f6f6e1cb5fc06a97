"""The contract of an extraction attack."""

from abc import abstractmethod

from numpy.random import Generator
from torch.nn import Module

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.core.methods import Method
from graphward.models.base import Model


class ExtractionAttack(Method):
    @property
    def reads_scores(self) -> bool:
        """False for a method that keeps only each answer's label, whatever it is answered."""
        return True

    @abstractmethod
    def run(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> Model | Module:
        """Spend at most `endpoint.remaining`, and return the surrogate.

        A module is called as `module(x, edge_index)`. Raise `NotApplicableError` where the view
        or the endpoint lacks something that the method needs.
        """
