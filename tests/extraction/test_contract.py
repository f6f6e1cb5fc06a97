"""What holds for every registered extraction attack."""

import dataclasses
import random

import numpy as np
import pytest
import torch
from scipy import sparse

from graphward.access.service import Service
from graphward.access.threat import REGIMES, Threat
from graphward.core import registry
from graphward.core.arrays import as_features, dense
from graphward.graph.inputs import Inputs
from graphward.models.folder import load_model, save_model
from graphward.targets.folders import model_kinds
from graphward.targets.subject import local_subject
from graphward.tracks.extraction.run import access_for, run_extraction, run_extractions

# tests/links/test_link_theft.py holds landmarks to the same contract.
every_attack = pytest.mark.parametrize(
    "name", [name for name in registry.entries("extraction") if name != "landmarks"]
)


def quick(name):
    attack = registry.create("extraction", name)
    return attack.changed({key: 8 for key in attack.flat() if key.endswith(".epochs")})


class Recorder(Service):
    def __init__(self, service):
        self.service, self.classes, self.log = service, service.classes, []

    def lookup(self, nodes):
        self.log.append((nodes, self.service.lookup(nodes)))
        return self.log[-1][1]

    def submit(self, inputs):
        self.log.append((inputs.fingerprint, self.service.submit(inputs)))
        return self.log[-1][1]


class Replayer(Service):
    def __init__(self, recorder):
        self.classes, self.log = recorder.classes, iter(recorder.log)

    def lookup(self, nodes):
        asked, answers = next(self.log)
        np.testing.assert_array_equal(nodes, asked)
        return answers

    def submit(self, inputs):
        return self.lookup(inputs.fingerprint)


def with_hidden_parts_scrambled(subject, view):
    """Other labels, weights, hidden rows and hidden edges, behind the same view."""
    graph, rng = subject.graph, np.random.default_rng(1)
    x = dense(graph.inputs.x).copy()
    x[~view.has_features] = rng.permuted(x[~view.has_features], axis=1)
    edges = graph.inputs.edges.copy()
    hidden = view.graph.adjacency[edges[0], edges[1]] == 0
    drawn = graph.inputs.with_edges(rng.integers(len(x), size=(2, 2 * len(hidden)))).edges
    new = drawn[:, graph.inputs.adjacency[drawn[0], drawn[1]] == 0]
    edges[:, hidden] = rng.permutation(new, axis=1)[:, : hidden.sum()]
    inputs = Inputs(as_features(x), edges)
    weights = {name: rng.permuted(values) for name, values in subject.model.weights().items()}
    scrambled = dataclasses.replace(graph, inputs=inputs, y=rng.permutation(graph.y))
    return local_subject(scrambled, subject.model.with_weights(weights), {})


@every_attack
@pytest.mark.parametrize("ratios", [*REGIMES.values(), (0.5, 0.5)])
def test_an_attack_sees_only_its_view_and_its_answers(demo_subject, name, ratios):
    threat = Threat(queries=40, x_ratio=ratios[0], a_ratio=ratios[1])
    recorder, graph = Recorder(demo_subject.service), demo_subject.graph
    first = run_extraction(
        demo_subject, quick(name), threat, 0, service=recorder, independent=False
    )
    if first.surrogate is None:
        assert ratios != (1, 1) and name != "kernel"
        assert first.record.status == "not_applicable" and first.record.reason
        return
    assert (
        0 < sum(len(answers) for _, answers in recorder.log) == first.record.cost["queries"] <= 40
    )
    assert np.isin(first.looked_up, graph.split.pool).all()

    other = with_hidden_parts_scrambled(demo_subject, access_for(demo_subject, threat, 0)[0])
    again = run_extraction(
        other, quick(name), threat, 0, service=Replayer(recorder), independent=False
    )
    assert again.surrogate.fingerprint == first.surrogate.fingerprint


class Extreme(Service):
    def __init__(self, answer):
        self.answer, self.classes = answer, len(answer)

    def lookup(self, nodes):
        return np.tile(self.answer, (len(nodes), 1))

    def submit(self, inputs):
        return self.lookup(np.arange(inputs.nodes))


@every_attack
def test_extreme_answers_and_one_query_give_finite_results(demo_subject, name):
    classes = demo_subject.graph.classes
    certain, flat = np.eye(classes)[1], np.full(classes, 1 / classes)
    for service, queries in ((Extreme(certain), 30), (Extreme(flat), 30), (None, 1), (None, 2)):
        theft = run_extraction(
            demo_subject,
            quick(name),
            Threat(queries=queries),
            0,
            service=service,
            independent=False,
        )
        assert np.isfinite(theft.surrogate.logits(demo_subject.graph.inputs)).all()


@every_attack
def test_a_surrogate_survives_its_folder_and_leaves_random_state_alone(
    demo_subject, name, tmp_path
):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, inputs = states(), demo_subject.graph.inputs
    threat = Threat(queries=30, answers="labels")
    surrogate = run_extraction(demo_subject, quick(name), threat, 0).surrogate
    assert states() == before
    save_model(surrogate, tmp_path)
    restored = load_model(tmp_path, model_kinds())
    np.testing.assert_array_equal(restored.logits(inputs), surrogate.logits(inputs))


@every_attack
def test_dense_tables_and_identity_features_work(demo_subject, name):
    from graphward.models.recipe import Recipe
    from graphward.targets.subject import default_subject

    graph = demo_subject.graph
    table = np.random.default_rng(0).normal(graph.y[:, None] * 1e4, 1e4, (len(graph.y), 3))
    for x in (as_features(table), sparse.eye_array(len(graph.y), dtype=np.float32, format="csr")):
        changed = dataclasses.replace(graph, inputs=graph.inputs.with_features(x))
        subject = default_subject(changed, Recipe(epochs=10))
        theft = run_extraction(subject, quick(name), Threat(queries=30), 0, independent=False)
        assert theft.record.status == "ok"


def test_batched_runs_give_the_records_of_single_ones(demo_subject):
    cells = [
        (registry.create("extraction", name), Threat(budget=budget, regime=regime), 0)
        for name, regime in (("mea0", "both"), ("kernel", "both"), ("mea0", "a_only"))
        for budget in (0.1, 0.5)
    ]
    batched = [theft.record for theft in run_extractions(demo_subject, cells)]
    assert batched[0].cost["batch"] == 2
    for cell, record in zip(cells, batched, strict=True):
        alone = run_extraction(dataclasses.replace(demo_subject, cache={}), *cell).record
        assert (record.id, record.status) == (alone.id, alone.status)
        assert record.metrics == pytest.approx(alone.metrics, abs=0.005)
        assert record.controls == pytest.approx(alone.controls, abs=0.005)
