"""The links that a link predictor was served on, from its scores or its recommendations."""

from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, PositiveInt

from graphward.access.endpoint import Endpoint
from graphward.access.view import InversionView
from graphward.attacks.extraction.landmarks import completed
from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.factors import served_links
from graphward.attacks.inversion.lists import SHORTEST, Lists
from graphward.attacks.inversion.scores import PairScores, Sum
from graphward.core.errors import NotApplicableError
from graphward.core.methods import Work
from graphward.graph.links.pairs import Pairs
from graphward.models.links.base import DotProduct
from graphward.tasks.link_scores import LinkScores

_SAMPLED_QUERIES = 500
_FAITHFUL = 0.8  # the share of sampled recommendations that the completed scores must foretell


class FromPairScores(InversionAttack):
    """Recovers a link predictor's served links from its answers, with no feature and no edge.

    It completes the scores as `landmarks` does, and whitens their factors. Given only lists, it
    reads their ranks. Where lists leave out what was seen, it looks for what is missing from them.
    On one kind of node it also reads lists if the scores fail to foretell some, as behind a guard.

    Attributes:
        answers: "lists" keeps to recommendations, even where scores are given.
        landmarks: The most landmarks. Each costs about one query a node.
        length: The longest list that is asked for.
        cutoff: Directions with less than this share of the largest spread are dropped as noise.
    """

    answers: Literal["scores", "lists"] = "scores"
    landmarks: PositiveInt = 128
    length: PositiveInt = 1000
    cutoff: float = Field(default=1e-2, ge=0, lt=1)

    def supports_task(self, task: object) -> bool:
        return isinstance(getattr(task, "output", None), LinkScores)

    def knowledge(self) -> Knowledge:
        return Knowledge(
            queries=("lookup",), answers="scores" if self.answers == "scores" else "labels"
        )

    def estimated_work(self, queries: int) -> Work:
        return Work(pair_readings=3, seconds=1)

    def run(self, view: InversionView, endpoint: Endpoint, rng: Generator) -> PairScores:
        pairs = view.pairs
        assert pairs is not None
        if endpoint.answers != "scores" or endpoint.filters_seen:
            return self._lists_first(pairs, endpoint, rng)
        sample, allowance = None, min(endpoint.remaining // 20, _SAMPLED_QUERIES)
        with suppress(NotApplicableError):  # a service may give no lists
            sample = Lists.ask(pairs, endpoint, SHORTEST, rng, allowance)
        try:
            factors, scores = self._from_scores(pairs, endpoint, rng)
        except NotApplicableError:
            with suppress(NotApplicableError):
                return self._lists_first(pairs, endpoint, rng)
            raise NotApplicableError(
                "The method needs lists, or more queries than the graph has nodes. Raise "
                "--max-queries."
            ) from None
        # Ranks say little of which user has more links, so on two kinds even poor scores do better.
        can_help = pairs.is_one_kind and endpoint.remaining >= SHORTEST * len(pairs.sources)
        if sample is None or not can_help or sample.overlap(factors) >= _FAITHFUL:
            return scores.noting(tactic="scores")
        listed = Lists.ask(pairs, endpoint, self.length, rng).scores(False, rng)
        return Sum((1.0, scores), (1.0, listed)).noting(tactic="scores and lists")

    def _from_scores(
        self, pairs: Pairs, endpoint: Endpoint, rng: Generator
    ) -> tuple[DotProduct, PairScores]:
        left, right = completed(pairs, endpoint, self.landmarks, rng)
        sides = np.asarray(pairs.sources), np.asarray(pairs.destinations)
        return DotProduct(left, right), served_links(left, right, sides, self.cutoff, rng)

    def _lists_first(self, pairs: Pairs, endpoint: Endpoint, rng: Generator) -> PairScores:
        lists = Lists.ask(pairs, endpoint, self.length, rng)
        scores = lists.scores(endpoint.filters_seen, rng)
        if endpoint.answers != "scores" or endpoint.remaining < self.landmarks * pairs.nodes:
            return scores.noting(tactic="lists")
        _, scored = self._from_scores(pairs, endpoint, rng)
        return Sum((1.0, scored), (1.0, scores)).noting(tactic="scores and lists")
