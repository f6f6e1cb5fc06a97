"""What a classifier's answers mean: scores of any kind, or labels, as class probabilities."""

from collections.abc import Sequence

import numpy as np
import torch

from graphward.access.http_tensors import MalformedError
from graphward.core.arrays import Array
from graphward.models.base import as_probabilities
from graphward.models.outputs import OutputKind, are_shares, as_logits, detect_kind, fits
from graphward.tasks.classes import one_hot


def are_scores(values: Array) -> bool:
    return values.dtype.kind == "f"


class ClassReader:
    """Turns answers into probabilities. The first answers settle what their numbers mean."""

    def __init__(self, class_names: Sequence[str]) -> None:
        self.class_names, self.classes = class_names, len(class_names)
        self.kind: OutputKind | None = None
        self._class_of: dict[str, int] | None = None

    @property
    def gives_labels(self) -> bool:
        return self._class_of is not None

    def can_read(self, values: Array) -> bool:
        """Whether (rows, width) values have the width of scores or of labels."""
        if are_scores(values):
            return fits(values.shape, len(values), self.classes)
        return values.shape[1] == 1

    def probabilities(self, name: str, values: Array) -> Array:
        """The (rows, classes) probabilities for the (rows, width) values of an output."""
        if not self.can_read(values):
            rows = len(values)
            raise MalformedError(
                f"it holds {name} {list(values.shape)}, where {rows} labels or {rows} x "
                f"{self.classes} scores are needed"
            )
        if are_scores(values):
            return self._from_scores(values.copy(), name.lower())
        return self._from_labels(values[:, 0])

    def _from_labels(self, labels: Array) -> Array:
        texts, codes = np.unique(np.char.lower(labels), return_inverse=True)
        exact = {name: number for number, name in enumerate(self.class_names)}
        if self._class_of is None:
            by_name = {name.lower(): number for name, number in exact.items()}
            by_number = {str(number): number for number in range(self.classes)}
            by_number |= {"false": 0, "true": 1} if self.classes == 2 else {}
            is_named = set(texts) <= by_name.keys() or not set(texts) <= by_number.keys()
            self._class_of = by_name if is_named else by_number
        if strange := [str(text) for text in texts if text not in self._class_of]:
            raise MalformedError(f"the label {strange[0]!r} is not a class of the graph")
        classes = np.array([self._class_of[text] for text in texts])[codes]
        if len(self._class_of) < self.classes:  # names that differ in letter case alone
            classes = np.array([exact.get(label, -1) for label in labels.tolist()])
        return one_hot(classes, self.classes).astype(np.float64)

    def _from_scores(self, values: Array, name: str) -> Array:
        if np.isnan(values).any():
            raise MalformedError("it holds a NaN or a null in place of a score")
        found = detect_kind(values)
        if "logit" in name:
            found = "logits" if values.shape[1] > 1 else "a single logit"
        elif "prob" in name and values.shape[1] > 1 and are_shares(values):
            found = "probabilities"
        self.kind = self.kind or found
        if self.kind in ("probabilities", "a single probability"):
            if not are_shares(values):
                raise MalformedError(f"it holds {found}, and earlier answers held {self.kind}")
            # Kept as sent, since an exact zero and a threshold's edge both matter.
            values = values if values.shape[1] > 1 else np.hstack([1 - values, values]).clip(0, 1)
            values[~values.any(axis=1)] = 1  # every class was rounded away
            total = values.sum(axis=1, keepdims=True)
            return values / np.where(abs(total - 1) < 1e-12, 1, total)
        return as_probabilities(as_logits(torch.from_numpy(values), self.kind).numpy())
