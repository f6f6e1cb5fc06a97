"""From exact scores to a ranking of pairs: the whole graph if it can be solved for."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.attacks.inversion.influence import Allowance, both_ways
from graphward.attacks.inversion.probe import packing, ranking, roots
from graphward.attacks.inversion.probe.factoring import by_square_root
from graphward.attacks.inversion.probe.instrument import Instrument
from graphward.attacks.inversion.scores import Listed
from graphward.core.arrays import Array, Features

Ranker = Callable[[Features, Array], Features]  # of an influence matrix and its sources

_DEGREE_PROBES = 40
_POOR_FIT = 0.2
SAMPLED = "Only a sample of nodes could be probed, so pairs rank by normalised influence."
UNSOLVED = "No graph explains the probes exactly, so pairs rank by a square root of the influence."


def _symmetric(matrix: Features) -> Features:
    """The geometric mean of both directions, which turns attention's D⁻¹A into Â."""
    matrix = matrix.astype(np.float64)
    both = matrix.multiply(matrix.T).sqrt()
    either = matrix.maximum(matrix.T)
    return sparse.csr_array(both + (either - either.multiply(both > 0)))


def may_sum(tool: Instrument) -> bool:
    """Whether some nodes move far more than others when all are pushed, as sums of messages do."""
    low, high = np.quantile(tool.everywhere(np.ones(tool.meter.x.shape[0])), [0.1, 0.9])
    return bool(tool.bend < 0.01 and high > 2 * low)


def _whole_graph(matrix: Features, tool: Instrument, rng: Generator) -> Listed:
    nodes, solution = matrix.shape[0], roots.solve_sums(matrix, rng)
    if tool.is_filter and (solution is None or solution.residual > _POOR_FIT):
        found = roots.spectrum(_symmetric(matrix))
        by_degree = ranking.by_degree(found.matrix, found.degrees)
        upper = sparse.triu(by_degree + by_degree.T, k=1, format="coo")
        best = np.argsort(-upper.data, kind="stable")[: round((found.degrees - 1).sum() / 2)]
        solution = roots.solve(found, np.stack([upper.row[best], upper.col[best]]), rng)
    facts: dict[str, float] = {
        "solved": solution is not None and solution.residual < roots.EXPLAINED
    }
    facts |= {} if solution is None else {"residual": solution.residual}
    if solution is None or solution.residual > _POOR_FIT:
        return both_ways(by_square_root(matrix), np.arange(nodes)).noting(UNSOLVED, **facts)
    ranked = ranking.by_own_response(matrix) if facts["solved"] else by_square_root(matrix)
    entries = sparse.coo_array(ranked)
    pairs = np.concatenate([np.stack([entries.row, entries.col]), solution.edges], axis=1)
    values = np.concatenate([entries.data / 2, np.ones(solution.edges.shape[1])])
    note = (
        f"A graph of {solution.edges.shape[1]:,} edges, read through {solution.depth} layers, "
        f"explains all but {solution.residual:.2%} of the probes. Its edges score above 1."
    )
    return Listed(nodes, pairs, values).noting(note, **facts)


def _by_degrees(matrix: Features, sources: Array, vector: Array, value: float) -> Features:
    returns, reach = matrix.diagonal(), np.diff(matrix.indptr)
    if np.cov(returns[sources], np.log1p(reach[sources]), bias=True)[0, 1] > 0:
        return matrix  # Hubs hear themselves most, so messages are summed and need no scaling.
    degrees, is_whole = ranking.sampled_degrees(vector, returns / value, sources)
    two_layers = is_whole and abs(np.mean((degrees * returns)[sources]) / value - 1) < 0.1
    return ranking.by_degree(matrix / value, degrees, two_layers=two_layers)


def _ranker(tool: Instrument, nodes: int, probes: int, rng: Generator) -> Ranker:
    """Spend a few probes on what makes the influence of a sample of sources comparable."""
    if tool.is_filter:
        vector, value = ranking.top_eigenvector(tool, nodes, probes)
        # Where messages are averaged the eigenvector is flat, and hides the degrees.
        if np.std(vector) > 0.02 * np.mean(vector):
            return lambda matrix, sources: _by_degrees(matrix, sources, vector, value)
    if probes < _DEGREE_PROBES // 4:
        return lambda matrix, _: ranking.by_own_response(matrix)
    typical = ranking.typical_influence(tool, nodes, probes, rng)
    return lambda matrix, _: ranking.by_typical(matrix, typical)


def recover(tool: Instrument, allowance: Allowance, order: Array, rng: Generator) -> Listed:
    """Measure as long a start of `order` as the allowance covers, and rank those nodes' pairs."""
    nodes, ranker = len(order), None
    if tool.reading is None and allowance.probes < nodes:
        ranker = _ranker(tool, nodes, min(allowance.probes // 5, _DEGREE_PROBES), rng)
    found, crowded = packing.measure(tool, allowance, order, rng)
    matrix, sources = found.matrix(), found.sources
    if tool.reading is not None:
        note = "One direction of the answers moves for neighbours alone, and shows them directly."
        scores = both_ways(ranking.by_own_response(matrix), sources).noting(note)
    elif len(sources) == nodes:
        scores = _whole_graph(matrix, tool, rng)
    else:
        if ranker is None and allowance.probes > 1:
            ranker = _ranker(tool, nodes, min(allowance.probes // 2, _DEGREE_PROBES), rng)
        ranked = ranker(matrix, sources) if ranker else ranking.by_own_response(matrix)
        scores = both_ways(ranked, sources).noting(SAMPLED, solved=False)
    if len(crowded):
        scores.noting(
            f"{len(crowded):,} nodes were near too many probed nodes at once to tell them apart. "
            "Some of their edges are missed, so the figures err low."
        )
    return scores
