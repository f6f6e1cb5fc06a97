"""Guards in front of a link predictor, against dense forms."""

import numpy as np
import pytest

from graphward.access.endpoint import Endpoint
from graphward.core.errors import NotApplicableError
from graphward.graph.loading import load_graph
from graphward.models.links.base import Factors
from graphward.targets.subject import local_subject
from graphward.tracks.guards.setup import guarded, parse_guards

USERS = np.arange(300)


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(0).normal(0, 0.7, (700, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def subject(rows):
    return local_subject(load_graph("demo-recommender"), Factors(rows), {})


def behind(subject, *guards):
    return guarded(subject, parse_guards(guards), 0)


@pytest.mark.parametrize("guard", ["noise:sigma=0", "round", "top1", "rate-limit"])
def test_a_guard_that_moves_no_score_keeps_the_lists(subject, rows, guard):
    service = behind(subject, guard)
    best = 300 + np.argsort(-rows[:300] @ rows[300:].T)[:, :5]
    np.testing.assert_array_equal(Endpoint(service).recommend(USERS, 5), best)
    assert service.pairs == subject.service.pairs
    assert service.client.answered == 1500


def test_noised_lists_are_as_good_as_those_of_noising_every_pair(subject, rows):
    scores = rows[:300] @ rows[300:].T
    noised = scores + np.random.default_rng(1).normal(0, 0.5 * 2**0.5, scores.shape)
    expected = np.take_along_axis(scores, np.argsort(-noised)[:, :10], axis=1).mean()
    lists = behind(subject, "noise:sigma=0.5").recommend(USERS, 10)
    found = np.take_along_axis(scores, lists - 300, axis=1).mean()
    assert found == pytest.approx(expected, abs=0.04)
    assert found < np.sort(scores)[:, -10:].mean() - 0.15


def test_one_rate_limit_counts_pairs_recommendations_and_embeddings(subject):
    service = behind(subject, "noise", "rate-limit:queries=10,seconds=10")
    service.lookup(300 + np.arange(7))
    service.recommend(USERS[:2], 4)
    service.embed(USERS[:5])
    assert service.client.waited_seconds == pytest.approx(10)


def test_embeddings_are_noised_rounded_or_withheld(subject, rows):
    noised = behind(subject, "noise:sigma=0.1").embed(np.arange(700))
    assert (noised - rows).std() == pytest.approx(0.07, rel=0.05)
    rounded = behind(subject, "round:bits=1").embed(np.arange(700))
    assert max(len(set(row)) for row in rounded) <= 5
    with pytest.raises(NotApplicableError, match="no embeddings"):
        behind(subject, "top1").embed(USERS)


@pytest.mark.parametrize("guard", ["clip", "prada", "misinformation", "redirection"])
def test_the_other_guards_do_not_apply(subject, guard):
    with pytest.raises(NotApplicableError, match=guard):
        behind(subject, guard)
