"""Meta-path filters: the linear part of what typed message passing does to features."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from graphward.core.arrays import Array, Features
from graphward.core.errors import InputError
from graphward.graph.inputs import Inputs
from graphward.graph.kinds import RelationKey
from graphward.models.base import Model, Stored
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.typed_graph import Schema, blocks_of, kinds_of, means_of


class Path(NamedTuple):
    """Means along relations, listed from the labelled type outwards."""

    relations: tuple[RelationKey, ...]
    reads_identity: bool = False  # of the nodes at its far end, in place of their features


class MetaPaths:
    """A graph's features, as each path carries them to the labelled type."""

    def __init__(self, graph: Inputs, scaling: Scaling) -> None:
        self.kinds = kinds_of(graph)
        self._blocks, self._means = blocks_of(graph, scaling), means_of(self.kinds)

    def _far_type(self, relations: tuple[RelationKey, ...]) -> str:
        return relations[-1][0] if relations else str(self.kinds.labelled)

    def paths(self, hops: int) -> list[Path]:
        """Shortest first. A model may have learned a vector for each node that has no features."""
        level: list[tuple[RelationKey, ...]] = [()]
        found = [Path(())]
        for _ in range(hops):
            steps = [key for key, mean in self._means.items() if mean.nnz]
            level = [(*own, key) for own in level for key in steps if key[2] == self._far_type(own)]
            found += map(Path, level)
        bare = [p for p in found[1:] if not self.kinds.columns_of(self._far_type(p.relations))]
        return found + [Path(path.relations, True) for path in bare]

    def _source(self, path: Path) -> Features:
        x = self._blocks[self._far_type(path.relations)]
        return sparse.eye_array(x.shape[0], dtype=np.float32, format="csr") if path[1] else x

    def frequencies(self, path: Path) -> Array:
        """For each column at the path's far end, one more than the nodes that fill it."""
        return (1 + (self._source(path) != 0).sum(axis=0)).astype(np.float32)

    def rows(self, path: Path, nodes: Array) -> Features:
        """Of some labelled nodes. Only what the path reaches from them is read."""
        needed, steps = self.kinds.within_type[nodes], []
        for key in path.relations:
            step = self._means[key][needed]
            needed, columns = np.unique(step.indices, return_inverse=True)
            steps.append(
                sparse.csr_array((step.data, columns, step.indptr), (step.shape[0], len(needed)))
            )
        rows = self._source(path)[needed]
        for step in reversed(steps):
            rows = step @ rows
        return rows

    def times(self, path: Path, weights: Array) -> Array:
        """For every labelled node."""
        if len(weights) != (source := self._source(path)).shape[1]:
            raise InputError(
                f"The surrogate knows {len(weights):,} nodes of type {path.relations[-1][0]!r} by "
                "number, and the graph has others. Use the graph that it was stolen on."
            )
        signal = source @ weights
        for key in reversed(path.relations):
            signal = self._means[key] @ signal
        return signal


class MetaPathModel(Model):
    """Logits are an intercept and the sum over paths of the path's rows times its map."""

    kind = "meta-paths"

    def __init__(
        self, schema: Schema, scaling: Scaling, maps: dict[Path, Array], intercept: Array
    ) -> None:
        self.schema, self.scaling, self.classes = schema, scaling, len(intercept)
        self.maps = {path: matrix.astype(np.float32) for path, matrix in maps.items()}
        self.intercept = intercept.astype(np.float32)

    def logits(self, inputs: Inputs, nodes: Array | None = None) -> Array:
        kinds, paths = self.schema.check(inputs), MetaPaths(inputs, self.scaling)
        logits = np.zeros((inputs.nodes, self.classes), dtype=np.float32)
        parts = (paths.times(path, matrix) for path, matrix in self.maps.items())
        logits[kinds.is_answered] = sum(parts, self.intercept)
        return logits if nodes is None else logits[nodes]

    def stored(self) -> Stored:
        paths: list[Any] = [[[*map(list, relations)], flag] for relations, flag in self.maps]
        maps = {f"map{number}": matrix for number, matrix in enumerate(self.maps.values())}
        arrays = {**maps, **vars(self.scaling), "intercept": self.intercept}
        return Stored({"schema": self.schema.model_dump(mode="json"), "paths": paths}, arrays)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        config, arrays = stored.config, stored.arrays
        maps = {
            Path(tuple(map(tuple, relations)), bool(flag)): arrays[f"map{number}"]
            for number, (relations, flag) in enumerate(config["paths"])
        }
        scaling = Scaling(arrays["shift"], arrays["scale"])
        return cls(Schema(**config["schema"]), scaling, maps, arrays["intercept"])
