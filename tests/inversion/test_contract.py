"""What holds for every registered inversion attack."""

import dataclasses
import random

import numpy as np
import pytest
import torch
from replaying import Tape
from residual_model import Residual

from graphward.access.service import LocalService, Service
from graphward.core import registry
from graphward.core.arrays import digest
from graphward.graph.inputs import Inputs
from graphward.models.base import Model
from graphward.targets.subject import Subject, local_subject
from graphward.tracks.guards.setup import guarded, parse_guards
from graphward.tracks.inversion.access import inversion_view
from graphward.tracks.inversion.run import DEFAULT, Limits, attack_scores, run_inversion

NODES = 60
AMPLE_CAP = 25 * NODES  # under which every attack must apply
FOR_LINKS = ("pair-scores", "popularity")  # tests/links/test_link_leaks.py replays these
VARIANTS = {name: (name, {}) for name in registry.entries("inversion") if name not in FOR_LINKS} | {
    "known-edges": ("link-stealing", {"known_edges": 0.3}),
    "answers-only": ("link-stealing", {"features": False}),
    "some-labels": ("graphmi", {"label_fraction": 0.3}),
}
SHORTER = {"steps": 3, "directions": 2, "draws": 2, "shadows": 1}


@pytest.fixture(params=VARIANTS)
def attack(request):
    attack = registry.create("inversion", *VARIANTS[request.param])
    return attack.changed({key: SHORTER[key] for key in SHORTER if attack.flat().get(key)})


@pytest.fixture
def subject(subject_of):
    return subject_of(NODES)


def everything(scores):
    nodes = np.arange(NODES)
    return scores.tile(nodes, nodes).numpy()[np.triu_indices(NODES, 1)]


class Relay(Service):
    """Passes each query to `answer`, with a hash of it and a way to ask the real service."""

    def __init__(self, service, answer):
        self.service, self.classes, self.answer = service, service.classes, answer

    def lookup(self, nodes):
        return self.answer(digest(nodes), lambda: self.service.lookup(nodes))

    def embed(self, nodes):
        return self.answer(digest(nodes), lambda: self.service.embed(nodes))

    def submit(self, inputs):
        return self.answer(inputs.fingerprint, lambda: self.service.submit(inputs))

    def probe(self, x, edits):
        for edit in edits:
            yield self.answer(digest(x, *edit), lambda e=edit: next(self.service.probe(x, [e])))


def scrambled(subject, attack):
    """The same view of another graph and another model."""
    graph, rng = subject.graph, np.random.default_rng(5)
    view = inversion_view(graph, subject.model, attack.knowledge(), 0)
    x = view.x if view.x is not None else rng.random(graph.inputs.x.shape, dtype=np.float32)
    edges = graph.inputs.with_edges(rng.permutation(NODES)[graph.inputs.edges]).edges
    if view.known_edges is not None:
        # The view draws edges by position, so the granted ones must keep theirs.
        codes = [pairs[0] * NODES + pairs[1] for pairs in (graph.inputs.edges, view.known_edges)]
        edges = np.where(np.isin(*codes), graph.inputs.edges, edges)
    y = rng.integers(graph.classes, size=NODES)
    y = y if view.y is None else np.where(view.y >= 0, view.y, y)
    parts = np.split(rng.permutation(NODES), [10, 20, 30])
    split = type(graph.split)(*map(np.sort, parts))
    other = dataclasses.replace(graph, inputs=Inputs(x, edges), y=y, split=split)
    weights = {name: rng.random(w.shape) for name, w in subject.model.weights().items()}
    model = subject.model if view.model is not None else subject.model.with_weights(weights)
    return local_subject(other, model, {})


def replayed(subject, attack, service, limits=DEFAULT):
    """The attack's scores, once they have come out the same from another graph and model."""
    tape = Tape()
    first = attack_scores(subject, attack, 0, service=Relay(service, tape.record), limits=limits)
    other = scrambled(subject, attack)
    second = attack_scores(
        other, attack, 0, service=Relay(other.service, tape.replay), limits=limits
    )
    assert not tape.log
    np.testing.assert_array_equal(everything(first), everything(second))
    return first


def test_result_depends_only_on_the_view_and_the_answers(subject, attack):
    replayed(subject, attack, subject.service)


@pytest.mark.parametrize(
    ("guards", "probes", "tactic"),
    [(["top1"], 700, "labels"), (["clip", "round"], 300, "labels"), (["noise"], 200, "linkteller")],
)
def test_probe_chooses_its_tactic_from_the_answers(subject, guards, probes, tactic):
    service, limits = guarded(subject, parse_guards(guards), 0), Limits(queries=probes * NODES)
    scores = replayed(subject, registry.create("inversion", "probe"), service, limits)
    assert scores.details["tactic"] == tactic


def test_probe_checks_an_unsolved_model_by_the_answers(subject):
    inputs, probe, tactics = subject.graph.inputs, registry.create("inversion", "probe"), set()
    for seed in range(4):
        service = LocalService(Residual(inputs, "gcn", 3, seed), inputs)
        tactics.add(replayed(subject, probe, service).details["tactic"])
    assert "boundary" in tactics


def test_view_holds_only_what_is_declared(subject, attack):
    knows = attack.knowledge()
    view = inversion_view(subject.graph, subject.model, knows, 0)
    assert (view.x is not None) == knows.features
    assert (view.model is not None) == knows.model
    assert view.model is not subject.model
    assert (0 if view.y is None else (view.y >= 0).mean()) == pytest.approx(knows.labels)
    known = 0 if view.known_edges is None else view.known_edges.shape[1]
    assert known == round(knows.edges * subject.graph.inputs.edges.shape[1])


def test_same_seed_gives_the_same_record_and_changes_nothing(subject, attack):
    def state():
        inputs, streams = subject.graph.inputs, (np.random.get_state()[1], random.getstate())
        data = digest(inputs.x, inputs.edges, subject.graph.y, subject.model.fingerprint)
        return data, digest(*streams, torch.get_rng_state().numpy())

    before = state()
    leaks = [run_inversion(dataclasses.replace(subject, cache={}), attack, 1) for _ in range(2)]
    first, second = (leak.record.model_dump(exclude={"cost"}) for leak in leaks)
    assert first == second
    assert first["status"] == "ok"
    assert {"prior", "edge_free", "edge_free_precision_at_edges"} <= first["controls"].keys()
    assert state() == before
    # Both ways of reading the scores agree, and in both directions.
    scores, (u, v) = leaks[0].scores, np.triu_indices(NODES, 1)
    np.testing.assert_allclose(scores.pairs(v, u), everything(scores), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("oddity", ["zeros", "huge logit", "one class", "labels"])
def test_odd_answers_give_finite_scores(subject, attack, oddity):
    weights = subject.model.weights()
    last, bias = weights["convs.1.lin.weight"], weights["convs.1.bias"]
    changes = {
        "zeros": {"convs.1.lin.weight": last * 5000},
        "huge logit": {"convs.1.bias": bias + 1000 * np.eye(len(bias))[0]},
        "one class": {"convs.1.lin.weight": last * 0},
        "labels": {},
    }
    odd = local_subject(subject.graph, subject.model.with_weights(changes[oddity]), {})
    odd.service.gives_scores = oddity != "labels"
    if oddity in ("zeros", "huge logit"):
        assert (odd.test_probabilities == 0).any()
    leak = run_inversion(odd, attack, 0, edge_free=False)
    if leak.scores is None:
        assert oddity == "labels" and "scores" in leak.record.reason
    else:
        assert np.isfinite(everything(leak.scores)).all()


@pytest.mark.parametrize("cap", [0, 1, 40, 6 * NODES, AMPLE_CAP])
def test_a_cap_is_kept_or_the_attack_does_not_apply(subject, attack, cap):
    record = run_inversion(subject, attack, 0, limits=Limits(queries=cap), edge_free=False).record
    assert record.cost["queries"] <= cap
    if not attack.knowledge().queries:
        assert (record.status, record.cost["queries"]) == ("ok", 0)
    elif cap == AMPLE_CAP or record.status == "ok":
        assert record.status == "ok", record.reason
        assert record.cost["queries"] > 0
    else:
        assert record.status == "not_applicable"
        assert "queries" in record.reason


def test_a_target_known_only_by_lookups_runs_what_it_can(subject, attack):
    service = LocalService(subject.model, subject.graph.inputs)
    service.offers, knows = frozenset({"lookup"}), attack.knowledge()
    record = run_inversion(Subject(subject.graph, service, None, {}, "url"), attack, 0).record
    applies = not knows.model and set(knows.queries) <= {"lookup"}
    assert record.status == ("ok" if applies else "not_applicable")


def test_a_model_without_weights_is_not_handed_over(subject):
    class Sealed(Model):
        classes, fingerprint = subject.graph.classes, "sealed"

        def logits(self, inputs, nodes=None):
            return subject.model.logits(inputs, nodes)

    sealed = local_subject(subject.graph, Sealed(), {})
    record = run_inversion(sealed, registry.create("inversion", "graphmi"), 0).record
    assert record.status == "not_applicable"
