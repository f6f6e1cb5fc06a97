"""A graph after a user's link predictor has read it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from graphward.core.arrays import Array
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import array
from graphward.models.links.base import Encoded
from graphward.models.outputs import OutputKind, link_log_odds
from graphward.models.user.links.calling import (
    LinkRunner,
    as_index,
    check_finite,
    pair_scores,
    with_pairs,
)


class WholeForward:
    """Scores pairs by a `forward` that also encodes the graph.

    With `replays`, the message-passing layers run once, and later calls get the same outputs.
    """

    def __init__(self, runner: LinkRunner, inputs: Inputs, *, replays: bool) -> None:
        self.runner, self.feed, self.replays = runner, runner.convention.feed(inputs), replays
        self._outputs: list[Any] = []

    def __call__(self, pairs: Tensor) -> Tensor:
        calls = 0

        def replay(layer: nn.Module, forward: Any, *arguments: Any, **keywords: Any) -> Any:
            nonlocal calls
            if not isinstance(layer, MessagePassing):
                return forward(*arguments, **keywords)
            if (calls := calls + 1) > len(self._outputs):
                self._outputs.append(forward(*arguments, **keywords))
            return copy.deepcopy(self._outputs[calls - 1])  # the module may change it in place

        feed, intercept = with_pairs(self.feed, pairs), replay if self.replays else None
        return pair_scores(self.runner.scores(feed, intercept=intercept), pairs.shape[1])


@dataclass(frozen=True, eq=False)
class Decoded(Encoded):
    """Scores each pair by the user's own code.

    Attributes:
        score: Gives the module's scores for (2, P) pairs.
        output: What those numbers mean.
        z: The embeddings, where the module gives any.
    """

    score: Callable[[Tensor], Tensor]
    output: OutputKind
    z: Array | None

    @torch.no_grad()
    def scores(self, sources: Array, destinations: Array) -> Array:
        # A module may squeeze the answer for one pair, or take a 2 x 2 index the other way.
        padded = (np.resize(end, max(len(end), 3)) for end in (sources, destinations))
        values = array(self.score(as_index(*padded)))[: len(sources)]
        return check_finite(link_log_odds(values, self.output), "scores")

    def embeddings(self, nodes: Array | None = None) -> Array:
        if self.z is None:
            return super().embeddings(nodes)
        return self.z.copy() if nodes is None else self.z[nodes]
