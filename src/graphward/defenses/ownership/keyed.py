"""Keyed answers: a secret signal, smooth in the input, that a copy learns along with the task."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphward.core.arrays import Array, centred_log
from graphward.defenses.ownership.base import (
    Evidence,
    Independents,
    Marked,
    Owner,
    OwnershipDefense,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.mark import KeyedModel, Mark
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.smoothing import Smoothing, SmoothRows, smoothing_for
from graphward.defenses.ownership.suspect import Suspect
from graphward.defenses.ownership.synthetic import Columns
from graphward.graph.labelled import Graph

_DECOY_KEYS = 9999


def directions_of(secret: Secret, features: int, classes: int) -> Array:
    """The secret matrix. Its rows sum to zero, since softmax forgets the rest."""
    matrix = secret.normal("directions", features, classes)
    return matrix - matrix.mean(axis=1, keepdims=True)


class Keyed(OwnershipDefense):
    answers: Literal["scores", "labels"] = "scores"
    strength: float = Field(default=0.5, gt=0)
    queries: int = Field(default=3000, ge=50, le=100_000)

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        graph, inputs, model = owner.graph, owner.graph.inputs, owner.model
        columns, rng = Columns.of(inputs), secret.rng("nodes")
        smoothing = smoothing_for(inputs, 2, columns.centre, 1 / columns.unit)
        directions = directions_of(secret, inputs.features, graph.classes)
        nodes = rng.choice(inputs.nodes, min(self.queries, inputs.nodes), replace=False)
        arrays = {**smoothing.arrays(), "nodes": nodes, "logits": model.logits(inputs, nodes)}
        mark = Mark(
            smoothing, self.strength * directions, self.answers == "scores", owner.threshold
        )
        return Marked(KeyedModel(model, mark), arrays)

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        nodes = key.arrays["nodes"]
        rows = SmoothRows(Smoothing.restore(key.arrays), graph.inputs, nodes)
        answers = centred_log(suspect.lookup(nodes), 1e-12)
        basis = np.column_stack([key.arrays["logits"], np.ones(len(nodes))])
        residual = answers - basis @ np.linalg.lstsq(basis, answers)[0]
        estimate = rows.transposed_times(residual)
        directions = directions_of(key.secret, *estimate.shape)
        z = (estimate * directions).sum() / max(np.linalg.norm(estimate), 1e-30)
        agrees = (rows.times(directions) * residual).sum(axis=1) > 0
        return Evidence(agrees.mean(), z, key.secret.normal("decoys", _DECOY_KEYS))
