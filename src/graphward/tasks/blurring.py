"""How each output's answers are noised, rounded and averaged, and how far that moves them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import expit, softmax

from graphward.core.arrays import Array, centred_log
from graphward.core.errors import InputError
from graphward.core.predicts import Predicts
from graphward.tasks.classes import Softmax, decide
from graphward.tasks.multilabel import MultiLabel
from graphward.tasks.output import Output
from graphward.tasks.values import Values

_FLOOR = 1e-10
_LEAD = 1e-6  # of a decision that would be a tie: enough to survive single precision


class Blur(ABC):
    """The ways to tell less than an answer does. Sizes are in no particular unit."""

    least_logit: ClassVar[float] = -np.inf  # what a model gives for a probability of zero

    @abstractmethod
    def noised(self, answers: Array, sigma: float, rng: Generator) -> Array: ...

    @abstractmethod
    def rounded(self, answers: Array, bits: int, decimals: int | None) -> Array: ...

    @abstractmethod
    def averaged(self, repeats: Array) -> Array:
        """What undoes noise, from (repeats, examples, width) answers."""

    @abstractmethod
    def shift(self, before: Array, after: Array) -> dict[str, float]:
        """How far answers moved: `score_shift`, and for values the same in the user's units."""

    def labels(self, answers: Array) -> Array:
        """Answers that tell the decisions and nothing more."""
        return answers

    def in_words(self, before: Array, after: Array) -> list[str]:
        """Notes on the shift, where its figures alone say little to an owner."""
        return []


@dataclass(frozen=True)
class ClassBlur(Blur):
    threshold: float | None = None

    least_logit: ClassVar[float] = float(np.log(1e-30))

    def noised(self, answers: Array, sigma: float, rng: Generator) -> Array:
        logits = np.maximum(Softmax.raw(answers), self.least_logit)
        return Softmax.activated(logits + rng.normal(0, sigma, answers.shape))

    def rounded(self, answers: Array, bits: int, decimals: int | None) -> Array:
        if decimals is not None and decimals < 1:
            raise InputError("Round probabilities to 1 decimal place or more, or use top1.")
        levels, threshold = 2.0**bits if decimals is None else 10.0**decimals, self.threshold
        floor, decisions = min(_FLOOR, 0.01 / levels), decide(answers, threshold)
        kept = np.maximum(np.round(answers.astype(np.float64) * levels) / levels, floor)
        if threshold is None:
            is_decided = decisions[:, None] == np.arange(answers.shape[1])
            rival = np.where(is_decided, 0, kept).max(axis=1)
            kept[is_decided] = np.maximum(kept[is_decided], rival * (1 + 4 * _LEAD))
            return kept / kept.sum(axis=1, keepdims=True)
        # A score that rounding took across the threshold goes to the next step on its own side.
        lead = min(_LEAD, threshold / 2, (1 - threshold) / 2)
        above, below = (to(threshold * levels) / levels for to in (np.ceil, np.floor))
        least = max(min(above, 1 - floor), threshold + lead)
        most = min(max(below, floor), threshold - lead)
        second = kept[:, 1] / kept.sum(axis=1)
        second = np.where(decisions, np.maximum(second, least), np.minimum(second, most))
        return np.column_stack([1 - second, second])

    def labels(self, answers: Array) -> Array:
        return 1.0 * (decide(answers, self.threshold)[:, None] == np.arange(answers.shape[1]))

    def averaged(self, repeats: Array) -> Array:
        return softmax(centred_log(repeats).mean(axis=0), axis=1)

    def shift(self, before: Array, after: Array) -> dict[str, float]:
        return {"score_shift": float(np.abs(after - before).sum(axis=1).mean() / 2)}


@dataclass(frozen=True)
class LabelBlur(Blur):
    """Each of several labels is a choice between two classes."""

    threshold: float | None = None

    def noised(self, answers: Array, sigma: float, rng: Generator) -> Array:
        return expit(MultiLabel.raw(answers) + rng.normal(0, sigma, answers.shape))

    def rounded(self, answers: Array, bits: int, decimals: int | None) -> Array:
        # Exactly one half is a no, unless it is the owner's own threshold.
        yes = answers.astype(np.float64).reshape(-1)
        both = ClassBlur(self.threshold).rounded(np.column_stack([1 - yes, yes]), bits, decimals)
        return both[:, 1].reshape(answers.shape)

    def labels(self, answers: Array) -> Array:
        return 1.0 * MultiLabel((), self.threshold).decide(answers)

    def averaged(self, repeats: Array) -> Array:
        return expit(MultiLabel.raw(repeats).mean(axis=0))

    def shift(self, before: Array, after: Array) -> dict[str, float]:
        return {"score_shift": float(np.abs(after - before).mean())}


@dataclass(frozen=True)
class ValueBlur(Blur):
    """Sizes count in each column's `spreads`, so that one setting fits any unit."""

    spreads: tuple[float, ...] = (1.0,)

    @property
    def _units(self) -> Array:
        spreads = np.array(self.spreads)
        return np.where(spreads > 0, spreads, 1)

    def noised(self, answers: Array, sigma: float, rng: Generator) -> Array:
        return answers + rng.normal(0, sigma, answers.shape) * self._units

    def rounded(self, answers: Array, bits: int, decimals: int | None) -> Array:
        values = answers.astype(np.float64)
        # Adding zero clears the sign of a -0.0, which would tell on which side the value lay.
        if decimals is not None:
            return values.round(decimals) + 0.0
        steps = self._units / 2.0**bits
        return np.round(values / steps) * steps + 0.0

    def averaged(self, repeats: Array) -> Array:
        return repeats.mean(axis=0)

    def shift(self, before: Array, after: Array) -> dict[str, float]:
        moves = np.abs(after - before)
        return {
            "score_shift": float((moves / self._units).mean()),
            "value_shift": float(moves.mean()),
            "largest_value_shift": float(moves.max()),
        }

    def in_words(self, before: Array, after: Array) -> list[str]:
        moves = np.abs(after - before)
        worst = int((moves / self._units).mean(axis=0).argmax())
        whose = "A served value" if moves.shape[1] == 1 else f"In column {worst + 1}, a value"
        return [
            f"{whose} is {moves[:, worst].mean():.3g} from the model's on average, and at most "
            f"{moves[:, worst].max():.3g}, in the units of labels whose standard deviation is "
            f"{self.spreads[worst]:.3g}. A move of over a tenth of that is a changed decision."
        ] * bool(moves.any())


def spreads_of(output: Output) -> tuple[float, ...] | None:
    return output.spreads if isinstance(output, Values) else None


def blur_for(
    predicts: Predicts, threshold: float | None = None, spreads: tuple[float, ...] | None = None
) -> Blur:
    if predicts == "values":
        return ValueBlur(spreads) if spreads else ValueBlur()
    return (ClassBlur if predicts == "classes" else LabelBlur)(threshold)


def blur_of(output: Output) -> Blur:
    return blur_for(output.predicts, getattr(output, "threshold", None), spreads_of(output))
