"""The pair classifier: a small network says how far to trust each signal at each node.

A pair's log-odds are

    b(u) + b(v) + Σₖ gₖ(u) gₖ(v) sₖ(u, v) + c · [same class] + e · closeness(u, v),

where sₖ are the similarities of `Signals`. The network gives b and g for each node, and c and e for
the mean node. Its parameters come from benchmarks/fit_weights.py, which sees made-up graphs only.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib import resources

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphward.attacks.inversion.scores import PairScores, Product, SameGroup, Sum
from graphward.attacks.inversion.weights.signals import Signals
from graphward.core.arrays import Array, dense, scale_rows

BIAS, SAME_CLASS, CLOSENESS, GATES = 0, 1, 2, slice(3, None)
_NEAREST = 0.02  # squared distances are about 2
_DENSE_UP_TO = 64


@cache
def fitted() -> dict[str, Tensor]:
    stored = json.loads(resources.files(__package__).joinpath("classifier.json").read_bytes())
    return {name: torch.tensor(values) for name, values in stored["parameters"].items()}


def trust(parameters: Mapping[str, Tensor], signals: Tensor) -> Tensor:
    """The network's outputs. Signals beyond the range of the shadow graphs are cut."""
    signals = signals.clamp(parameters["low"], parameters["high"])
    h = (signals - parameters["mean"]) / parameters["spread"]
    h = torch.nn.functional.silu(h @ parameters["w1"] + parameters["b1"])
    h = torch.nn.functional.silu(h @ parameters["w2"] + parameters["b2"])
    out = h @ parameters["w3"] + parameters["b3"]
    return torch.cat([out[:, :CLOSENESS], torch.nn.functional.softplus(out[:, CLOSENESS:])], dim=1)


class LogProximity(PairScores):
    """Minus the log of the squared distance: the evidence where its scale on edges is unknown."""

    def __init__(self, points: Array) -> None:
        squares, ones = (points**2).sum(axis=1) + _NEAREST / 2, np.ones(len(points))
        left, right = (points, squares, ones), (-2 * points, ones, squares)
        self.nodes, self.distance = len(points), Product(*map(np.column_stack, (left, right)))

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return self.distance.tile(rows, columns).log_().neg_()

    def pairs(self, first: Array, second: Array) -> Array:
        return -np.log(self.distance.pairs(first, second))


def log_odds(signals: Signals, parameters: Mapping[str, Tensor]) -> Sum:
    table = np.vstack([signals.nodes, signals.nodes.mean(axis=0, dtype=np.float64)])
    out = trust(parameters, torch.from_numpy(table.astype(np.float32))).numpy()
    out, overall = out[:-1], out[-1]
    narrow, terms = [], list[tuple[float, PairScores]]()
    for rows, gate in zip(signals.rows, out[:, GATES].T, strict=True):
        if not abs(rows).sum():
            continue
        if sparse.issparse(rows) and rows.shape[1] > _DENSE_UP_TO:
            terms.append((1, Product(scale_rows(rows, gate))))
        else:
            narrow.append(dense(scale_rows(rows, gate)).astype(np.float32))
    if narrow:
        terms.append((1, Product(np.hstack(narrow))))
    if signals.measures.any():
        terms.append((overall[CLOSENESS], LogProximity(signals.measures)))
    bias = np.column_stack([out[:, BIAS], np.ones(len(out))])
    return Sum(
        *terms, (1, Product(bias, bias[:, ::-1])), (overall[SAME_CLASS], SameGroup(signals.y))
    )
