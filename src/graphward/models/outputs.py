"""What a model's numbers mean, and how they become logits."""

from typing import Literal

import numpy as np
import torch
from scipy.special import logit, logsumexp
from torch import Tensor

from graphward.core.arrays import Array

OutputKind = Literal[
    "logits", "log-probabilities", "probabilities", "a single logit", "a single probability"
]
_SUM_TOLERANCE = 0.25  # of a typical row: admits rounded answers, and the top few classes alone
_SMALLEST_PROBABILITY = 1e-30
_INFINITE_LOGIT = 1e4


def fits(shape: tuple[int, ...], nodes: int, classes: int) -> bool:
    return shape == (nodes, classes) or (classes == 2 and shape in ((nodes,), (nodes, 1)))


def are_shares(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1 + 1e-6)).all())


def detect_kind(values: Array) -> OutputKind:
    """The kind of a (nodes, columns) sample of outputs. Rows with a NaN have no say."""
    values = values[~np.isnan(values).any(axis=1)].astype(np.float64)
    if values.shape[1] == 1:
        return "a single probability" if are_shares(values) else "a single logit"
    if are_shares(values) and np.median(abs(values.sum(axis=1) - 1)) < _SUM_TOLERANCE:
        return "probabilities"
    if (abs(logsumexp(values, axis=1)) < 1e-3).all():
        return "log-probabilities"
    return "logits"


def as_logits(values: Tensor, kind: OutputKind) -> Tensor:
    """Finite (nodes, classes) logits. A row of NaN becomes a uniform answer."""
    if kind == "a single logit":
        values = torch.cat([-values, values], dim=1) / 2
    elif kind == "a single probability":
        values = torch.cat([1 - values, values], dim=1)
    if kind in ("probabilities", "a single probability"):
        values = values.clamp(min=_SMALLEST_PROBABILITY).log()
    return values.nan_to_num(0.0, _INFINITE_LOGIT, -_INFINITE_LOGIT)


def link_log_odds(values: Array, kind: OutputKind) -> Array:
    """The log-odds of a link, from a score for each pair or from (no link, link) columns."""
    values = values.astype(np.float64)
    if kind == "a single logit":
        return values[:, 0]
    if kind == "a single probability":
        shares = values[:, 0].clip(_SMALLEST_PROBABILITY, 1 - 1e-16)
        # A score that only looked like a probability keeps its order beyond 0 and 1.
        return logit(shares) + values[:, 0] - shares
    if kind == "probabilities":
        values = np.log(np.maximum(values, _SMALLEST_PROBABILITY))
    return values[:, 1] - values[:, 0]
