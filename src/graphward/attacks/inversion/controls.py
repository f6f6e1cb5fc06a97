"""What can be guessed about the edges with no model at all."""

from numpy.random import Generator
from pydantic import Field

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.scores import PairScores, SameGroup, Sum, cosine, standardised
from graphward.core.arrays import Array, Features

SAME_LABEL_WEIGHT = 3.0  # in standard deviations of the feature similarity


def prior_scores(x: Features, y: Array) -> Sum:
    return Sum(standardised(cosine(x)), (SAME_LABEL_WEIGHT, SameGroup(y)))


class Attributes(InversionAttack):
    """Cosine similarity of features: "Attr. Sim." in Zhang et al. (IJCAI 2021)."""

    def knowledge(self) -> Knowledge:
        return Knowledge(features=True)

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        return cosine(view.x)


class Prior(InversionAttack):
    """Standardised cosine similarity of features, plus a fixed term for equal labels.

    Graphward's own control: it never meets the model.

    Attributes:
        label_fraction: The share of labels that the attacker knows.
    """

    label_fraction: float = Field(default=1.0, gt=0, le=1)

    def knowledge(self) -> Knowledge:
        return Knowledge(features=True, labels=self.label_fraction)

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        assert view.y is not None
        return prior_scores(view.x, view.y)
