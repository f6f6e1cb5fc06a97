"""Steps that several extraction attacks share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.access.endpoint import Endpoint
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core.arrays import Array, Features, dense, unit_rows
from graphward.core.errors import NotApplicableError
from graphward.graph.inputs import Inputs, disjoint_union
from graphward.models.base import Model
from graphward.models.engine.fitting import fit
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe
from graphward.tasks.classes import one_hot

_TILE_ENTRIES = 2**23


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A graph, some of its nodes, and the answers to learn on them."""

    inputs: Inputs
    nodes: Array
    answers: Array
    finish: Callable[[Network], Model] = lambda network: network


def joined(parts: Sequence[TrainingSet]) -> TrainingSet:
    """The disjoint union of training sets."""
    starts = np.cumsum([0, *(part.inputs.nodes for part in parts)])
    nodes = np.concatenate([part.nodes + start for part, start in zip(parts, starts, strict=False)])
    answers = np.concatenate([part.answers for part in parts])
    return TrainingSet(disjoint_union([part.inputs for part in parts]), nodes, answers)


class TrainedAttack(ExtractionAttack):
    """An attack that gathers a training set and then fits one network to it.

    The two halves are apart so that a sweep can fit many attacks' networks in one pass.

    Attributes:
        recipe: The surrogate, and how it is trained.
        soft: Learn from scores where they are given, in place of the paper's labels.
    """

    recipe: Recipe = Recipe()
    soft: bool = False

    @property
    def reads_scores(self) -> bool:
        return self.soft

    @abstractmethod
    def gather(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> TrainingSet: ...

    def run(self, view: ExtractionView, endpoint: Endpoint, rng: Generator) -> Model:
        data = self.gather(view, endpoint, rng)
        return data.finish(fit(self.recipe, data.inputs, data.nodes, data.answers, rng))

    def kept(self, answers: Array, endpoint: Endpoint) -> Array:
        """As much of the answers as this attack learns from."""
        return answers if self.soft else one_hot(endpoint.labels(answers), endpoint.classes)

    def ask(self, nodes: Array, endpoint: Endpoint) -> Array:
        return self.kept(endpoint.lookup(nodes), endpoint)


def pool_with_features(view: ExtractionView) -> Array:
    """The pool's nodes whose rows are granted, in the shared order."""
    pool = view.pool[view.has_features[view.pool]]
    if not len(pool):
        raise NotApplicableError("The method needs features, and the view grants none in the pool.")
    return pool


def most_similar(queries: Features, others: Features, count: int) -> tuple[Array, Array]:
    """For each query row, its `count` most cosine-similar rows of `others`, and the cosines."""
    queries, others = unit_rows(queries), unit_rows(others)
    count, step = min(count, others.shape[0]), max(1, _TILE_ENTRIES // max(others.shape))
    positions, cosines = [], []
    for start in range(0, queries.shape[0], step):
        tile = (others @ dense(queries[start : start + step]).T).T
        best = np.argpartition(-tile, count - 1, axis=1)[:, :count]
        positions.append(best)
        cosines.append(np.take_along_axis(tile, best, axis=1))
    return np.concatenate(positions), np.concatenate(cosines)


def random_features(nodes: int, features: int, filled: int, rng: Generator) -> Features:
    """0/1 rows with about `filled` ones, and never more than half, using all columns evenly."""
    filled = max(1, min(filled, features // 2))
    rounds = -(-nodes * filled // features)
    columns = rng.permuted(np.tile(np.arange(features), (rounds, 1)), axis=1).ravel()
    rows = np.repeat(np.arange(nodes), filled)
    ones = np.ones(len(rows), dtype=np.float32)
    x = sparse.csr_array((ones, (rows, columns[: len(rows)])), shape=(nodes, features))
    x.data[:] = 1
    return x
