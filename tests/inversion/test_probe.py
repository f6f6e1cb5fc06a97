"""LinkTeller and probe."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from residual_model import Residual
from scipy import sparse
from synthetic_graphs import synthetic_graph

from graphward.attacks.inversion.linkteller import LinkTeller
from graphward.attacks.inversion.probe import Probe, packing, ranking, roots
from graphward.attacks.inversion.probe.elimination import eliminate, structure
from graphward.attacks.inversion.probe.factoring import by_square_root
from graphward.attacks.inversion.probe.flips import Ladder
from graphward.core.arrays import unit_rows
from graphward.core.errors import RunError
from graphward.models.base import Model
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject, local_subject
from graphward.tracks.guards.setup import guarded, parse_guards
from graphward.tracks.inversion.run import Limits, run_inversion

NODES = 300


def run(subject, attack, guard=None, **arguments):
    service = guard and guarded(subject, parse_guards(guard), 0)
    return run_inversion(subject, attack, 0, service=service, **{"edge_free": False, **arguments})


def precision(*arguments, **named):
    return run(*arguments, **named).record.metrics["precision_at_edges"]


def thinned(nodes, keep=3):
    graph = synthetic_graph(nodes)
    return replace(graph, inputs=graph.inputs.with_edges(graph.inputs.edges[:, ::keep]))


def test_linkteller_scores_the_change_that_a_full_pass_shows(subject_of):
    subject = subject_of(60)
    inputs, logits = subject.graph.inputs, subject.model.logits
    moved = np.zeros((60, 60))
    for source in range(60):
        x = inputs.x.copy()
        x[source] *= 1.5
        change = logits(inputs.with_features(x)) - logits(inputs)
        moved[source] = np.linalg.norm(change - change.mean(axis=1, keepdims=True), axis=1) / 0.5
    np.fill_diagonal(moved, 0)
    scores = run(subject, LinkTeller(step=0.5, rising=False)).scores
    np.testing.assert_allclose(scores.matrix.toarray(), (moved + moved.T) / 2, atol=1e-4)


def test_the_rising_step_defeats_rounding(subject_of):
    subject, guard = subject_of(NODES), "round:decimals=4"
    assert run(subject, LinkTeller(rising=False), guard).record.metrics["auc"] < 0.7
    risen = run(subject, LinkTeller(), guard).record
    assert risen.metrics["auc"] > 0.95
    assert risen.details["step"] > 1e-3


@pytest.mark.parametrize("attack", [LinkTeller(), Probe()])
@pytest.mark.parametrize("guard", ["noise:sigma=0.05", "round", "top1"])
def test_no_guard_on_answers_gives_a_false_all_clear(subject_of, attack, guard):
    assert run(subject_of(NODES), attack, guard).record.metrics["auc"] > 0.8


@pytest.mark.parametrize("attack", [LinkTeller(), Probe()])
def test_a_model_that_normalises_its_rows_still_leaks(subject_of, attack):
    subject = subject_of(NODES, scaling="none")

    class Normalising(Model):
        classes, fingerprint = subject.graph.classes, "normalising"

        def logits(self, inputs, nodes=None):
            return subject.model.logits(inputs.with_features(10 * unit_rows(inputs.x)), nodes)

    normalising = local_subject(subject.graph, Normalising(), {})
    assert run(normalising, attack, limits=Limits(queries=90 * NODES)).record.metrics["auc"] > 0.95


@pytest.mark.parametrize("attack", [LinkTeller(), Probe()])
def test_a_model_that_refuses_odd_features_is_still_probed(subject_of, attack):
    subject = subject_of(NODES)

    class Fussy(Model):
        classes, fingerprint = subject.graph.classes, "fussy"

        def logits(self, inputs, nodes=None):
            if np.abs(inputs.x).max() > 50 or np.abs(inputs.x).max() < 0.5:
                raise RunError("The model's output is not finite.")
            return subject.model.logits(inputs, nodes)

    fussy = local_subject(subject.graph, Fussy(), {})
    assert run(fussy, attack, limits=Limits(queries=90 * NODES)).record.metrics["auc"] > 0.95


@pytest.mark.parametrize("attack", [LinkTeller(), Probe()])
@pytest.mark.parametrize("probes", [7, 22, 40])
def test_a_sample_of_sources_shares_its_pairs_with_both_controls(subject_of, attack, probes):
    subject = subject_of(NODES)
    leak = run(subject, attack, edge_free=True, limits=Limits(queries=probes * NODES))
    record, sources = leak.record, leak.scores.sources
    assert record.cost["queries"] <= probes * NODES
    assert record.details["guesses"] == np.isin(subject.graph.inputs.edges, sources).any(0).sum()
    assert record.metrics["auc"] > 0.9
    assert record.controls["edge_free"] == 0.5
    assert record.controls["edge_free_precision_at_edges"] == pytest.approx(
        record.details["chance"]
    )
    assert record.details["prior"]["intervals"]
    assert any(f"{len(sources)} of {NODES} nodes" in note for note in record.notes)


@pytest.mark.parametrize("attack", [LinkTeller(), Probe()])
def test_a_model_that_reads_no_edge_is_cleared_in_a_few_probes(subject_of, attack):
    record = run(subject_of(NODES, arch="mlp"), attack).record
    assert record.metrics["auc"] == 0.5
    assert record.cost["queries"] < 130 * NODES


@pytest.mark.parametrize(
    ("arch", "layers"),
    [("gcn", 1), ("gcn", 2), ("gcn", 3), ("gat", 2), ("sage", 2), ("sage", 3), ("gin", 2)],
)
def test_probe_recovers_the_graph(arch, layers):
    subject = default_subject(thinned(NODES), Recipe(arch=arch, layers=layers, epochs=30))
    assert precision(subject, Probe()) > 0.97


@pytest.mark.parametrize("sharpness", [10, 100])
def test_probe_takes_no_step_that_saturates_attention(sharpness):
    subject = default_subject(thinned(NODES), Recipe(arch="gat", epochs=30))
    weights = subject.model.weights()
    sharper = {name: sharpness * weights[name] for name in weights if "att_" in name}
    sharp = local_subject(subject.graph, subject.model.with_weights(sharper), {})
    least = 0.9 if sharpness == 10 else precision(sharp, LinkTeller()) - 0.05
    assert precision(sharp, Probe()) > least


@pytest.mark.parametrize("arch", ["gcn", "sage"])
def test_probe_recovers_the_graph_from_two_classes_and_shifted_columns(arch):
    graph = thinned(NODES)
    inputs = graph.inputs.with_features(graph.inputs.x[:, :12] * 300 + 5000)
    graph = replace(graph, inputs=inputs, y=graph.y % 2, class_names=("no", "yes"))
    assert precision(default_subject(graph, Recipe(arch=arch, epochs=30)), Probe()) > 0.97


def test_probe_recovers_the_graph_behind_identity_features():
    graph = thinned(NODES)
    identity = sparse.eye_array(NODES, dtype=np.float32, format="csr")
    subject = default_subject(replace(graph, inputs=graph.inputs.with_features(identity)))
    leak = run(subject, Probe())
    assert leak.record.details["solved"]
    assert leak.record.metrics["precision_at_edges"] > 0.99


@pytest.mark.parametrize("arch", ["gcn", "gat", "sage"])
def test_labels_alone_give_the_graph_away(arch):
    subject = default_subject(thinned(NODES), Recipe(arch=arch, epochs=30))
    record = run(subject, Probe(), "top1").record
    assert record.details["tactic"] == "labels"
    assert record.metrics["precision_at_edges"] > 0.85


def test_more_access_never_scores_less():
    subject = default_subject(thinned(NODES), Recipe(epochs=30))
    plain, rounded, labels = (precision(subject, Probe(), g) for g in (None, "round", "top1"))
    assert plain >= rounded >= labels - 0.005


@pytest.mark.parametrize(("guards", "least"), [(["clip"], 0.97), (["clip", "top1"], 0.6)])
def test_probe_works_inside_the_real_range(guards, least):
    subject = default_subject(thinned(NODES), Recipe(epochs=30))
    assert precision(subject, Probe(), guards) > least


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("messages", "layers"), [("mean", 2), ("mean", 3), ("gcn", 3), ("sum", 2)])
def test_probe_is_no_worse_than_linkteller_where_it_cannot_solve(messages, layers, seed):
    graph = thinned(600, keep=2)
    inputs = graph.inputs.with_features(np.random.default_rng(0).normal(size=(600, 8)).astype("f4"))
    graph = replace(graph, inputs=inputs, y=graph.y % 2, class_names=("no", "yes"))
    subject = local_subject(graph, Residual(inputs, messages, layers, seed), {})
    limits = Limits(queries=400 * 600)
    ours = run(subject, Probe(), limits=limits).record
    # Both draw the same sources first, so this compares them on nearly the same pairs.
    same = Limits(queries=(ours.details["sources"] + 16) * 600)
    assert ours.metrics["precision_at_edges"] > precision(subject, LinkTeller(), limits=same) - 0.03


@pytest.mark.parametrize("seed", range(3))
def test_scores_that_a_mark_has_bent_fail_the_close_check_alone(seed):
    rng = np.random.default_rng(seed)
    influence = 2 ** rng.uniform(0, 9, 900)
    boundary = SimpleNamespace(margins=np.ones(900))
    ladder = Ladder(boundary, 0, 1, 1, np.arange(3), np.ceil(np.log2(influence)).astype(int))

    def agrees(moved, closely):
        tool = SimpleNamespace(response=lambda _: np.outer(moved, [-1, 1]))
        return ladder.agrees_with(tool, closely=closely)

    # As under keyed: the faintest stay faintest, and the rest move as the mark has them.
    bent = np.where(influence < 4, influence, rng.uniform(100, 200, 900))
    assert agrees(influence, closely=True)
    assert agrees(bent, closely=False)
    assert not agrees(bent, closely=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_square_root_finds_the_edges_in_rough_influence(seed):
    rng = np.random.default_rng(seed)
    graph = structure(rng.integers(200, size=(2, 500)), 200)
    rough = sparse.csr_array(graph.normalised @ graph.normalised)
    rough.data *= rng.uniform(0.7, 1.4, rough.nnz)
    scores = np.triu(by_square_root(rough).toarray())
    best = np.argsort(-scores, axis=None)[: graph.edges.shape[1]]
    assert graph.adjacency.toarray().ravel()[best].mean() > 0.95


def test_packed_probes_recover_a_graph_with_more_nodes_than_probes():
    subject = default_subject(thinned(2000, keep=5), Recipe(epochs=30))
    record = run(subject, Probe(max_queries=2000 * 700)).record
    assert record.details["sources"] == 2000
    assert record.metrics["precision_at_edges"] > 0.98


def test_a_sampled_probe_beats_linkteller(subject_of):
    subject, limits = subject_of(1500), Limits(queries=1500 * 150)
    ours = precision(subject, Probe(), limits=limits)
    assert ours > max(0.75, precision(subject, LinkTeller(), limits=limits))


@pytest.mark.parametrize("steps", [12, 60])
def test_degrees_from_noisy_products_do_not_drift_with_more_steps(steps):
    inputs, rng = synthetic_graph(3000).inputs, np.random.default_rng(0)
    squared = inputs.normalised @ inputs.normalised

    class Noisy:
        def everywhere(self, shares):
            return squared @ shares + 3e-4 * rng.standard_normal(3000)

    vector, _ = ranking.top_eigenvector(Noisy(), 3000, steps)
    degrees, is_whole = ranking.sampled_degrees(vector, squared.diagonal(), np.arange(300))
    assert is_whole
    assert (degrees == inputs.degrees + 1).mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_packed_movements_are_split_among_their_sources(seed):
    rng = np.random.default_rng(seed)
    shares = packing._shares(60, rng)
    truth = sparse.random_array((200, 60), density=0.02, rng=rng).toarray()
    truth[truth > 0] += 0.05
    truth = truth[truth.any(axis=1)]
    truth[0] = rng.random(60)
    rows, columns, amounts, crowded = packing._decode(truth @ shares.T, shares, 1e-7)
    decoded = sparse.coo_array((amounts, (rows, columns)), shape=truth.shape).toarray()
    assert 0 in crowded and len(crowded) < 5
    np.testing.assert_allclose(np.delete(decoded - truth, crowded, axis=0), 0, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_deduction_never_errs_and_degrees_are_exact(seed):
    rng = np.random.default_rng(seed)
    graph = structure(rng.integers(80, size=(2, 40 * (seed + 1))), 80)
    normalised = graph.normalised.astype(np.float64)
    found = roots.spectrum(3.7 * normalised @ normalised)
    np.testing.assert_array_equal(found.degrees, graph.degrees + 1)
    root = sparse.diags_array(np.sqrt(found.degrees))
    totals = sparse.csr_array(root @ found.matrix @ root)
    bounds = eliminate(totals, 1 / found.degrees, found.degrees, rng)
    sure, true, possible = (set(map(tuple, e.T)) for e in (bounds[0], graph.edges, bounds[1]))
    assert sure <= true <= possible
    assert len(sure) > 0.9 * len(true)
