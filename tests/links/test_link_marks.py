"""Marks on link predictors: what they cost, whom they catch, and whom they must not."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from links.test_link_urls import serving
from scipy.stats import binom, kstest

import graphward
from graphward.access.threat import Threat
from graphward.attacks.extraction.landmarks import Landmarks
from graphward.core import registry
from graphward.core.errors import InputError
from graphward.core.seeds import stream
from graphward.defenses.ownership.key_graph import RandomWm
from graphward.defenses.ownership.keyed import Keyed
from graphward.graph.loading import load_graph
from graphward.graph.notes import Notes
from graphward.graph.options import ReadOptions
from graphward.models.links.base import Factors
from graphward.targets.defaults import defaults_for
from graphward.targets.folders import read_model
from graphward.targets.subject import default_subject, local_subject
from graphward.tracks.joint.run import run_joint
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.run import run_verify


@pytest.fixture(scope="module", params=["demo-recommender", "demo"])
def target(request):
    graph = load_graph(request.param, ReadOptions(task="link"))
    return default_subject(graph, defaults_for(graph).recipe({"epochs": 20, "width": 16}))


@pytest.fixture(scope="module")
def keyed(target):
    return run_protect(target, Keyed(), 0)


def dense_scores(subject):
    pairs = subject.graph.links.pairs
    every = pairs.of(np.array(pairs.sources)[:, None], np.array(pairs.destinations))
    logs = np.log(subject.service.lookup(every.ravel()))
    return (logs[:, 1] - logs[:, 0]).reshape(every.shape)


def only_lists(service):
    service = copy.copy(service)
    service.gives_scores, service.lookup = False, None
    return service


def test_the_mark_is_of_low_rank_and_changes_the_lists_that_the_record_says(target, keyed):
    before, after = dense_scores(target), dense_scores(keyed.subject)
    assert np.linalg.matrix_rank(after - before, rtol=1e-3) <= 8
    if target.graph.links.pairs.is_one_kind:
        np.testing.assert_allclose(after, after.T, atol=1e-4)
        np.fill_diagonal(before, -np.inf), np.fill_diagonal(after, -np.inf)
    tops = (map(set, np.argsort(-scores)[:, :10]) for scores in (before, after))
    changed = np.mean([len(was - now) / 10 for was, now in zip(*tops, strict=True)])
    assert 0 < changed < 0.025
    assert keyed.record.metrics["changed_decisions"] == pytest.approx(changed, abs=0.004)


def test_a_copy_made_by_truncating_the_scores_is_caught_and_the_unmarked_model_is_not(
    target, keyed
):
    pairs = target.graph.links.pairs
    u, s, vt = np.linalg.svd(dense_scores(keyed.subject), full_matrices=False)
    left, right = np.zeros((2, pairs.nodes, 8))
    left[pairs.sources], right[pairs.destinations] = 3 * u[:, :8] * s[:8], vt[:8].T
    assert run_verify(keyed, Factors(left, right)).metrics["p_value"] == 1e-4
    assert run_verify(keyed, target.model).metrics["p_value"] == 1
    assert run_verify(keyed, only_lists(target.service)).metrics["p_value"] == 1


@pytest.mark.parametrize("filters_seen", [False, True])
def test_lists_alone_show_the_mark_within_a_cap(keyed, filters_seen):
    service = only_lists(keyed.subject.service)
    service.filters_seen, service.cap = filters_seen, 2000
    record = run_verify(keyed, service)
    assert record.metrics["detected"] and record.cost["queries"] == 2000


def test_the_p_values_of_an_innocent_are_uniform_over_secrets(target, keyed):
    graph, about = target.graph, keyed.key.about
    defaults = defaults_for(graph)
    innocent = defaults.serve(defaults.train(target.recipe, stream(1, "innocent")), graph.inputs)
    secrets = [about.model_copy(update={"secret": f"{n:064x}"}) for n in range(15)]
    keys = [replace(keyed, key=replace(keyed.key, about=own)) for own in secrets]
    suspects = innocent, only_lists(innocent)
    for suspect in suspects:
        p_values = [run_verify(key, suspect).metrics["p_value"] for key in keys]
        assert kstest(p_values, "uniform").pvalue > 0.005


def test_a_copy_by_landmarks_is_tested_again_after_each_removal(target, keyed):
    found = run_joint(keyed, Landmarks(), Threat(queries=12 * target.graph.inputs.nodes), 0).metrics
    assert found["detected"] and found["spearman"] > 0.9
    for removal in ("fine_tuned", "pruned"):
        assert 0.5 < found[f"spearman_{removal}"] < found["spearman"]
        assert found[f"margin_{removal}"] < found["margin"]


def test_the_trained_mark_moves_its_pairs_and_has_a_binomial_p_value(target):
    marked = run_protect(target, RandomWm(epochs=60), 0)
    assert marked.record.metrics["p_value"] == 1 / 2000
    assert (
        marked.record.metrics["changed_decisions"]
        < 0.5 * (marked.record.controls["reseeded_changed_decisions"])
    )
    asked = marked.key.arrays["pairs"]
    before, after = (
        np.log(own.service.lookup(asked)) @ [-1, 1] for own in (target, marked.subject)
    )
    assert np.median(abs(after - before)) > 0.05 * before.std()
    innocent = defaults_for(target.graph).train(target.recipe, stream(1, "innocent"))
    found = run_verify(marked, innocent).metrics
    expected = binom.sf(round(found["verification"] * len(asked)) - 1, len(asked), 0.5)
    assert found["p_value"] == pytest.approx(expected, abs=0.04)
    assert run_verify(marked, target.model).metrics["p_value"] == 1
    assert run_verify(marked, only_lists(marked.subject.service)).status == "not_applicable"


def test_other_marks_and_the_arbiter_say_that_they_do_not_apply(target, keyed):
    for name in registry.entries("ownership").keys() - {"keyed", "random-wm"}:
        record = run_protect(target, registry.create("ownership", name), 0).record
        assert record.status == "not_applicable", name
    assert "--as-arbiter" in run_verify(keyed, target.model, as_arbiter=True).reason


def test_a_folder_is_protected_and_verified_for_its_own_task_only(tmp_path):
    model, owner = tmp_path / "model", tmp_path / "owner"
    graphward.train("demo", task="link", settings={"epochs": 10}, out=model)
    graphward.protect("demo", model, task="link", out=owner)
    assert graphward.verify("demo", task="link", owner=owner, suspect=owner).metrics["detected"]
    assert not graphward.verify("demo", task="link", owner=owner, suspect=model).metrics["detected"]
    ids = load_graph("demo").ids
    marked, plain = (
        graphward.Guarded(folder, "demo", ["rate-limit"], task="link").score(ids[:9], ids[9:18])
        for folder in (owner, model)
    )
    assert 0 < abs(marked - plain).max() < 0.05
    with pytest.raises(InputError, match="--task link"):
        graphward.verify("demo", owner=owner, suspect=owner)


def test_a_stolen_recommender_is_caught_behind_a_url_of_scores_or_of_lists(tmp_path):
    model, owner, stolen = (tmp_path / name for name in ("model", "owner", "stolen"))
    graph = load_graph("demo-recommender")
    graphward.train(graph, settings={"epochs": 20, "width": 8}, out=model)
    graphward.protect(graph, model, out=owner)
    graphward.extract(graph, owner, attack="landmarks", queries=12_000, out=stolen)
    thief = local_subject(graph, read_model(stolen, graph, Notes())[0], {})
    for inputs in ({"user": [-1], "item": [-1]}, {"user": [-1], "k": [1]}):
        with serving(thief, inputs, filters=True) as server:
            record = graphward.verify(graph, owner=owner, suspect=server.url)
        assert record.metrics["detected"]
        assert record.cost["queries"] == server.answered <= 3000
