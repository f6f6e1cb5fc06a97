"""How a user's link predictor is called, and how its embeddings and scores are read."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.inputs import Inputs
from graphward.models.engine.sparse import array, tensor
from graphward.models.user.calling import OWN, Convention
from graphward.models.user.feed import Feed
from graphward.models.user.isolation import own_randomness
from graphward.models.user.runner import ForwardError, Runner, tensors_in

PAIRS = "edge_label_index"
# What stands for `x`: the features, their only column, each node's number, or no column.
Features = Literal["features", "column", "numbers", "nothing"]
# decode(z, pairs), decode(z, sources, destinations), or decode(z[sources], z[destinations]).
Decoder = Literal["pairs", "ends", "rows"]


class LinkConvention(Convention):
    """How to call one method of a module: for embeddings or, if it takes pairs, for scores."""

    method: str = "forward"
    x: Features = "features"

    @property
    def takes_pairs(self) -> bool:
        return OWN + PAIRS in self.keywords.values()

    def changed_to(self, **changes: Any) -> "LinkConvention":
        return self.model_copy(update=changes)

    def feed(self, inputs: Inputs) -> Feed:
        if self.x in ("numbers", "nothing"):
            numbers = np.arange(inputs.nodes, dtype=np.float32)[:, None]
            inputs = inputs.with_features(numbers if self.x == "numbers" else numbers[:, :0])
        feed = super().feed(inputs)
        return feed._replace(x=feed.x[:, 0]) if self.x in ("column", "numbers") else feed

    def call(self, module: Callable[..., Any], feed: Feed) -> Any:
        method = module if self.method == "forward" else getattr(module, self.method)
        return super().call(method, feed)

    def __str__(self) -> str:
        return self.method + super().__str__().replace(OWN + PAIRS, "pairs")


def as_index(sources: Array, destinations: Array) -> Tensor:
    return tensor(np.stack([sources, destinations]), np.int64)


def with_pairs(feed: Feed, pairs: Tensor) -> Feed:
    return feed._replace(of_graph={**feed.of_graph, PAIRS: pairs})


def _shapes(output: Any) -> str:
    return ", ".join(str(tuple(item.shape)) for item in tensors_in(output)) or type(output).__name__


def pair_scores(output: Any, pairs: int) -> Tensor:
    """The (pairs, 1 or 2) scores in an output."""
    for values in tensors_in(output):
        if values.is_floating_point() and values.shape in ((pairs,), (pairs, 1), (pairs, 2)):
            return values.reshape(pairs, -1)
    raise ForwardError(f"The model returns {_shapes(output)} for {pairs:,} pairs, not scores.")


def embeddings_in(output: Any, inputs: Inputs) -> Array:
    """A row for each node: from one matrix, or from one for each kind of node."""
    found = [item for item in tensors_in(output) if item.is_floating_point() and item.dim() == 2]
    kinds = inputs.kinds
    counts = np.bincount(kinds.type_of).tolist() if kinds else None
    if not isinstance(output, Mapping) and [len(item) for item in found] == counts:
        found = [torch.cat(found)] if len({item.shape[1] for item in found}) == 1 else []
    for values in found:
        if len(values) == inputs.nodes:
            return array(values.float()).copy()
    raise ForwardError(
        f"The model returns {_shapes(output)}, not an embedding for each of the graph's "
        f"{inputs.nodes:,} nodes."
    )


class LinkRunner(Runner):
    """Calls one method of the module, and returns its output as it is."""

    convention: LinkConvention

    def __init__(
        self, module: nn.Module, convention: LinkConvention, function: Callable[..., Any] | None
    ) -> None:
        super().__init__(module, convention, 2, function)

    def read(self, output: Any, feed: Feed) -> Any:
        return output

    def decoded(self, decoder: Decoder, z: Any, pairs: Tensor) -> Tensor:
        """`z` is what the module's `encode` returned."""
        decode: Any = self.module.decode
        with own_randomness():
            snapshot = self._snapshot
            try:
                if decoder == "rows":
                    output = decode(z[pairs[0]], z[pairs[1]])
                else:
                    output = decode(z, pairs) if decoder == "pairs" else decode(z, *pairs)
            except Exception as error:
                raise ForwardError(
                    f"{type(self.module).__name__}.decode failed with {type(error).__name__}: "
                    f"{str(error).strip().rstrip('.')[:300]}."
                ) from error
            finally:
                snapshot.restore()
        return pair_scores(output, pairs.shape[1])


def check_finite(values: Array, what: str) -> Array:
    if not np.isfinite(values).all():
        raise InputError(
            f"Some of the model's {what} are NaN or infinite. Look for a division by a degree or a "
            "norm of zero, since holding out links leaves some nodes with none."
        )
    return values
