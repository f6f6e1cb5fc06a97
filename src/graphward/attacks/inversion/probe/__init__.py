"""Probe: with LinkTeller's access, recover the graph itself. docs/inversion.md has the method."""

import numpy as np
from numpy.random import Generator
from pydantic import Field
from scipy import sparse

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.influence import DEFAULT_QUERIES, Allowance, both_ways
from graphward.attacks.inversion.linkteller import LinkTeller
from graphward.attacks.inversion.probe import packing, ranking, roots
from graphward.attacks.inversion.probe.instrument import Instrument, calibrate
from graphward.attacks.inversion.scores import Listed, PairScores
from graphward.core.arrays import Array, Features

_FEWEST_PROBES = 20  # with fewer, calibrating would leave next to none for the graph
_LANCZOS_STEPS = 40
_POOR_FIT = 0.5


def _symmetric(matrix: Features) -> Features:
    """The geometric mean of both directions, which turns attention's D⁻¹A into Â."""
    matrix = matrix.astype(np.float64)
    both = matrix.multiply(matrix.T).sqrt()
    either = matrix.maximum(matrix.T)
    return sparse.csr_array(both + (either - either.multiply(both > 0)))


def _whole_graph(matrix: Features, rng: Generator) -> PairScores:
    nodes, symmetric = matrix.shape[0], _symmetric(matrix)
    ranked = ranking.by_own_response(matrix)
    solution = roots.solve_sums(matrix, rng)
    if solution is None or solution.residual > _POOR_FIT:
        found = roots.spectrum(symmetric)
        by_degree = ranking.by_degree(found.matrix, found.degrees)
        upper = sparse.triu(by_degree + by_degree.T, k=1, format="coo")
        best = np.argsort(-upper.data, kind="stable")[: round((found.degrees - 1).sum() / 2)]
        solution = roots.solve(found, np.stack([upper.row[best], upper.col[best]]), rng)
        ranked = by_degree if solution.residual <= _POOR_FIT else ranked
    facts = {"residual": solution.residual, "solved": solution.residual < roots.EXPLAINED}
    if solution.residual > _POOR_FIT:
        note = "No graph that was tried explains the probes, so pairs rank by normalised influence."
        return both_ways(ranked, np.arange(nodes)).noting(note, **facts)
    entries = sparse.coo_array(ranked)
    pairs = np.concatenate([np.stack([entries.row, entries.col]), solution.edges], axis=1)
    values = np.concatenate([entries.data / 2, np.ones(solution.edges.shape[1])])
    note = (
        f"A graph of {solution.edges.shape[1]:,} edges, read through {solution.depth} layers, "
        f"explains all but {solution.residual:.2%} of the probes. Its edges score above 1."
    )
    return Listed(nodes, pairs, values).noting(note, **facts)


def _sampled_graph(matrix: Features, sources: Array, vector: Array, value: float) -> PairScores:
    returns, reach = matrix.diagonal(), np.diff(matrix.indptr)
    if np.cov(returns[sources], np.log1p(reach[sources]), bias=True)[0, 1] > 0:
        ranked = matrix  # Hubs hear themselves most, so messages are summed and need no scaling.
    elif np.std(vector) < 0.02 * np.mean(vector):
        ranked = ranking.by_own_response(matrix)  # Messages are averaged, which hides the degrees.
    else:
        degrees, is_whole = ranking.sampled_degrees(vector, returns / value, sources)
        two_layers = is_whole and abs(np.mean((degrees * returns)[sources]) / value - 1) < 0.1
        ranked = ranking.by_degree(matrix / value, degrees, two_layers=two_layers)
    note = (
        "Solving for the graph takes a probe of every node, so pairs rank by normalised influence."
    )
    return both_ways(ranked, sources).noting(note, solved=False)


def _recover(tool: Instrument, allowance: Allowance, order: Array, rng: Generator) -> PairScores:
    nodes, eigenpair = len(order), None
    if tool.reading is None and allowance.probes < nodes:
        eigenpair = ranking.top_eigenvector(tool, nodes, min(allowance.probes // 5, _LANCZOS_STEPS))
    found, crowded = packing.measure(tool, allowance, order, rng)
    matrix, sources = found.matrix(), found.sources
    if eigenpair is None and len(sources) < nodes and allowance.probes:
        eigenpair = ranking.top_eigenvector(tool, nodes, min(allowance.probes, _LANCZOS_STEPS))
    if tool.reading is not None:
        note = "One direction of the answers moves for neighbours alone, and shows them directly."
        scores = both_ways(ranking.by_own_response(matrix), sources).noting(note)
    elif len(sources) == nodes:
        scores = _whole_graph(matrix, rng)
    elif eigenpair is None:
        scores = both_ways(ranking.by_own_response(matrix), sources)
    else:
        scores = _sampled_graph(matrix, sources, *eigenpair)
    if len(crowded):
        scores.noting(
            f"{len(crowded):,} nodes were near too many probed nodes at once to tell them apart. "
            "Some of their edges are missed, so the figures err low."
        )
    return scores


class Probe(InversionAttack):
    """Measures the model's linear response to each node, and solves for the graph behind it.

    Graphward's own method, with LinkTeller's access: see docs/inversion.md.

    Attributes:
        max_queries: The most answers to ask for.
    """

    max_queries: int = Field(default=DEFAULT_QUERIES, ge=1)

    def knowledge(self) -> Knowledge:
        return Knowledge(features=True, queries=("probe",))

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        allowance = Allowance(endpoint, view.nodes, self.max_queries)
        order, tool = rng.permutation(view.nodes), None
        if endpoint.answers == "scores" and allowance.probes >= _FEWEST_PROBES:
            tool = calibrate(allowance, view.x, rng)
        if tool is not None:
            return _recover(tool, allowance, order, rng)
        note = "No linear response could be measured, so pairs rank as they do for linkteller."
        return LinkTeller().within(allowance, view.x, order, rng).noting(note, solved=False)
