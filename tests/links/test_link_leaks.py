"""Attacks on a link predictor's served links, against dense forms."""

import numpy as np
import pandas as pd
import pytest
import torch
from replaying import Tape
from torch_geometric.data import Data

import graphward
from graphward.access.link_service import LocalLinkService
from graphward.access.service import Service
from graphward.core import registry
from graphward.core.arrays import digest
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions
from graphward.targets.defaults import defaults_for
from graphward.targets.subject import default_subject
from graphward.tracks.inversion.links import edge_free_predictor
from graphward.tracks.inversion.run import Limits, attack_scores, run_inversion

NODES = 120


def predictor(folder, kinds, seed):
    """Every node is in a ring or a matching, so that each seed gives the same nodes."""
    rng, nodes = np.random.default_rng(seed), np.arange(NODES)
    if kinds == 1:
        edges = np.hstack([[nodes, np.roll(nodes, 1)], rng.integers(NODES, size=(2, 250))])
        source = Data(x=torch.tensor(rng.random((NODES, 30))), edge_index=torch.tensor(edges))
    else:
        ends = {"user": 50, "item": 70}
        table = {k: np.r_[nodes[:70] % n, rng.integers(n, size=300)] for k, n in ends.items()}
        pd.DataFrame(table).to_csv(source := folder / f"{seed}.csv", index=False)
    graph = load_graph(source, ReadOptions(task="link", bipartite=kinds == 2))
    recipe = defaults_for(graph).recipe({"arch": "lightgcn", "epochs": 25, "width": 16})
    return default_subject(graph, recipe, seed)


@pytest.fixture(scope="module", params=[1, 2])
def subjects(request, tmp_path_factory):
    return [predictor(tmp_path_factory.mktemp("links"), request.param, seed) for seed in (0, 1)]


def attack(name="pair-scores", **settings):
    return registry.create("inversion", name, settings)


def served(subject, filters_seen):
    inputs, pairs = subject.graph.inputs, subject.service.pairs
    return LocalLinkService(subject.model, inputs, pairs, filters_seen=filters_seen)


def every_pair(subject):
    pairs, codes = subject.service.pairs, np.arange(NODES**2)
    return np.unique(pairs.canonical(codes[pairs.allows(codes)]))


class Relay(Service):
    classes = 2

    def __init__(self, service, answer):
        self.service, self.answer = service, answer
        self.pairs, self.filters_seen = service.pairs, service.filters_seen

    def lookup(self, pairs):
        return self.answer(digest(pairs), lambda: self.service.lookup(pairs))

    def embed(self, nodes):
        return self.answer(digest(nodes), lambda: self.service.embed(nodes))

    def recommend(self, sources, k):
        return self.answer(digest(sources, k), lambda: self.service.recommend(sources, k))


@pytest.mark.parametrize("filters_seen", [False, True])
@pytest.mark.parametrize("method", [attack(), attack(answers="lists"), attack("embeddings")])
def test_the_result_depends_only_on_the_answers(subjects, method, filters_seen):
    tape, found = Tape(), []
    for subject, answer in zip(subjects, (tape.record, tape.replay), strict=True):
        relay = Relay(served(subject, filters_seen), answer)
        scores = attack_scores(subject, method, 0, service=relay)
        found.append(scores.tile(np.arange(NODES), np.arange(NODES)).numpy())
    assert not tape.log
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0], found[0].T, atol=1e-4)


@pytest.mark.parametrize("method", [attack(), attack(answers="lists"), attack("embeddings")])
def test_the_figures_are_those_of_sorting_every_pair(subjects, method):
    subject, graph, codes = subjects[0], subjects[0].graph, every_pair(subjects[0])
    leak, links = run_inversion(subject, method, 0), graph.split.train
    top = codes[np.argsort(-leak.scores.pairs(*np.divmod(codes, NODES)))[: len(links)]]
    precision, controls = leak.record.metrics["precision_at_edges"], leak.record.controls
    assert precision == pytest.approx(np.isin(top, links).mean())
    assert controls["held_out_recall"] == pytest.approx(
        np.isin(graph.links.held_out, top).mean(), abs=0.03
    )
    popular = np.outer(graph.inputs.degrees, graph.inputs.degrees).ravel()
    level = np.sort(popular[codes])[-len(links)]
    least, most = ((popular[links] >= level + step).mean() for step in (1, 0))
    assert least <= controls["popularity_precision_at_edges"] <= most
    assert controls["prior"] == max(controls["attributes"], controls["popularity"])
    assert precision > 0.5 > 0.25 > controls["edge_free_precision_at_edges"]


@pytest.mark.parametrize("answers", ["scores", "lists"])
def test_whole_lists_that_leave_out_what_was_seen_give_every_link_away(subjects, answers):
    service = served(subjects[0], filters_seen=True)
    leak = run_inversion(subjects[0], attack(answers=answers), 0, service=service, edge_free=False)
    assert leak.record.metrics["precision_at_edges"] == 1


@pytest.mark.parametrize("cap", [0, 5, 60, 300, 1500])
@pytest.mark.parametrize("name", ["pair-scores", "embeddings"])
def test_a_cap_is_kept_or_the_attack_does_not_apply(subjects, name, cap):
    limits = Limits(queries=cap)
    record = run_inversion(subjects[0], attack(name), 0, limits=limits, edge_free=False).record
    assert record.cost["queries"] <= cap
    assert record.status == "ok" or (cap < 60 and "queries" in record.reason)


def test_the_edge_free_control_knows_no_served_link(subjects):
    graph = subjects[0].graph
    known = graph.links.pairs.among(edge_free_predictor(subjects[0], 0).inputs.edges)
    assert len(known)
    assert not np.isin(known, graph.split.train).any()


def test_attacks_say_which_task_they_do_not_support(subjects):
    for name in registry.entries("inversion"):
        record = run_inversion(subjects[0], attack(name), 0, edge_free=False).record
        is_for_links = name in ("attributes", "popularity", "pair-scores", "embeddings")
        assert record.status == ("ok" if is_for_links else "not_applicable")
    assert graphward.invert("demo", attack="pair-scores").status == "not_applicable"
