"""Link stealing: neighbours get similar answers."""

from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import sparse
from torch import Tensor

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.reach import lookup_order, reaching
from graphward.attacks.inversion.scores import (
    PairScores,
    Product,
    SameGroup,
    Sum,
    cosine,
    each_row,
    random_pairs,
    standardised,
)
from graphward.core.arrays import Array, Features, unit_rows
from graphward.core.errors import NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.models.engine.scaling import Scaling, scaled_parts

# These three are the best on made-up graphs: see benchmarks/fit_link_stealing.py.
_NEAREST = 0.1  # answers closer than this, as one minus their cosine, count as equally close
_FEATURE_WEIGHT = 0.5
_CONSTANT = 0.25

_FEWEST_EDGES = 10
_MOST_EDGES = 20_000


class Closeness(Product):
    """-log(1 - cosine). This is roughly a log-odds, so that other evidence adds to it."""

    def __init__(self, rows: Array) -> None:
        super().__init__(unit_rows(rows))

    def tile(self, rows: Array, columns: Array) -> Tensor:
        return super().tile(rows, columns).neg_().add_(1 + _NEAREST).log_().neg_()

    def pairs(self, first: Array, second: Array) -> Array:
        return -np.log(1 + _NEAREST - super().pairs(first, second))


def _whitened(rows: Array) -> Array:
    """Rows whose every direction varies equally, so that the strongest class does not dominate."""
    centred = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    varies = variances > max(1e-6 * variances[-1], 1e-18)
    return centred @ axes * (varies / np.sqrt(np.where(varies, variances, 1)))


def _telling_features(x: Features) -> Features:
    """Sparse columns weighted by their rarity (TF-IDF), and dense ones standardised."""
    if sparse.issparse(x):
        rarity = np.log((1 + x.shape[0]) / (1 + np.bincount(x.indices, minlength=x.shape[1])))
        return sparse.csr_array(x @ sparse.diags_array(rarity.astype(np.float32)))
    mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = scaled_parts(Scaling(mean, np.ones_like(mean)), x)
    spread = np.sqrt(sum(np.einsum("ij,ij->j", part, part) for part in centred) / len(x))
    return each_row(x, Scaling(mean, 1 / np.where(spread > 0, spread, 1)))


def _learned(terms: list[PairScores], edges: Array, nodes: Array, rng: Generator) -> Sum:
    """Weigh the terms by a logistic regression of known edges against random pairs."""
    from sklearn.linear_model import LogisticRegression

    edges = edges[:, rng.permutation(edges.shape[1])[:_MOST_EDGES]]
    others = nodes[random_pairs(len(nodes), max(4 * edges.shape[1], 2000), rng)]
    pairs = np.concatenate([edges, others], axis=1)
    values = np.stack([term.pairs(*pairs) for term in terms], axis=1)
    spread = np.where(values.std(axis=0) > 1e-9, values.std(axis=0), np.inf)
    is_edge = np.arange(len(values)) < edges.shape[1]
    fitted = LogisticRegression(max_iter=300).fit((values - values.mean(axis=0)) / spread, is_edge)
    return Sum(*zip(fitted.coef_[0] / spread, terms, strict=True))


class LinkStealing(InversionAttack):
    """Scores a pair by how close the answers for its two nodes are.

    He, Jia, Backes, Gong and Zhang (USENIX Security 2021).

    Attributes:
        features: Whether the attacker also knows the features.
        known_edges: The share of the edges that it knows, from which a pair classifier learns.
    """

    features: bool = False
    known_edges: float = Field(default=0, ge=0, lt=1)

    def supports_task(self, task: Any) -> bool:
        return bool(task.answers_for_nodes)

    def knowledge(self) -> Knowledge:
        return Knowledge(features=self.features, edges=self.known_edges, queries=("lookup",))

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        nodes = np.sort(lookup_order(view, rng)[: endpoint.remaining])
        return reaching(self._among(nodes, view, endpoint, rng), view.kinds, nodes)

    def _among(
        self, nodes: Array, view: InversionView, endpoint: Endpoint, rng: Generator
    ) -> PairScores:
        if len(nodes) < 2:
            raise NotApplicableError("The method needs at least two queries. Raise --max-queries.")
        answers = endpoint.lookup(nodes)

        def everywhere(rows: Array) -> Array:
            filled = np.zeros((view.nodes, rows.shape[1]))
            filled[nodes] = rows
            return filled

        logits = endpoint.output.linearised(answers)(answers)
        # Without the constant, a cosine of two-class answers would know nothing but their sign.
        placed = np.column_stack([_whitened(logits), np.full(len(nodes), _CONSTANT)])
        parts: list[tuple[float, PairScores]] = [(1.0, Closeness(everywhere(placed)))]
        if view.x is not None:
            parts.append(standardised(cosine(_telling_features(view.x)), _FEATURE_WEIGHT))
        if view.known_edges is None:
            return Sum(*parts).covering(nodes, nodes)

        edges = view.known_edges[:, np.isin(view.known_edges, nodes).all(axis=0)]
        if edges.shape[1] < _FEWEST_EDGES:
            note = f"With only {edges.shape[1]} known edges to learn from, the weights stay fixed."
            return Sum(*parts).covering(nodes, nodes).noting(note)
        known = Inputs(np.zeros((view.nodes, 0), np.float32), view.known_edges)
        terms = [*(term for _, term in parts), Closeness(everywhere(logits))]
        if (labels := endpoint.labels(answers)).ndim == 1:  # one class for each node
            predicted = np.full(view.nodes, -1)
            predicted[nodes] = labels
            confidence = everywhere(np.log(answers.max(axis=1))[:, None])
            ones = np.ones((view.nodes, 1))
            terms += [
                Closeness(everywhere(np.sqrt(answers))),
                SameGroup(predicted),
                Product(np.hstack([confidence, ones]), np.hstack([ones, confidence])),
                Product(confidence),
            ]
        terms.append(cosine(known.adjacency))
        return _learned(terms, edges, nodes, rng).covering(nodes, nodes)
