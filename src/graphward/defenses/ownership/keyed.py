"""Keyed answers: a secret signal, smooth in the input, that a copy learns along with the task."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.defenses.ownership import keyed_links, keyed_score, synthetic
from graphward.defenses.ownership.base import (
    LEVEL,
    Evidence,
    Independents,
    Marked,
    Owner,
    OwnershipDefense,
    decision_logits,
    is_classes_or_links,
)
from graphward.defenses.ownership.growth import GONE
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.keyed_score import directions_of
from graphward.defenses.ownership.link_mark import KeyedLinkModel
from graphward.defenses.ownership.mark import KeyedModel, Mark, gaps, keeping_classes
from graphward.defenses.ownership.secret import PUBLIC, Secret
from graphward.defenses.ownership.smoothing import Rows, RowSource, restore_rows, smoothing_for
from graphward.defenses.ownership.suspect import Suspect
from graphward.defenses.ownership.synthetic import Columns
from graphward.defenses.ownership.whitening import Whitening
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.graph.links.pairs import Pairs
from graphward.models.base import Model, WhiteBox, as_probabilities
from graphward.models.links.base import LinkModel
from graphward.tasks.levels import Links
from graphward.tasks.task import Task

_DECOY_KEYS = 9999
_CALIBRATION_KEYS = 8
_TRIAL_KEYS = 40
_BEYOND_DOUBT = 1e-9  # a p-value
_PROBES = 1000
_PROBE_DEGREE = 2
_NARROW = 64  # dimensions of the secret matrix
# Whitened rows follow the task less, so they disturb its ranking more, and are easier to read back.
_WHITENED_STRENGTH = 0.5
_LISTS_CHANGED = 0.02  # the share of recommendations, for each unit of strength
_SERVE_ONLY = "A keyed model holds the secret matrix. Serve it, and never hand it out."
_BY_LISTS = "The suspect gives lists and no scores, which makes for the weaker test."


def _hops(model: Model) -> int:
    # A signal that read the edges would give them away where the model itself does not.
    if not isinstance(model, WhiteBox):
        return 0
    return 2 if model.hops is None else min(model.hops, 2)


def _row_source(inputs: Inputs, hops: int, is_narrow: bool) -> RowSource:
    if is_narrow and (whitening := Whitening.fit(inputs, hops)).basis.size:
        return whitening
    columns = Columns.of(inputs)
    return smoothing_for(inputs, hops, columns.centre, 1 / columns.unit)


def _strength_for(disagreement: float, rows: Rows, scores: Array) -> float:
    """The ε at which a typical key costs this much of Cohen's κ.

    The test uses it and must not depend on the real key, so it is found with public ones.
    """
    turning = []
    for index in range(_CALIBRATION_KEYS):
        signal = rows.times(directions_of(PUBLIC, rows.width, scores.shape[1], str(index)))
        lead, closing = gaps(scores, signal)
        never = np.full_like(lead, np.inf)
        turning.append(np.divide(lead, closing, out=never, where=closing > 0).min(axis=1))
    shares = np.bincount(scores.argmax(axis=1)) / len(scores)
    strength = np.quantile(turning, disagreement * (1 - shares @ shares), method="lower")
    if shares.max() == 1 or not 0 < strength < np.inf:
        raise NotApplicableError("The model's classes are constant or tied, and carry no mark.")
    return float(strength)


def _verify_links(key: Key, suspect: Suspect, pairs: Pairs) -> Evidence:
    rows, destinations, lifts = keyed_links.residuals(key.arrays, suspect, pairs)
    directions = directions_of(key.secret, pairs.nodes, rows.shape[1])
    estimate = np.zeros_like(directions)
    np.add.at(estimate, destinations, rows * lifts[:, None])
    agreement = (rows * directions[destinations]).sum(axis=1) * lifts
    return Evidence(
        (agreement > 0).sum() / max(int((agreement != 0).sum()), 1),
        keyed_score.cosine(estimate, directions),
        keyed_score.decoy_cosines(estimate, _DECOY_KEYS, key.secret),
        notes=[] if suspect.gives_scores else [_BY_LISTS],
    )


class Keyed(OwnershipDefense):
    """Adds a secret signal to the answers, smooth in the input, that a copy learns with the task.

    Graphward's own method.

    Attributes:
        answers: What the service gives out. A mark in "scores" changes no class. Labels can carry
            one only where they change, so for "labels" it turns the nearest ties.
        strength: The size of the signal in scores. For links, each unit changes about 2% of the
            top ten recommendations.
        disagreement: What a mark in labels may cost, in Cohen's κ with the unmarked model. For
            links, labels are lists, and this is the share of the top ten that changes.
        queries: The most nodes or pairs that a verification asks for.
    """

    node_arrays: ClassVar[tuple[str, ...] | None] = ("nodes",)

    answers: Literal["scores", "labels"] = "scores"
    strength: float = Field(default=0.5, gt=0, le=100)
    disagreement: float = Field(default=0.05, gt=0, le=0.4)
    queries: int = Field(default=3000, ge=50, le=100_000)

    @property
    def marked_answers(self) -> tuple[str, ...]:
        return (self.answers,)

    def supports_task(self, task: Task) -> bool:
        return task.classifies_nodes or is_classes_or_links(task)

    def _questions(self, owner: Owner, secret: Secret, source: RowSource) -> dict[str, Array]:
        """What a suspect will be asked, with the unmarked answers. None of it reads the matrix."""
        inputs, rng = owner.graph.inputs, secret.rng("probes")
        answered = owner.graph.answered
        nodes = secret.rng("nodes").choice(
            answered, min(self.queries, len(answered)), replace=False
        )
        arrays = {"nodes": nodes, "logits": owner.model.logits(inputs, nodes), **source.arrays()}
        if inputs.kinds is not None:  # made-up nodes would have no type
            return arrays
        probes = Inputs(Columns.of(inputs).ordinary_rows(min(self.queries, _PROBES), rng))
        if isinstance(source, Whitening) and source.hops:
            # On isolated nodes X, ÂX and Â²X are the same.
            edges = synthetic.random_edges(probes.nodes, _PROBE_DEGREE / probes.nodes, rng)
            probes = Inputs(probes.x, edges)
        if (probe_logits := owner.probe_logits(probes)) is not None:
            arrays |= {**synthetic.graph_arrays(probes), "probe_logits": probe_logits}
        return arrays

    def _share_that_takes(
        self, rows: Rows, logits: Array, strength: float, threshold: float | None
    ) -> float:
        """Of public trial keys, the share that the marked model itself would show."""
        scores, p_values = decision_logits(logits, threshold), []
        for index in range(_TRIAL_KEYS):
            directions = directions_of(PUBLIC, rows.width, logits.shape[1], f"trial {index}")
            signal = rows.times(strength * directions)
            if self.answers == "scores":
                signal = keeping_classes(logits, signal, threshold)
            answers = as_probabilities(logits + signal)
            estimate, _ = keyed_score.estimate(rows, answers, scores, self._tie_scale(strength))
            p_values.append(keyed_score.tail(estimate, directions))
            if index == 1 and max(p_values) < _BEYOND_DOUBT:
                break
        return float(np.mean(np.array(p_values) < LEVEL))

    def _tie_scale(self, strength: float) -> float | None:
        return strength if self.answers == "labels" else None

    def _protect_links(self, graph: Graph, model: LinkModel, secret: Secret) -> Marked:
        encoded, pairs = model.encode(graph.inputs), Links.pairs(graph)
        rows, rng = keyed_links.main_rows(encoded, pairs), secret.rng("nodes")
        changed = self.disagreement if self.answers == "labels" else _LISTS_CHANGED * self.strength
        strength = keyed_links.strength_for(changed, encoded, pairs, rows)
        arrays = keyed_links.questions(encoded, graph.inputs, pairs, rows, self.queries, rng)
        marked = KeyedLinkModel(model, rows, strength * directions_of(secret, *rows.shape))
        return Marked(marked, {**arrays, "strength": np.array([strength])}, notes=[_SERVE_ONLY])

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        inputs, model = owner.graph.inputs, owner.model
        if isinstance(model, LinkModel):
            return self._protect_links(owner.graph, model, secret)
        source = _row_source(inputs, _hops(model), inputs.features * (model.classes - 1) < _NARROW)
        arrays, strength = self._questions(owner, secret, source), self.strength
        rows, logits = source.rows(inputs, arrays["nodes"]), arrays["logits"]
        if self.answers == "labels":
            scores = decision_logits(logits, owner.threshold)
            strength = _strength_for(self.disagreement, rows, scores)
        elif isinstance(source, Whitening):
            strength *= _WHITENED_STRENGTH
        taking = self._share_that_takes(rows, logits, strength, owner.threshold)
        arrays |= {"strength": np.array([strength]), "share_that_takes": np.array([taking])}
        directions = strength * directions_of(secret, rows.width, model.classes)
        mark = Mark(source, directions, self.answers == "scores", owner.threshold)
        return Marked(KeyedModel(model, mark), arrays, notes=[_SERVE_ONLY])

    def rebuild(self, key: Key, arbiter: Owner) -> Mapping[str, Array]:
        hops = int(np.clip(key.arrays["hops"][0], 0, 2))
        inputs = arbiter.graph.inputs
        is_narrow = "basis" in key.arrays and inputs.features < _NARROW
        questions = self._questions(arbiter, key.secret, _row_source(inputs, hops, is_narrow))
        return {**questions, "strength": key.arrays["strength"]}

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        if graph.links:
            return _verify_links(key, suspect, graph.links.pairs)
        # What is asked is independent of the secret matrix, so it needs no decoys to hide among.
        arrays, notes = key.arrays, []
        if suspect.takes_node_ids or "probe_logits" not in arrays:
            asked = np.flatnonzero(arrays["nodes"] != GONE)[: suspect.remaining]
            inputs, nodes = graph.inputs, arrays["nodes"][asked]
            unmarked, answers = arrays["logits"][asked], suspect.lookup(nodes)
        else:
            probes = synthetic.restore_graph(arrays)
            nodes = np.arange(min(probes.nodes, suspect.remaining))
            inputs, unmarked = probes.subgraph(nodes), arrays["probe_logits"][nodes]
            answers = suspect.submit(inputs)
            notes.append("The suspect was asked about synthetic nodes, which is the weaker test.")
        rows = restore_rows(arrays).rows(inputs, nodes)
        scores = decision_logits(unmarked, key.about.threshold)
        tie_scale = self._tie_scale(arrays["strength"][0])
        estimate, residual = keyed_score.estimate(rows, answers, scores, tie_scale)
        directions = directions_of(key.secret, *estimate.shape)
        nulls = keyed_score.decoy_cosines(estimate, _DECOY_KEYS, key.secret)
        # An owner whose mark fails draws another key, so only decoys that would take may count.
        # At worst those are the ones that this suspect scores highest.
        taking = np.clip(arrays.get("share_that_takes", [1.0])[0], 1 / _DECOY_KEYS, 1)
        nulls = np.sort(nulls)[-round(taking * _DECOY_KEYS) :]
        follows = (rows.times(directions) * residual).sum(axis=1) > 0
        return Evidence(
            follows.mean(), keyed_score.cosine(estimate, directions), nulls, notes=notes
        )
