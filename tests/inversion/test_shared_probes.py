"""Probes that share a pass, and give only their changes, tell what whole answers tell."""

import numpy as np
import pytest

from graphward.access.endpoint import Endpoint
from graphward.core.arrays import dense
from graphward.models.base import Edit, Reach
from graphward.models.engine.network import Network
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.stack import initial_weights
from graphward.models.patches import edited_patches
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.guards.setup import guarded, parse_guards


@pytest.fixture(scope="module")
def subject(demo):
    return default_subject(demo, Recipe(epochs=20))


@pytest.fixture(scope="module")
def edits(demo):
    groups = [*np.arange(40)[:, None], np.arange(50, 90)]
    return [Edit(nodes, 9 * dense(demo.inputs.x[nodes + 100])) for nodes in groups]


@pytest.mark.parametrize("guards", [[], ["top1"], ["clip", "round"], ["noise"]])
@pytest.mark.parametrize("is_usual_true", [True, False])
def test_changes_are_those_of_the_whole_answers_at_the_same_price(
    subject, edits, guards, is_usual_true
):
    services = [guarded(subject, parse_guards(guards), 0) for _ in range(2)]
    (short, whole), x = map(Endpoint, services), subject.graph.inputs.x
    usual, _ = (next(own.probe(x, [Edit(np.arange(1), x[:1])])) for own in (short, whole))
    usual[::2] += not is_usual_true
    found = list(short.probe_changes(x, edits, usual))
    for (moved, rows), answers in zip(found, whole.probe(x, edits), strict=True):
        assert moved.tolist() == np.flatnonzero((answers != usual).any(axis=1)).tolist()
        np.testing.assert_allclose(rows, answers[moved], atol=1e-5)
    assert short.spent == whole.spent == services[0].client.answered == 42 * x.shape[0]


@pytest.mark.parametrize("claimed_hops", [2, 0])
def test_far_apart_edits_share_a_pass_unless_the_model_reaches_further(
    subject, edits, claimed_hops, monkeypatch
):
    model, inputs, passes = subject.model.with_weights({}), subject.graph.inputs, []
    expected, real = list(model.edited_logits(inputs, edits)), model.edited_logits

    def counted(inputs, edits):
        return (passes.append(None) or logits for logits in real(inputs, edits))

    monkeypatch.setattr(model, "edited_logits", counted)
    monkeypatch.setattr(model, "reach", lambda inputs: Reach(inputs, claimed_hops))
    [patches] = edited_patches(model, inputs, edits)
    np.testing.assert_allclose(list(patches.wholes()), expected, atol=1e-4)
    assert (len(passes) < 0.75 * len(edits)) == (claimed_hops == 2)


def test_a_model_of_many_classes_is_widened_on_the_moved_rows_alone(demo, edits):
    recipe, inputs = Recipe(), demo.inputs
    weights = initial_weights(recipe, inputs.features, 60, np.random.default_rng(0))
    model = Network(recipe, 60, Scaling.none(inputs.features), weights)
    assert model.narrowed()[0].classes == recipe.hidden
    [patches] = edited_patches(model, inputs, edits)
    # A base that rounded otherwise than a whole answer would seem to move every node.
    [usual] = model.edited_logits(inputs, [Edit(np.arange(1), inputs.x[:1])])
    np.testing.assert_array_equal(patches.base, usual)
    expected = list(model.edited_logits(inputs, edits))
    np.testing.assert_allclose(list(patches.wholes()), expected, atol=1e-5)


@pytest.mark.parametrize("guards", [[], ["top1"], ["clip", "round:bits=2"], ["noise"]])
@pytest.mark.parametrize("answers", ["scores", "labels"])
def test_flips_are_those_of_the_whole_answers_at_the_same_price(subject, edits, guards, answers):
    services = [guarded(subject, parse_guards(guards), 0) for _ in range(2)]
    (short, whole), x = (Endpoint(own, answers=answers) for own in services), subject.graph.inputs.x
    usual = subject.model.logits(subject.graph.inputs).argmax(axis=1)
    found = [nodes.tolist() for nodes in short.probe_flips(x, edits, usual)]
    expected = [np.flatnonzero(own.argmax(axis=1) != usual) for own in whole.probe(x, edits)]
    assert found == [nodes.tolist() for nodes in expected] and any(found)
    assert short.spent == whole.spent == services[0].client.answered


def test_repeated_edits_take_no_pass_unless_the_graph_is_another(subject, edits, monkeypatch):
    model, inputs, passes = subject.model.with_weights({}), subject.graph.inputs, []
    others = inputs.with_features(2 * inputs.x), inputs.without_edges()
    real = model.edited_logits

    def counted(inputs, edits):
        return (passes.append(None) or logits for logits in real(inputs, edits))

    def passes_on(inputs):
        passes.clear()
        [patches] = edited_patches(model, inputs, edits)
        np.testing.assert_allclose(list(patches.wholes()), list(real(inputs, edits)), atol=1e-4)
        return len(passes) - 1  # the unedited answer

    monkeypatch.setattr(model, "edited_logits", counted)
    assert [passes_on(own) > 0 for own in (inputs, inputs, *others)] == [True, False, True, True]
