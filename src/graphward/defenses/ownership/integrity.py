"""A tamper check: nodes whose class is the first to change when the weights do."""

from contextlib import suppress
from typing import ClassVar, Literal

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy import sparse
from scipy.special import softmax

from graphward.core.arrays import Array, as_features, dense, margins
from graphward.core.errors import NotApplicableError
from graphward.defenses.ownership import synthetic
from graphward.defenses.ownership.base import (
    Evidence,
    Independents,
    Marked,
    Null,
    Owner,
    OwnershipDefense,
    decision_logits,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.suspect import Suspect, UnusableAnswerError
from graphward.defenses.ownership.synthetic import Columns
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import WhiteBox
from graphward.tasks.classes import decide

# A smaller lead could be turned by rounding on other hardware, which would be a false alarm.
_SAFE_LEAD = 2e-3
_PROBE_LEAD = 0.02
_MOST_CANDIDATES = 20_000
_MOST_COVERING_CANDIDATES = 2000
_TRACE = 1e-3
_SHORTLIST = 3  # gradients are taken for this many nodes per fingerprint
_DECOYS = 4  # per fingerprint
_BISECTIONS = 16


def _gradient_norms(model: WhiteBox, inputs: Inputs, nodes: Array, rng: Generator) -> Array:
    """For each node, the squared norm of its loss's gradient against its own prediction."""
    training = model.training(inputs, nodes, rng, fresh=False)
    norms = []
    for loss in -training.forward(dropout=False).logits.log_softmax(dim=1).amax(dim=1):
        parts = torch.autograd.grad(
            loss, training.parameters(), retain_graph=True, allow_unused=True
        )
        norms.append(sum(float(part.square().sum()) for part in parts if part is not None))
    return np.array(norms)


def _covering(owner: Owner, nodes: Array, labels: Array, count: int) -> Array:
    """Up to `count` of the nodes, which between them read the most features, in several classes.

    A changed weight of a sparse feature reaches only the nodes near one that has the feature, and
    moves them all to one class. Nodes near a tie miss that.
    """
    inputs, hops = owner.graph.inputs, getattr(owner.model, "hops", None)
    if not sparse.issparse(inputs.x) or not len(nodes):
        return nodes[:0]
    reach = sparse.eye_array(inputs.nodes, dtype=np.float32, format="csr")[nodes]
    for _ in range(2 if hops is None else min(hops, 2)):
        reach = reach @ inputs.normalised
    reads = sparse.csr_array((reach @ abs(inputs.x)).sign())
    need, chosen = np.ones((inputs.features, owner.model.classes), np.float32), []
    for _ in range(count):
        gains = (reads @ need)[np.arange(len(nodes)), labels]
        if not gains[best := gains.argmax()]:
            break
        chosen.append(best)
        features = reads[[best]].indices
        need[features] /= owner.model.classes
        need[features, labels[best]] = 0
    return nodes[chosen]


def _faintly_full(columns: Columns, count: int, rng: Generator) -> Array:
    """Ordinary rows with a trace of every feature, so that every weight reaches them."""
    return dense(columns.ordinary_rows(count, rng)) + (_TRACE * columns.typical).astype(np.float32)


class Integrity(OwnershipDefense):
    """Detects tampering, by nodes whose class is the first to change when the weights do.

    Wu, Yuan, Wang, Li, Xue and Pan (S&P 2024). It changes nothing, and proves no ownership. The key
    holds nodes of the graph, and synthetic probes for a server that takes no node ids.

    Attributes:
        fingerprints: The sensitive nodes in the key, and the most synthetic probes.
        covering: The most further nodes, chosen to read many sparse features between them.
        candidates: The share of the graph's nodes that they are chosen from.
        knowledge: "full" ranks nodes by gradients where the weights can be read, and "limited" by
            answers alone.
    """

    null: ClassVar[Null | None] = None
    trainings: ClassVar[float] = 1.0

    fingerprints: int = Field(default=20, ge=1, le=1000)
    covering: int = Field(default=60, ge=0, le=1000)
    candidates: float = Field(default=0.3, gt=0, le=1)
    knowledge: Literal["full", "limited"] = "full"

    def _nodes(self, owner: Owner, rng: Generator) -> Array:
        inputs = owner.graph.inputs
        count = int(np.clip(self.candidates * inputs.nodes, 1, _MOST_CANDIDATES))
        nodes = rng.choice(inputs.nodes, count, replace=False)
        scores = decision_logits(owner.model.logits(inputs, nodes), owner.threshold)
        leads = margins(scores)
        ranked = np.argsort(leads, kind="stable")
        ranked = ranked[leads[ranked] > _SAFE_LEAD]
        if not len(ranked):
            raise NotApplicableError("The model gives no node a clear class.")
        close = ranked[: _SHORTLIST * self.fingerprints]
        if self.knowledge == "full" and isinstance(owner.model, WhiteBox):
            worth = _gradient_norms(owner.model, inputs, nodes[close], rng)
        else:
            worth = 1 - softmax(scores[close], axis=1).max(axis=1)
        sensitive = close[np.argsort(-worth, kind="stable")[: self.fingerprints]]
        others = ranked[~np.isin(ranked, sensitive)][:_MOST_COVERING_CANDIDATES]
        wide = _covering(owner, nodes[others], scores[others].argmax(axis=1), self.covering)
        return np.concatenate([nodes[sensitive], wide])

    def _probes(self, owner: Owner, columns: Columns, rng: Generator) -> dict[str, Array]:
        """Synthetic isolated nodes, each moved toward one of another class until it nearly ties."""

        def scores(rows: Array) -> Array:
            logits = owner.probe_logits(Inputs(as_features(rows)))
            if logits is None:
                raise NotApplicableError("The model takes no other graph.")
            return decision_logits(logits, owner.threshold)

        rows = _faintly_full(columns, 10 * self.fingerprints, rng)
        first = scores(rows)
        labels, starts = first.argmax(axis=1), np.flatnonzero(margins(first) > _SAFE_LEAD)
        if not len(starts := starts[: self.fingerprints]):
            return {}
        others = (labels != labels[starts, None]) * rng.random((len(starts), len(rows)))
        near, far = rows[starts], rows[others.argmax(axis=1)]
        for _ in range(_BISECTIONS):
            middle = (near + far) / 2
            now = scores(middle)
            holds = (now.argmax(axis=1) == labels[starts]) & (margins(now) > _PROBE_LEAD)
            near, far = (
                np.where(holds[:, None], middle, near),
                np.where(holds[:, None], far, middle),
            )
        probes = synthetic.graph_arrays(Inputs(as_features(near)))
        return {**probes, "probe_labels": labels[starts]}

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        inputs, model = owner.graph.inputs, owner.model
        nodes, columns = self._nodes(owner, secret.rng("nodes")), Columns.of(inputs)
        labels = decide(model.probabilities(inputs, nodes), owner.threshold)
        arrays = {"nodes": nodes, "labels": labels, **columns.arrays()}
        with suppress(NotApplicableError):
            arrays |= self._probes(owner, columns, secret.rng("probes"))
        return Marked(model, arrays)

    def _share_kept(self, key: Key, suspect: Suspect, graph: Graph) -> float:
        rng = key.secret.rng("decoys")
        if suspect.takes_node_ids or "probe_labels" not in key.arrays:
            nodes, expected = key.arrays["nodes"], key.arrays["labels"]
            decoys = rng.integers(graph.inputs.nodes, size=_DECOYS * len(nodes))
            asked = rng.permutation(np.union1d(nodes, decoys))
            order = np.argsort(asked)
            answers = suspect.lookup(asked)[order[np.searchsorted(asked, nodes, sorter=order)]]
        else:
            probes, expected = synthetic.restore_graph(key.arrays), key.arrays["probe_labels"]
            columns, count = Columns.restore(key.arrays), _DECOYS * probes.nodes
            # Blends of two rows, as the probes are.
            ends = [_faintly_full(columns, count, rng) for _ in range(2)]
            blends = ends[0] + rng.random((count, 1)) * (ends[1] - ends[0])
            answers = suspect.submit_among(probes, [Inputs(as_features(blends))], rng)
        return float((suspect.labels(answers, key.about.threshold) == expected).mean())

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        try:
            with np.errstate(invalid="ignore"):
                return Evidence(self._share_kept(key, suspect, graph))
        except UnusableAnswerError:
            return Evidence(0.0, notes=["The model gives scores that are not finite."])
