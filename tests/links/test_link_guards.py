"""Guards in front of a link predictor, against dense forms."""

import numpy as np
import pytest
from scipy.special import expit

import graphward
from graphward.access.endpoint import Endpoint
from graphward.core.errors import InputError, NotApplicableError, RateLimitError
from graphward.graph.loading import load_graph
from graphward.models.links.base import Factors
from graphward.targets.folders import write_model
from graphward.targets.subject import local_subject
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.guards.setup import guarded, parse_guards

pytestmark = pytest.mark.filterwarnings("ignore:The target is no better than chance")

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


@pytest.fixture(scope="module")
def folder(subject, tmp_path_factory):
    write_model(subject.model, made := tmp_path_factory.mktemp("model"), subject.graph)
    return made


def test_the_cost_of_noise_is_the_share_of_recommendations_that_change(subject, rows):
    metrics = run_guards(subject, parse_guards("noise:sigma=0.5"), 0).metrics
    rng, scores = np.random.default_rng(2), rows[:300] @ rows[300:].T
    noised_rows = rows + rng.normal(0, 0.5, rows.shape) * np.sqrt((rows**2).mean(1, keepdims=True))
    for name, noised in (
        ("changed_decisions", scores + rng.normal(0, 0.5 * 2**0.5, scores.shape)),
        ("embedding_changed_decisions", noised_rows[:300] @ noised_rows[300:].T),
    ):
        lists = zip(np.argsort(-scores)[:, :10], np.argsort(-noised)[:, :10], strict=True)
        changed = np.mean([len(set(before) - set(after)) / 10 for before, after in lists])
        assert metrics[name] == pytest.approx(changed, abs=0.05)
    assert {"auc_drop", "recall_at_20_drop"} <= metrics.keys()


def test_a_protected_folder_answers_as_the_guard_does(subject, rows, folder, tmp_path):
    ids = subject.graph.ids
    for guard in ("round", "top1"):
        record = graphward.protect("demo-recommender", folder, defense=guard, out=tmp_path / guard)
        assert record.metrics["changed_decisions"] == 0
        assert ("auc" in record.metrics) == (guard == "round")
    rounded = graphward.Guarded(tmp_path / "round", "demo-recommender", [])
    expected = np.round(4 * expit((rows[:50] * rows[300:350]).sum(axis=1))) / 4
    np.testing.assert_allclose(rounded.score(ids[:50], ids[300:350]), expected, atol=1e-4)
    np.testing.assert_allclose(rounded.embed(ids[:9]), behind(subject, "round").embed(USERS[:9]))
    lists = graphward.Guarded(tmp_path / "top1", "demo-recommender", [])
    best = ids[300 + np.argsort(-rows[:2] @ rows[300:].T)[:, :3]]
    assert lists.recommend(ids[:2], 3) == best.tolist()
    with pytest.raises(InputError, match="Call recommend"):
        lists.score(ids[:1], ids[300:301])
    assert graphward.protect("demo-recommender", folder, defense="clip").status == "not_applicable"


def test_a_server_counts_each_client_and_refuses_bad_requests(subject, rows, folder):
    ids = subject.graph.ids
    service = graphward.Guarded(folder, "demo-recommender", "rate-limit:queries=10,seconds=1e6")
    np.testing.assert_array_equal(service.embed(ids[300:303], destinations=True), rows[300:303])
    with pytest.raises(RateLimitError):
        service.recommend(ids[:2], 4)
    assert len(service.recommend(ids[:2], 4, client="another")) == 2
    for request, fix in (
        (lambda: service.lookup(ids[:1]), "Call score"),
        (lambda: service.score(ids[:2], ids[300:301]), "one destination for each"),
        (lambda: service.recommend(["nobody"], 1), "no node 'nobody'"),
        (lambda: service.recommend(ids[:1], 0), "1 or more"),
    ):
        with pytest.raises(InputError, match=fix):
            request()
    with pytest.raises(NotApplicableError, match="prada"):
        graphward.Guarded(folder, "demo-recommender", "prada")
