"""`keyed` where the secret matrix has few dimensions, and marks that do not take."""

from dataclasses import replace

import numpy as np
import pytest

import graphward
from graphward.access.threat import Threat
from graphward.core.arrays import dense
from graphward.core.registry import create
from graphward.defenses.ownership.whitening import Whitening
from graphward.graph.inputs import Inputs
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.joint.run import run_joint
from graphward.tracks.ownership.folder import write_owner
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.run import run_verify

KEYED = create("ownership", "keyed")


def narrowed(graph, columns, arch="sage"):
    """Two classes, and a table whose last two columns are one flag, one-hot."""
    x = dense(graph.inputs.x)[:, :columns]
    x = np.column_stack([x * 10.0 ** np.arange(columns), x[:, 0] > 0, x[:, 0] <= 0])
    inputs, y = Inputs(x.astype(np.float32), graph.inputs.edges), (graph.y == 0).astype(int)
    graph = replace(graph, inputs=inputs, y=y, class_names=("no", "yes"), feature_names=None)
    return default_subject(graph, Recipe(arch=arch, epochs=40))


@pytest.fixture(scope="module")
def narrow(dense_subject):
    return narrowed(dense_subject.graph, 6)


def test_whitened_rows_match_the_dense_form(narrow):
    inputs, nodes = narrow.graph.inputs, np.array([5, 90, 5, 400])
    looped = inputs.adjacency.toarray() + np.eye(inputs.nodes)
    step = looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))
    x = inputs.x - inputs.x.mean(0, dtype=float)
    columns = np.hstack([x, step @ x, step @ step @ x])[:, np.arange(24) % 8 < 7]
    left = np.linalg.svd((columns - columns.mean(0)) / columns.std(0), full_matrices=False)[0][
        nodes
    ]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    rows = Whitening.fit(inputs, 2).rows(inputs, nodes).matrix
    assert rows.shape == (4, 21)
    np.testing.assert_allclose(rows @ rows.T, left @ left.T, atol=1e-4)


def test_keys_catch_a_copy_and_spare_an_innocent(narrow):
    innocent = default_subject(narrow.graph, Recipe(epochs=40), seed=3).model
    protections = [run_protect(narrow, KEYED, 0, key) for key in range(20)]
    thief, threat = create("extraction", "kernel"), Threat(budget=1)
    assert len({own.key.commitment for own in protections}) == 20
    assert sum(run_verify(own, innocent).metrics["detected"] for own in protections) <= 1
    assert all(own.took for own in protections)
    for own in protections[:3]:
        assert run_joint(own, thief, threat, 0, removals=()).metrics["detected"]


def test_a_folder_serves_and_verifies_the_whitened_mark(narrow, tmp_path):
    own, graph = run_protect(narrow, KEYED, 0), narrow.graph
    write_owner(tmp_path, own.subject, own.record, own.key)
    served = graphward.Guarded(tmp_path / "model", graph, []).lookup(graph.ids[[3, 8]])
    np.testing.assert_allclose(served, own.subject.service.lookup(np.array([3, 8])), atol=1e-5)
    assert graphward.verify(graph, owner=tmp_path, suspect=tmp_path / "model").metrics["detected"]


def test_where_few_keys_take_only_as_few_decoys_count(dense_subject):
    subject = narrowed(dense_subject.graph, 2, "mlp")
    protections = [run_protect(subject, KEYED, 0, key) for key in range(12)]
    taking = protections[0].key.arrays["share_that_takes"][0]
    assert 0 < taking < 1
    assert run_verify(protections[0], subject.model).details["nulls"] == round(taking * 9999)
    assert 0 < sum(own.took for own in protections) < 12


def test_a_mark_that_does_not_take_fails_and_writes_nothing(cli, tmp_path):
    weak = ("--defense", "random-wm", "--set", "epochs=1", "--seed", 0)
    run = cli("protect", "demo", *weak, "--out", tmp_path / "owner")
    assert run.exit_code == 1 and "did not take" in run.stderr and not list(tmp_path.iterdir())


def test_in_a_sweep_it_is_a_result_and_no_failure(protected):
    weak, thief = protected("random-wm", epochs=1), create("extraction", "kernel")
    for record in weak.record, run_joint(weak, thief, Threat(budget=0.1), 0, removals=()):
        assert record.status == "ok" and record.metrics["took"] == 0
        assert any("did not take" in note for note in record.notes)
