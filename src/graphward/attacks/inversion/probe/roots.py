"""Recover A from S = Â^L, the symmetric influence matrix of a GCN or GAT with L layers.

Degrees here count the self-loop. In each component, the top eigenvector of S is their square root.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from graphward.attacks.inversion.probe.elimination import eliminate, structure
from graphward.core.arrays import Array, Features

_DENSE_NODES = 4000  # the largest component that is decomposed whole
_DEPTHS = (2, 3, 4)
_EXACT = 0.005
EXPLAINED = 0.02  # the residual under which a graph counts as the answer


class RecoveredGraph(NamedTuple):
    edges: Array
    residual: float  # the share of S that this graph leaves unexplained
    depth: int


class Spectrum(NamedTuple):
    """S with each component's top eigenvalue scaled to one, and what its eigenvector says."""

    matrix: Features
    degrees: Array
    components: list[Array]


def _whole_degrees(shape: Array, returns: Array) -> Array:
    """Degrees from their proportions. With two layers, Σ d_u S_uu is the number of nodes."""
    first = shape * len(shape) / (shape @ returns)
    for degrees in (first, *(shape * (least / shape.min()) for least in range(2, 40))):
        low = degrees[degrees <= 3 * degrees.min()]
        if degrees.min() > 1.5 and np.abs(low - low.round()).mean() < 0.03:
            return degrees.round()
    return first.clip(min=1)


def spectrum(matrix: Features) -> Spectrum:
    labels = connected_components(matrix, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    ends = np.cumsum(np.bincount(labels))
    grouped, returns = matrix[order][:, order], matrix.diagonal()
    degrees, gains, components = np.ones(len(labels)), np.where(returns > 0, returns, 1), []
    for start, end in np.column_stack([[0, *ends[:-1]], ends])[np.diff(ends, prepend=0) > 1]:
        block, nodes = grouped[start:end, start:end], order[start:end]
        if len(nodes) <= 200:
            values, vectors = np.linalg.eigh(block.toarray())
        else:
            values, vectors = eigsh(block, 1, which="LA", v0=np.ones(len(nodes)), tol=1e-8)
        gains[nodes], shape = values[-1], np.maximum(vectors[:, -1] ** 2, 1e-12)
        degrees[nodes] = _whole_degrees(shape, np.maximum(returns[nodes] / values[-1], 1e-12))
        components.append(nodes)
    return Spectrum(sparse.csr_array(sparse.diags_array(1 / gains) @ matrix), degrees, components)


def _roots_of(block: Array, degrees: Array, start: Array) -> Iterator[tuple[int, Array]]:
    """For each depth, the 0/1 matrix nearest to a root of one component's S."""
    values, vectors = linalg.eigh(block, driver="evd")
    scale = np.sqrt(degrees).astype(np.float32)

    def relaxed(roots: Array) -> Array:
        estimate = ((vectors * roots) @ vectors.T * scale * scale[:, None]).clip(0, 1)
        estimate *= block > 0
        return estimate

    if values[0] < -1e-3:  # so the power is odd, and has one real root
        yield 3, relaxed(np.cbrt(values)) > 0.5
        return
    for depth in (2, 4):
        # An even power hides the eigenvalues' signs. Read them off the estimate, and repeat.
        estimate, signs = start, np.zeros(len(values))
        for _ in range(20 if len(block) < 2000 else 6):
            normalised = sparse.csr_array(estimate / scale / scale[:, None])
            before, signs = signs, np.sign(((normalised @ vectors) * vectors).sum(axis=0))
            if np.array_equal(before, signs):
                break
            estimate = relaxed(signs * np.abs(values) ** (1 / depth))
            estimate *= estimate > 0.3
        yield depth, estimate > 0.5
    yield 3, relaxed(np.cbrt(values)) > 0.5


def _explain(matrix: Features, edges: Array, depths: Iterable[int]) -> RecoveredGraph:
    """Compare powers of this graph's Â with S, on a few fixed random vectors."""
    graph = structure(edges, matrix.shape[0])
    made = np.random.default_rng(0).standard_normal((graph.nodes, 8))
    made *= (np.diff(matrix.indptr) > 1)[:, None]
    seen, residuals = matrix @ made, {}
    for depth in range(1, max(depths) + 1):
        made = graph.normalised @ made
        residuals[depth] = float(np.linalg.norm(made - seen) / (np.linalg.norm(seen) + 1e-30))
    depth = min(depths, key=residuals.__getitem__)
    return RecoveredGraph(graph.edges, residuals[depth], depth)


def _best(solutions: Iterable[RecoveredGraph]) -> RecoveredGraph:
    return min(solutions, key=lambda solution: solution.residual)


def _solve_component(block: Features, degrees: Array, graphs: list[Features]) -> RecoveredGraph:
    """`graphs` are the guessed, the sure and the possible edges, as adjacency matrices."""
    guess, sure, possible = (graph.toarray() > 0 for graph in graphs)
    start = (guess | sure | np.eye(len(degrees), dtype=bool)).astype(np.float32)
    solutions = [_explain(block, np.argwhere(guess).T, _DEPTHS)]
    for depth, root in _roots_of(block.astype(np.float32).toarray(), degrees, start):
        # A root is ambiguous among nodes that have the same neighbours. Deduction is not.
        for adjacency in (root, root & possible | sure) if depth == 2 else (root,):
            solutions.append(_explain(block, np.argwhere(adjacency).T, [depth]))
        if _best(solutions).residual < 5 * EXPLAINED:
            break
    return _best(solutions)


def solve(found: Spectrum, guess: Array, rng: Generator) -> RecoveredGraph:
    """The graph that explains S best. `guess` is a rough set of edges to start from."""
    matrix, nodes = found.matrix, len(found.degrees)
    if (direct := _explain(matrix, np.stack(matrix.nonzero()), [1])).residual < EXPLAINED:
        return direct
    root = sparse.diags_array(np.sqrt(found.degrees))
    totals = sparse.csr_array(root @ matrix @ root)
    sure, possible = eliminate(totals, 1 / found.degrees, found.degrees, rng)
    best = _best([_explain(matrix, sure, [2]), _explain(matrix, guess, _DEPTHS)])
    if best.residual < _EXACT:
        return best
    graphs = [structure(edges, nodes).adjacency for edges in (best.edges, guess, sure, possible)]
    parts = []
    for members in found.components:
        block, own = matrix[members][:, members], graphs[0][members][:, members]
        chosen = _explain(block, np.stack(own.nonzero()), [best.depth])
        if chosen.residual >= _EXACT and len(members) <= _DENSE_NODES:
            within = [graph[members][:, members] for graph in graphs[1:]]
            chosen = _best([chosen, _solve_component(block, found.degrees[members], within)])
        parts.append(members[chosen.edges])
    return _explain(matrix, np.concatenate(parts, axis=1), _DEPTHS)


def solve_sums(influence: Features, rng: Generator) -> RecoveredGraph | None:
    """For two layers that sum their messages, as GIN does. None if the model is of another kind.

    What a node receives is then a whole number of walks, times a gain of its own.
    """
    walks = sparse.csr_array(influence.T, dtype=np.float64)
    counts = np.diff(walks.indptr)
    walks.data /= np.repeat(
        np.minimum.reduceat(walks.data, walks.indptr[:-1][counts > 0]), counts[counts > 0]
    )
    several = walks.data[walks.data > 1.5]
    if not len(several) or np.mean(np.abs(several / several.round() - 1) < 0.005) < 0.9:
        return None
    # Where no node is a single walk away, the unit is too large. The other direction shows it.
    totals = sparse.csr_array(walks.maximum(walks.T).rint())
    degrees = totals.diagonal().clip(min=1)
    sure, possible = eliminate(totals, np.ones(len(degrees)), degrees, rng)

    def explain(edges: Array) -> RecoveredGraph:
        looped = structure(edges, len(degrees)).adjacency + sparse.eye_array(len(degrees))
        vectors = np.random.default_rng(0).standard_normal((len(degrees), 8))
        seen = totals @ vectors
        missed = np.linalg.norm(looped @ (looped @ vectors) - seen) / np.linalg.norm(seen)
        return RecoveredGraph(edges, float(missed), 2)

    return _best([explain(sure), explain(possible)])
