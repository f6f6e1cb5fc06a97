"""Tensors of the Open Inference Protocol: what a model declares, is sent, and answers."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ValidationError

from graphward.core.arrays import Array
from graphward.models.base import as_probabilities
from graphward.models.outputs import OutputKind, are_shares, as_logits, detect_kind, fits
from graphward.tasks.classes import one_hot

_SCORE_WORDS = ("prob", "logit", "score")


class MalformedError(Exception):
    """What is wrong with a server's message, as the end of a sentence."""


class Declared(BaseModel):
    name: str
    datatype: str
    shape: list[int] = []

    @property
    def holds_scores(self) -> bool:
        return self.datatype.startswith(("FP", "BF"))


class Metadata(BaseModel):
    inputs: list[Declared] | None = None
    outputs: list[Declared] | None = None


class _Output(Declared):
    data: list[Any]


class _Answer(BaseModel):
    outputs: list[_Output]


def encoded(declared: Declared, values: Array) -> dict[str, Any]:
    """`values` in the declared type, with axes of length one where more are declared."""
    shape = list(values.shape)
    while len(shape) < len(declared.shape):
        shape = [1, *shape] if declared.shape[0] == 1 else [*shape, 1]
    if declared.datatype != "BYTES":
        values = values.astype(np.float64 if declared.holds_scores else np.int64)
    data = values.ravel().tolist()
    return {"name": declared.name, "datatype": declared.datatype, "shape": shape, "data": data}


class Reader:
    """Turns answers into probabilities. The first answer settles what their numbers mean."""

    def __init__(self, class_names: Sequence[str]) -> None:
        self.class_names, self.classes = class_names, len(class_names)
        self.kind: OutputKind | None = None
        self._class_of: dict[str, int] | None = None
        self._output: str | None = None

    @property
    def gives_labels(self) -> bool:
        return self._class_of is not None

    def probabilities(self, message: Any, nodes: int) -> Array:
        try:
            outputs = _Answer.model_validate(message).outputs
        except ValidationError:
            raise MalformedError("it is not an inference response of the protocol") from None
        usable = [item for item in outputs if self._output in (None, item.name)]
        usable = [item for item in usable if self._fits(item, nodes)]
        if not usable:
            shapes = ", ".join(f"{item.name} {item.shape}" for item in outputs[:5]) or "no output"
            raise MalformedError(
                f"it holds {shapes}, where {nodes} labels or {nodes} x {self.classes} scores are "
                "needed"
            )
        output = max(usable, key=_preference)
        self._output = output.name
        try:
            values = np.array(output.data, dtype=np.float64 if output.holds_scores else str)
        except (ValueError, TypeError, OverflowError):
            raise MalformedError(f"{output.name} holds something other than numbers") from None
        if values.size != prod(output.shape):
            raise MalformedError(f"{output.name} has {values.size} values for {output.shape}")
        values = values.reshape(nodes, -1)
        if not output.holds_scores:
            return self._from_labels(values[:, 0])
        return self._from_scores(values, output.name.lower())

    def _fits(self, output: _Output, nodes: int) -> bool:
        shape = tuple(output.shape)
        if shape[:2] == (1, nodes) and (len(shape) > 2 or nodes > 1):  # a batch of one request
            shape = shape[1:]
        if output.holds_scores:
            return fits(shape, nodes, self.classes)
        return shape in ((nodes,), (nodes, 1))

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


def _preference(output: _Output) -> tuple[bool, bool]:
    return output.holds_scores, any(word in output.name.lower() for word in _SCORE_WORDS)
