"""The output of a classifier: one class for each example."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from graphward.core.arrays import Array, centred_log
from graphward.core.predicts import Predicts
from graphward.tasks import agreement
from graphward.tasks.agreement import WORKING_COPY_KAPPA
from graphward.tasks.flagged import detection_scores, flagged_class
from graphward.tasks.intervals import agreement_intervals

if TYPE_CHECKING:
    from torch import Tensor

_FEW_CLASSES = 32


def decide(probabilities: Array, threshold: float | None = None) -> Array:
    """The likeliest class; or, with a threshold, the second of two once it reaches that."""
    if threshold is None:
        return probabilities.argmax(axis=-1)
    return (probabilities[..., 1] >= threshold).astype(np.int64)


def one_hot(labels: Array, classes: int) -> Array:
    answers = np.zeros((len(labels), classes), dtype=np.float32)
    answers[np.arange(len(labels)), labels] = 1
    return answers


def balanced(labels: Array, classes: int) -> Array:
    """One-hot answers that lift rare classes. Classes of equal size all keep the weight one.

    Two classes count equally. With more, weights grow with the square root of rarity, since a
    class of three nodes should not steer the model as much as a class of thousands.
    """
    counts = np.bincount(labels, minlength=classes)
    weights = (counts.max() / np.maximum(counts, 1)) ** (1 if classes == 2 else 0.5)
    return one_hot(labels, classes) * weights[labels, None].astype(np.float32)


def grain(probabilities: Array) -> float:
    """What a zero among them stands for: if they are rounded, something under their least step."""
    positive = probabilities[probabilities > 0]
    is_coarse = 0 < positive.size < probabilities.size
    return max(float(positive.min()) / 2, 1e-300) if is_coarse else 1e-300


class Softmax:
    """Answers whose columns exclude each other."""

    predicts: ClassVar[Predicts] = "classes"

    @staticmethod
    def activated(raw: Array) -> Array:
        # In double precision, so that a confident answer keeps its small entries.
        # Sums along a short axis are slow where that is the one that lies in order.
        odds = raw.astype("float64", order="F" if raw.shape[-1] <= _FEW_CLASSES else "C")
        odds -= odds.max(axis=-1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds

    @staticmethod
    def raw(answers: Array) -> Array:
        return np.log(np.maximum(answers.astype(np.float64), np.finfo(np.float64).tiny))

    @staticmethod
    def linearised(like: Array) -> Callable[[Array], Array]:
        floor = grain(like)
        return lambda answers: centred_log(answers.astype(np.float64), floor)

    @staticmethod
    def loss(raw: "Tensor", answers: "Tensor") -> "Tensor":
        """Cross-entropy, which a row's sum weighs."""
        return -(answers.nan_to_num() * raw.log_softmax(-1)).sum(-1)


@dataclass(frozen=True)
class Classes(Softmax):
    """Answers are a probability for each class, and a decision is a position in `names`.

    Attributes:
        names: The classes, in the order of an answer's columns.
        threshold: The probability from which the second of two classes is acted on, or None to
            act on the likeliest class.
        copy_metrics: The figures by which copies are ranked, the first leading.
    """

    names: tuple[str, ...]
    threshold: float | None = None

    copy_metrics: ClassVar[tuple[str, ...]] = ("kappa", "fidelity")

    def decide(self, answers: Array) -> Array:
        return decide(answers, self.threshold)

    def as_answers(self, decisions: Array) -> Array:
        return one_hot(decisions, len(self.names))

    def written(self, decisions: Array) -> list[Any]:
        return [self.names[decision] for decision in decisions]

    def counts(self, decisions: Array) -> list[int]:
        return np.bincount(decisions, minlength=len(self.names)).tolist()

    def accepts(self, answers: Array, examples: int) -> bool:
        return answers.shape == (examples, len(self.names)) and bool(np.isfinite(answers).all())

    def training_answers(self, truth: Array) -> Array:
        return balanced(truth, len(self.names))

    def quality(self, truth: Array, decisions: Array) -> dict[str, float]:
        return agreement.task_scores(truth, decisions, len(self.names))

    def quality_intervals(self, truth: Array, decisions: Array) -> dict[str, tuple[float, float]]:
        return {}

    def owner_scores(
        self, truth: Array, answers: Array, decisions: Array, reference: Array
    ) -> dict[str, float]:
        quality = self.quality(truth, decisions)
        scores = {name: quality[name] for name in ("accuracy", "macro_f1")}
        if len(self.names) == 2:
            flagged = flagged_class(reference)
            scores |= detection_scores(truth == flagged, decisions == flagged, answers[:, flagged])
        return scores

    def changes(self, before: Array, after: Array, reference: Array) -> dict[str, float]:
        changed = np.count_nonzero(before != after)
        shares = {"changed_decisions": float(changed / len(before))}
        if len(self.names) == 2 and (flags := (before == flagged_class(reference)).sum()):
            shares["changed_flagged"] = float(changed / flags)
        return shares

    def beyond_chance(self, truth: Array, decisions: Array) -> dict[str, float]:
        return {"kappa": agreement.kappa(truth, decisions, len(self.names))}

    def baseline(self, reference: Array, truth: Array | None = None) -> dict[str, float]:
        return {"majority": np.bincount(reference).max() / len(reference)}

    def agreement(self, target: Array, copy: Array) -> dict[str, float]:
        return agreement.copy_scores(target, copy, len(self.names))

    def agreement_details(self, target: Array, copy: Array) -> dict[str, Any]:
        by_class = agreement.agreement_by_class(target, copy, len(self.names))
        return {
            "class_names": self.names,
            "agreement_by_class": by_class,
            "intervals": agreement_intervals(target, copy, len(self.names)),
        }

    def target_details(self, truth: Array, decisions: Array) -> dict[str, Any]:
        return {"target_accuracy": (decisions == truth).mean()}

    def as_control(self, name: str, agreement: Mapping[str, float]) -> dict[str, float]:
        return {name: agreement["fidelity"], f"{name}_kappa": agreement["kappa"]}

    @staticmethod
    def is_working_copy(agreement: Mapping[str, float]) -> bool:
        return agreement["kappa"] >= WORKING_COPY_KAPPA

    def why_inconclusive(self, truth: Array, decisions: Array) -> str | None:
        return agreement.why_inconclusive(truth, decisions, len(self.names))
