"""The contract of an ownership defense."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from graphward.core.arrays import Array
from graphward.core.errors import InputError, NotApplicableError
from graphward.core.methods import Method
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.suspect import Suspect
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import Model, WhiteBox
from graphward.models.recipe import Recipe

Null = Literal["decoy keys", "independently trained models"]
# Given a hidden width and a score, the scores of models that were trained on the owner's data and
# never met the owner's model. They are computed once for each key.
Independents = Callable[[int, Callable[[Model], float]], Array]
# Beside trained nulls a score is a share, and up to this it is no sign, however low theirs are.
NO_SIGN = 0.5


@dataclass(frozen=True, eq=False)
class Owner:
    """What a defense protects. It may read every label but those of test nodes."""

    graph: Graph
    model: Model
    threshold: float | None = None

    @property
    def white_box(self) -> WhiteBox:
        if not isinstance(self.model, WhiteBox):
            raise NotApplicableError("The method needs a model whose weights it can train.")
        return self.model

    def probe_logits(self, probes: Inputs) -> Array | None:
        """The logits served for a submitted graph, or None if the model takes no other graph."""
        try:
            return self.model.for_own_graphs().logits(probes)
        except (NotApplicableError, InputError):
            return None


@dataclass(frozen=True, eq=False)
class Marked:
    model: Model  # to deploy
    arrays: Mapping[str, Array]  # to keep in the key, beside the secret
    metrics: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Evidence:
    """`verification` is the share of the mark that the suspect repeats.

    `score` is ranked among `null_scores`, which are the same statistic under the null hypothesis.
    """

    verification: float
    score: float = 0.0
    null_scores: Array = field(default_factory=lambda: np.zeros(0))
    metrics: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def p_value(self) -> float:
        # Ties, near-ties from rounding, and NaNs all count for the suspect.
        is_lower = self.null_scores < self.score - 1e-9 * max(abs(self.score), 1)
        return float((1 + np.count_nonzero(~is_lower)) / (1 + len(self.null_scores)))


class OwnershipDefense(Method):
    # What the p-value is ranked among. None for a tamper check, which has no p-value.
    null: ClassVar[Null | None] = "decoy keys"
    retrains: ClassVar[bool] = False
    # The rough cost of `protect`, in trainings of the target.
    trainings: ClassVar[float] = 0.0

    @property
    def needs_trained_nulls(self) -> bool:
        """Whether the first `verify` on a graph trains 199 models."""
        return self.null == "independently trained models"

    @abstractmethod
    def protect(self, owner: Owner, secret: Secret) -> Marked:
        """Mark the model. Draw every random choice from `secret`."""

    @abstractmethod
    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        """Test a suspect. Raise `NotApplicableError` where it lacks what the test needs."""


def decision_logits(logits: Array, threshold: float | None) -> Array:
    """Logits in double precision, shifted so that the largest is the class acted on."""
    logits = logits.astype(np.float64)
    if threshold is not None:
        share = np.clip(threshold, 1e-12, 1 - 1e-12)
        logits[:, 1] -= np.log(share / (1 - share))
    return logits


def null_width(owner: Owner) -> int:
    """A hidden width for trained nulls: the model's own where that is cheap, to share them."""
    recipe = getattr(owner.model, "recipe", None)
    return min(recipe.hidden, 32) if isinstance(recipe, Recipe) else Recipe().hidden
