"""A graph with several kinds of node as built-in models read it: by type and by relation."""

from typing import Any

import numpy as np
from scipy import sparse

from graphward.core.arrays import Features, as_features, row_norms, scale_rows
from graphward.core.errors import InputError, NotApplicableError
from graphward.core.settings import Settings
from graphward.graph.inputs import Inputs
from graphward.graph.kinds import Kinds, RelationKey
from graphward.models.engine.scaling import Scaling


def kinds_of(inputs: Inputs) -> Kinds:
    if inputs.kinds is None:
        raise NotApplicableError("The model needs several kinds of node, and this graph has one.")
    return inputs.kinds


class Schema(Settings):
    """The types, each with its count of features, and the relations that a model was made for."""

    types: tuple[tuple[str, int], ...]
    relations: tuple[RelationKey, ...]
    labelled: str | None = None

    @classmethod
    def of(cls, kinds: Kinds) -> "Schema":
        types = tuple((kind.name, len(kind.columns)) for kind in kinds.types)
        return cls(
            types=types, relations=(*(r.key for r in kinds.relations),), labelled=kinds.labelled
        )

    def check(self, inputs: Inputs) -> Kinds:
        """The kinds of a graph that the model can read."""
        found = Schema.of(kinds := kinds_of(inputs))
        if found != self:
            raise InputError(
                f"The model was made for {self}, and the graph has {found}. Use the graph and the "
                "--node-type that it was made with."
            )
        return kinds

    def __str__(self) -> str:
        types = ", ".join(
            f"{name} ({width:,} features{', labelled' * (name == self.labelled)})"
            for name, width in self.types
        )
        return f"the types {types} with the relations {'; '.join(map(','.join, self.relations))}"


def typed_scaling(inputs: Inputs) -> Scaling:
    """Each type's columns are judged on that type's rows."""

    def fitted() -> Scaling:
        kinds, whole = kinds_of(inputs), Scaling.none(inputs.features)
        for kind in (kind for kind in kinds.types if kind.columns):
            own = Scaling.fit(x := inputs.x[kinds.nodes_of(kind.name)][:, kind.block])
            # Rows that were normalised to sum to one are too short to learn from in time.
            lengths = row_norms(own(x))
            length = min(lengths[lengths > 0].mean(), 1) if lengths.any() else 1
            whole.shift[kind.block], whole.scale[kind.block] = own.shift, own.scale / length
        return whole

    return inputs.derived("typed scaling", fitted)


def blocks_of(inputs: Inputs, scaling: Scaling) -> dict[str, Features]:
    """Each type's scaled features. One that has none gets a column of ones."""
    kinds, blocks = kinds_of(inputs), {}
    for kind in kinds.types:
        x = inputs.x[kinds.nodes_of(kind.name)][:, kind.block]
        own = Scaling(scaling.shift[kind.block], scaling.scale[kind.block])
        blocks[kind.name] = own(as_features(x)) if kind.columns else np.ones((x.shape[0], 1), "f4")
    return blocks


def means_of(kinds: Kinds) -> dict[RelationKey, Any]:
    """For each relation, both ways, the (destinations, sources) matrix that averages messages."""
    counts = dict(
        zip(kinds.names, np.bincount(kinds.type_of, minlength=len(kinds.types)), strict=True)
    )
    means = {}
    for key, index in kinds.both_ways.items():
        ends, ones = kinds.within_type[index[::-1]], np.ones(index.shape[1], np.float32)
        matrix = sparse.csr_array((ones, tuple(ends)), (counts[key[2]], counts[key[0]]))
        means[key] = scale_rows(matrix, 1 / np.maximum(matrix.sum(axis=1), 1))
    return means
