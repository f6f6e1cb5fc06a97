"""Keyed answers: a secret signal, smooth in the input, that a copy learns along with the task."""

from typing import Literal

import numpy as np
from pydantic import Field

from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.defenses.ownership import keyed_score, synthetic
from graphward.defenses.ownership.base import (
    Evidence,
    Independents,
    Marked,
    Owner,
    OwnershipDefense,
    decision_logits,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.mark import KeyedModel, Mark, gaps
from graphward.defenses.ownership.secret import PUBLIC, Secret
from graphward.defenses.ownership.smoothing import Smoothing, SmoothRows, smoothing_for
from graphward.defenses.ownership.suspect import Suspect
from graphward.defenses.ownership.synthetic import Columns
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import Model, WhiteBox

_DECOY_KEYS = 9999
_CALIBRATION_KEYS = 8
_PROBES = 1000
_SERVE_ONLY = "A keyed model holds the secret matrix. Serve it, and never hand it out."


def directions_of(secret: Secret, features: int, classes: int, name: str = "directions") -> Array:
    """The secret matrix. Its rows sum to zero, since softmax forgets the rest."""
    matrix = secret.normal(name, features, classes)
    return matrix - matrix.mean(axis=1, keepdims=True)


def _hops(model: Model) -> int:
    # A signal that read the edges would give them away where the model itself does not.
    if not isinstance(model, WhiteBox):
        return 0
    return 2 if model.hops is None else min(model.hops, 2)


def _strength_for(disagreement: float, rows: SmoothRows, scores: Array) -> float:
    """The ε at which a typical key costs this much of Cohen's κ.

    The test uses it and must not depend on the real key, so it is found with public ones.
    """
    turning = []
    for index in range(_CALIBRATION_KEYS):
        signal = rows.times(directions_of(PUBLIC, rows.x.shape[1], scores.shape[1], str(index)))
        lead, closing = gaps(scores, signal)
        never = np.full_like(lead, np.inf)
        turning.append(np.divide(lead, closing, out=never, where=closing > 0).min(axis=1))
    shares = np.bincount(scores.argmax(axis=1)) / len(scores)
    strength = np.quantile(turning, disagreement * (1 - shares @ shares), method="lower")
    if shares.max() == 1 or not 0 < strength < np.inf:
        raise NotApplicableError("The model's classes are constant or tied, and carry no mark.")
    return float(strength)


class Keyed(OwnershipDefense):
    """Adds a secret signal to the answers, smooth in the input, that a copy learns with the task.

    Graphward's own method.

    Attributes:
        answers: What the service gives out. A mark in "scores" changes no class. Labels can carry
            one only where they change, so for "labels" it turns the nearest ties.
        strength: The size of the signal in scores.
        disagreement: What a mark in labels may cost, in Cohen's κ with the unmarked model.
        queries: The most nodes that a verification asks for.
    """

    answers: Literal["scores", "labels"] = "scores"
    strength: float = Field(default=0.5, gt=0, le=100)
    disagreement: float = Field(default=0.05, gt=0, le=0.4)
    queries: int = Field(default=3000, ge=50, le=100_000)

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        inputs, model, columns = owner.graph.inputs, owner.model, Columns.of(owner.graph.inputs)
        smoothing = smoothing_for(inputs, _hops(model), columns.centre, 1 / columns.unit)
        count = min(self.queries, inputs.nodes)
        nodes = secret.rng("nodes").choice(inputs.nodes, count, replace=False)
        logits, strength = model.logits(inputs, nodes), self.strength
        if self.answers == "labels":
            scores = decision_logits(logits, owner.threshold)
            rows = SmoothRows(smoothing, inputs, nodes)
            strength = _strength_for(self.disagreement, rows, scores)
        arrays = {"nodes": nodes, "logits": logits, "strength": np.array([strength])}
        probes = Inputs(columns.ordinary_rows(min(self.queries, _PROBES), secret.rng("probes")))
        if (probe_logits := owner.probe_logits(probes)) is not None:
            arrays |= {**synthetic.graph_arrays(probes), "probe_logits": probe_logits}
        directions = strength * directions_of(secret, inputs.features, model.classes)
        mark = Mark(smoothing, directions, self.answers == "scores", owner.threshold)
        return Marked(KeyedModel(model, mark), arrays | smoothing.arrays(), notes=[_SERVE_ONLY])

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        # What is asked is independent of the secret matrix, so it needs no decoys to hide among.
        arrays, notes = key.arrays, []
        if suspect.takes_node_ids or "probe_logits" not in arrays:
            inputs, nodes = graph.inputs, arrays["nodes"][: suspect.remaining]
            unmarked, answers = arrays["logits"][: len(nodes)], suspect.lookup(nodes)
        else:
            probes = synthetic.restore_graph(arrays)
            nodes = np.arange(min(probes.nodes, suspect.remaining))
            inputs, unmarked = probes.subgraph(nodes), arrays["probe_logits"][nodes]
            answers = suspect.submit(inputs)
            notes.append("The suspect was asked about synthetic nodes, which is the weaker test.")
        rows = SmoothRows(Smoothing.restore(arrays), inputs, nodes)
        scores = decision_logits(unmarked, key.about.threshold)
        weigh: keyed_score.Weighing = np.asarray
        if self.answers == "scores":
            residual = keyed_score.unexplained(answers, scores)
        else:
            weigh = keyed_score.near_ties(scores, arrays["strength"][0])
            residual = keyed_score.unexplained_by_labels(answers, scores, weigh)
        estimate = keyed_score.ridge_estimate(rows, residual, weigh)
        directions = directions_of(key.secret, *estimate.shape)
        score = keyed_score.cosine(estimate, directions)
        nulls = keyed_score.decoy_cosines(estimate, _DECOY_KEYS, key.secret)
        follows = (rows.times(directions) * weigh(residual)).sum(axis=1) > 0
        return Evidence(follows.mean(), score, nulls, notes=notes)
