"""Synthetic rows and graphs in the units of the owner's features. They hold no real row."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.core.arrays import Array, Features, as_features
from graphward.graph.inputs import Inputs, undirected

_SAMPLED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Columns:
    """Coarse facts about each column. It is continuous if it is mostly non-zero and not 0/1."""

    centre: Array  # the mean of a continuous column, and otherwise zero
    typical: Array  # its spread, and otherwise the root mean square of the non-zero entries
    filled: Array  # the share of non-zero entries
    is_continuous: Array

    @classmethod
    def of(cls, inputs: Inputs) -> "Columns":
        return inputs.derived("columns", lambda: cls._measure(inputs.x))

    @classmethod
    def _measure(cls, x: Features) -> "Columns":
        rows = sparse.csr_array(x[:: -(-x.shape[0] // _SAMPLED_ROWS)], dtype=np.float64)
        filled, mean, squares = (part.mean(axis=0) for part in (rows != 0, rows, rows.power(2)))
        is_binary = np.isclose(mean, filled) & np.isclose(squares, filled)
        is_continuous = (filled > 0.5) & ~is_binary
        spread = np.sqrt(np.maximum(squares - mean**2, 0))
        typical = np.where(is_continuous, spread, np.sqrt(squares / np.maximum(filled, 1e-12)))
        typical = np.where(typical > 1e-6 * np.abs(mean), typical, 1)
        return cls(mean * is_continuous, typical, filled, is_continuous)

    def arrays(self) -> dict[str, Array]:
        return {f"columns.{part.name}": getattr(self, part.name) for part in fields(self)}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array]) -> "Columns":
        return cls(*(arrays[f"columns.{part.name}"] for part in fields(cls)))

    @property
    def unit(self) -> Array:
        """What the papers' value of one stands for. They assume features between 0 and 1."""
        return np.where(self.is_continuous, 3 * self.typical, np.maximum(self.typical, 1))

    def in_units(self, values: Array) -> Features:
        return as_features(self.centre + values * self.unit)

    def ordinary_rows(self, count: int, rng: Generator) -> Features:
        """Rows that look like the graph's, with every entry drawn on its own."""
        counts = rng.binomial(count, np.where(self.is_continuous, 1, self.filled.clip(0, 1)))
        columns = np.repeat(np.arange(len(counts)), counts)
        chosen = [rng.choice(count, size, replace=False) for size in counts[counts > 0]]
        rows = np.concatenate([np.zeros(0, np.int64), *chosen])
        noise = np.where(self.is_continuous[columns], rng.standard_normal(len(columns)), 1)
        values = self.centre[columns] + self.typical[columns] * noise
        return as_features(sparse.csr_array((values, (rows, columns)), (count, len(counts))))


def random_edges(nodes: int, probability: float, rng: Generator) -> Array:
    """The edges of a small Erdős–Rényi graph."""
    pairs = np.stack(np.triu_indices(nodes, 1))
    return undirected(pairs[:, rng.random(pairs.shape[1]) < probability], nodes)


def graph_arrays(inputs: Inputs) -> dict[str, Array]:
    x = sparse.csr_array(inputs.x)
    parts = {"values": x.data, "columns": x.indices, "starts": x.indptr, "shape": np.array(x.shape)}
    return {f"graph.{name}": part for name, part in {**parts, "edges": inputs.edges}.items()}


def restore_graph(arrays: Mapping[str, Array]) -> Inputs:
    parts = tuple(arrays[f"graph.{name}"] for name in ("values", "columns", "starts"))
    x = sparse.csr_array(parts, tuple(arrays["graph.shape"]))
    return Inputs(as_features(x), arrays["graph.edges"])
