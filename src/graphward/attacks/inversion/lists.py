"""Read served links from lists of recommendations."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from graphward.access.endpoint import UNLIMITED, Endpoint
from graphward.attacks.inversion.scores import Listed, PairScores, Product, Sum
from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.graph.links.pairs import NOTHING, Pairs
from graphward.models.links.base import Encoded

SHORTEST, _MOST_LISTED, _RANK = 10, 2_000_000, 64
_RULED_OUT = -1000.0  # outweighs every other term


@dataclass(frozen=True, eq=False)
class Lists:
    """The recommendations that some sources were given, a row each."""

    pairs: Pairs
    sources: Array
    listed: Array

    @classmethod
    def ask(
        cls, pairs: Pairs, endpoint: Endpoint, length: int, rng: Generator, most: int = UNLIMITED
    ) -> "Lists":
        """Every source's, as long as the budget allows; or else short ones, of a sample."""
        queries = min(endpoint.remaining, most)
        affordable = min(queries, _MOST_LISTED) // len(pairs.sources)
        length = min(length, pairs.candidates, max(affordable, SHORTEST))
        if queries < length:
            raise NotApplicableError(f"The method needs {length} queries. Raise --max-queries.")
        sources = np.sort(rng.permutation(pairs.sources)[: queries // length])
        return cls(pairs, sources, endpoint.recommend(sources, length))

    def overlap(self, copy: Encoded) -> float:
        """The share of the recommendations that a copy makes too."""
        own = copy.top(self.pairs, self.sources, self.listed.shape[1])
        return float((self.listed[:, :, None] == own[:, None]).any(axis=2).mean())

    def _entries(self) -> tuple[Array, Array]:
        """The listed pairs as (2, K), and a weight for each that falls with its rank."""
        rows, ranks = np.nonzero(self.listed != NOTHING)
        weights = np.log((self.listed.shape[1] + 1) / (ranks + 1))
        return np.stack([self.sources[rows], self.listed[rows, ranks]]), weights

    def ranks(self) -> PairScores:
        return Listed(self.pairs.nodes, *self._entries())

    def ruled_out(self) -> tuple[float, PairScores]:
        """A term of a `Sum`, for a service that never lists a served link."""
        listed, weights = self._entries()
        return _RULED_OUT, Listed(self.pairs.nodes, listed, np.ones_like(weights))

    def expected(self, rng: Generator) -> PairScores:
        """The lists at low rank, which also holds what alike sources were given."""
        from sklearn.utils.extmath import randomized_svd  # slow to import

        (listed, weights), nodes = self._entries(), self.pairs.nodes
        matrix = sparse.csr_array((weights.astype(np.float32), tuple(listed)), (nodes, nodes))
        # At full rank it would repeat the lists, and fill in nothing.
        rank = int(np.clip(min(len(self.sources), self.pairs.candidates) // 8, 1, _RANK))
        u, values, vt = randomized_svd(matrix, rank, n_iter=3, random_state=rng.integers(2**31))
        left, right = u * np.sqrt(values), vt.T * np.sqrt(values)
        if not self.pairs.is_one_kind:
            return Product(left + right)  # no node has a row in both
        return Product(np.hstack([left, right]), np.hstack([right, left]))

    def scores(self, filters_seen: bool, rng: Generator) -> PairScores:
        own = self.ruled_out() if filters_seen else (1.0, self.ranks())
        scores = Sum((1.0, self.expected(rng)), own)
        is_whole = len(self.sources) == len(self.pairs.sources)
        return scores if is_whole else scores.covering(self.sources)
