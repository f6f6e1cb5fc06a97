"""Probe many nodes in each query, and work out afterwards which of them moved whom.

Each source of a batch takes its own random share of the step in each of a few queries. Most nodes
are near one source at most, and move in proportion to its shares. A node near several moves by a
non-negative sum of theirs, which is unique while they are few.
"""

import numpy as np
from numpy.random import Generator
from scipy.optimize import nnls

from graphward.attacks.inversion.influence import Allowance, Influence, largest_edit
from graphward.attacks.inversion.probe.instrument import Instrument
from graphward.core import progress
from graphward.core.arrays import Array

QUERIES = 16  # for each batch
_LARGEST_BATCH = 2000
_LOAD = 0.15  # the share of all nodes that a first batch reaches
_MOST_SOURCES = 7  # that one node's movement can be split among
_SINGLY_UP_TO = 4000
_ADDITIVE = 5e-3  # the bend under which responses add up


def _shares(sources: int, rng: Generator) -> Array:
    """(queries, sources). Each source takes part in a third of the queries, and none is empty."""
    is_pushed = rng.random((QUERIES, sources)).argsort(axis=0) < QUERIES // 3
    is_pushed[~is_pushed.any(axis=1), 0] = True
    return is_pushed * rng.uniform(0.3, 1, is_pushed.shape)


def _decode(moves: Array, shares: Array, floor: float) -> tuple[Array, Array, Array, Array]:
    """Split each row of `moves` among the columns of `shares`.

    Returns the row, the column and the amount of each term, and the rows that could not be split.
    """
    lengths = np.linalg.norm(shares, axis=0)
    slack = 4 * floor + 2e-3 * np.linalg.norm(moves, axis=1)
    parts = np.array_split(moves, len(moves) * len(lengths) // 2**22 + 1)
    best = np.concatenate([(part @ (shares / lengths)).argmax(axis=1) for part in parts])
    amounts = (moves * shares.T[best]).sum(axis=1) / lengths[best] ** 2
    is_single = np.linalg.norm(moves - amounts[:, None] * shares.T[best], axis=1) <= slack
    terms, crowded = [(np.flatnonzero(is_single), best[is_single], amounts[is_single])], []
    for row in np.flatnonzero(~is_single):
        # A source cannot have a part in this row if it was pushed while the row stood still.
        able = np.flatnonzero(~(shares[moves[row] == 0] > 0).any(axis=0))
        able = able if len(able) else np.arange(len(lengths))
        fitted = nnls(shares[:, able], moves[row], maxiter=100 * QUERIES)[0]
        kept = able[fitted * lengths[able] > slack[row]]
        fitted, missed = nnls(shares[:, kept], moves[row]) if len(kept) else (fitted, np.inf)
        if len(kept) <= _MOST_SOURCES and missed <= 2 * slack[row]:
            terms.append((np.full(len(kept), row), kept, fitted))
        else:
            crowded.append(row)
    rows, columns, values = map(np.concatenate, zip(*terms, strict=True))
    return rows, columns, values, np.array(crowded, dtype=np.int64)


def _batch(tool: Instrument, sources: Array, found: Influence, rng: Generator) -> tuple[Array, int]:
    """Returns the nodes that were near too many sources, and the number that moved at all."""
    shares = _shares(len(sources), rng)
    readings = list(tool.read((sources[row > 0], row[row > 0]) for row in shares))
    moved = np.unique(np.concatenate([nodes for nodes, _ in readings]))
    moves = np.zeros((len(moved), QUERIES))
    for query, (nodes, amounts) in enumerate(readings):
        moves[np.searchsorted(moved, nodes), query] = amounts
    rows, columns, amounts, crowded = _decode(moves, shares, tool.floor)
    order = np.argsort(columns, kind="stable")
    ends = np.searchsorted(columns[order], np.arange(1, len(sources)))
    for source, own in zip(sources, np.split(order, ends), strict=True):
        found.add(source, moved[rows[own]], amounts[own])
    return moved[crowded], len(moved)


def _singly(tool: Instrument, sources: Array, found: Influence) -> None:
    readings = tool.read((source, np.ones(1)) for source in sources[:, None])
    for done, (source, reading) in enumerate(zip(sources, readings, strict=True)):
        found.add(source, *reading)
        if done % 64 == 0:
            progress.report("Probing nodes", done, len(sources))


def probes_for_all(tool: Instrument, nodes: int) -> float:
    """About how many probes `measure` takes to cover the whole graph."""
    packs = tool.bend < _ADDITIVE and not tool.meter.noise
    # Batches grow to about twice their first size.
    return min(nodes, QUERIES * tool.reach / (2 * _LOAD)) if packs else nodes


def measure(
    tool: Instrument, allowance: Allowance, order: Array, rng: Generator
) -> tuple[Influence, Array]:
    """Probe as long a start of `order` as the allowance covers.

    Also returns the nodes whose influence is known only as their own probes show it.
    """
    nodes, probes = len(order), allowance.probes
    found, done, crowded = Influence(nodes), 0, np.zeros(0, np.int64)
    packs = tool.bend < _ADDITIVE and not tool.meter.noise and nodes > min(probes, _SINGLY_UP_TO)
    size = _LOAD * nodes / tool.reach if packs else 0
    while size > QUERIES and done < nodes and allowance.probes >= QUERIES and not found.is_full:
        size = min(size, _LARGEST_BATCH, largest_edit(tool.meter.x))
        sources = order[done : done + int(size)]
        failed, moved = _batch(tool, sources, found, rng)
        done, crowded = done + len(sources), np.union1d(crowded, failed)
        size *= 0.75 if len(failed) > 0.003 * moved else 1.5 if len(failed) <= 0.0005 * moved else 1
        progress.report("Probing nodes", probes - allowance.probes, probes)
    if not found.is_full:
        _singly(tool, order[done : done + allowance.probes], found)
    if len(found.sources) == nodes:
        # Two crowded nodes each missed the other. One probe of either shows their entry.
        _singly(tool, crowded[: (again := allowance.probes)], found)
        crowded = crowded[again:]
    return found, crowded
