import json
import stat
from dataclasses import replace

import numpy as np
import pytest

import graphward
from graphward.access.service import LocalService
from graphward.core.errors import GraphwardWarning, InputError
from graphward.core.registry import create
from graphward.defenses.privacy.aggregation import NoisyAggregation
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, Model
from graphward.models.engine.network import Network
from graphward.models.recipe import Recipe
from graphward.targets.folders import write_model
from graphward.targets.resolve import as_model
from graphward.tracks.inversion.access import inversion_view
from graphward.tracks.privacy.run import private_subject, run_private_training

NAMES = ["edgerand", "lapgraph", "noisy-aggregation"]
QUICK = Recipe(epochs=20)


@pytest.fixture(scope="module", params=NAMES)
def subject(request, demo):
    return private_subject(demo, create("privacy", request.param, {"epsilon": 7}), QUICK, 0)


def scrambled(inputs):
    return inputs.with_edges(np.random.default_rng(0).integers(inputs.nodes, size=(2, 3000)))


def test_answers_ignore_the_edges_that_a_model_is_given(subject, demo):
    edit = Edit(np.array([3, 1]), demo.inputs.x[[8, 9]])
    true, false = (
        LocalService(subject.model, own) for own in (demo.inputs, scrambled(demo.inputs))
    )
    assert np.array_equal(true.lookup(demo.split.test), false.lookup(demo.split.test))
    assert np.array_equal(*(next(own.probe(demo.inputs.x, [edit])) for own in (true, false)))


@pytest.mark.parametrize("name", NAMES)
def test_training_reads_edges_through_the_release_alone(name, demo, monkeypatch):
    """Scramble the edges and replay what was released: the model and the record are the same."""
    mechanism = create("privacy", name, {"epsilon": 7})
    mechanism = mechanism.changed({"hops": 2}) if name == "noisy-aggregation" else mechanism
    released, release = [], type(mechanism).release

    def recording(*arguments):
        released.append(release(*arguments))
        return released[-1]

    monkeypatch.setattr(type(mechanism), "release", recording)
    record, subject = run_private_training(demo, mechanism, QUICK, None)
    assert len(released) == getattr(mechanism, "hops", 1)
    monkeypatch.setattr(type(mechanism), "release", lambda *_: released.pop(0))
    monkeypatch.setattr("secrets.token_hex", lambda _: subject.identity)
    other = replace(demo, inputs=scrambled(demo.inputs))
    other_record, other_subject = run_private_training(other, mechanism, QUICK, None)
    assert other_subject.model.fingerprint == subject.model.fingerprint
    assert other_record.model_dump(exclude={"cost"}) == record.model_dump(exclude={"cost"})


def test_a_folder_serves_from_its_release(subject, demo, tmp_path):
    write_model(subject.model, tmp_path, demo)
    answers = as_model(tmp_path, demo).logits(demo.inputs.without_edges())
    assert np.array_equal(answers, subject.model.logits(demo.inputs))
    assert stat.S_IMODE((tmp_path / "weights.safetensors").stat().st_mode) == 0o600


def test_edits_equal_full_passes(subject, demo):
    edits = [
        Edit(np.array([5, 2]), demo.inputs.x[[0, 1]] * 2),
        Edit(np.array([7]), demo.inputs.x[:1]),
    ]
    slow = Model.edited_logits(subject.model, demo.inputs, edits)
    for ours, theirs in zip(subject.model.edited_logits(demo.inputs, edits), slow, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_another_graph_is_refused_but_a_callers_own_is_answered(subject, demo):
    own = demo.inputs.subgraph(demo.inputs.within(np.arange(5), 1))
    with pytest.raises(InputError, match="train again"):
        subject.model.logits(own)
    linked, bare = subject.service.submit(own), subject.service.submit(own.without_edges())
    assert linked.shape == (own.nodes, demo.classes) and not np.allclose(linked, bare)


def test_a_view_holds_weights_that_keep_no_graph(subject, demo):
    attack = create("inversion", "graphmi", {"steps": 1})
    is_counted = subject.params["privacy"] == "noisy-aggregation"
    network = subject.model.encoder if is_counted else subject.model.network
    view = inversion_view(demo, subject.model, attack.knowledge(), 0)
    assert type(view.model) is Network and view.known_edges is None
    assert view.model.fingerprint == network.fingerprint
    assert not view.model._cache


def test_noise_is_fresh_without_a_seed_and_marked_with_one(demo):
    mechanism = create("privacy", "lapgraph")
    runs = [run_private_training(demo, mechanism, QUICK, seed) for seed in (None, None, 3, 3)]
    records, models = [run[0] for run in runs], [run[1].model.fingerprint for run in runs]
    assert models[0] != models[1] and records[0].id != records[1].id
    assert models[2] == models[3] and records[2].id == records[3].id
    assert records[0].seed is None and models[0] not in records[0].to_json() + runs[0][1].identity
    assert "not for deployment" not in records[0].to_json()
    assert "not for deployment" in records[2].to_json()
    assert (records[0].params["epsilon"], records[0].params["delta"]) == (4, 0)


def test_edges_help_noisy_aggregation_on_cora(cora):
    record, _ = run_private_training(cora, NoisyAggregation(epsilon=4), Recipe(), 0)
    assert record.metrics["accuracy"] >= max(0.73, record.controls["edge_free"] + 0.05)


def test_nodes_abstain_where_features_say_nothing(demo):
    blind = replace(demo, inputs=Inputs(np.ones((demo.inputs.nodes, 2), "f"), demo.inputs.edges))
    record, subject = run_private_training(blind, NoisyAggregation(epsilon=20), QUICK, 0)
    assert (subject.model.hops[0].votes[demo.split.test] == demo.classes).all()
    assert record.metrics["accuracy"] > record.controls["edge_free"] + 0.1


def test_train_writes_a_private_folder(cli, tmp_path):
    settings = ["--set", "epochs=5", "--set", "count_share=0.1"]
    arguments = ["--privacy", "LapGraph", "--epsilon", 6, *settings, "--out", tmp_path, "--json"]
    result = cli("train", "demo", *arguments)
    record = json.loads(result.stdout)
    assert record["params"]["settings"].items() >= {"epochs": 5, "count_share": 0.1}.items()
    about = json.loads((tmp_path / "model.json").read_text())["about"]["privacy"]
    assert (about["epsilon"], about["delta"], about["for_deployment"]) == (6, 0, True)
    with pytest.warns(GraphwardWarning, match="not for deployment"):
        graphward.train(privacy="lapgraph", epsilon=6, seed=0, settings={"epochs": 1})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--epsilon 1", "--privacy"),
        ("--privacy lapgraph", "--epsilon"),
        ("--privacy lapgrap --epsilon 1", "Did you mean 'lapgraph'"),
        ("--privacy edgerand --epsilon 0", "epsilon"),
        ("--privacy edgerand --epsilon nan", "epsilon"),
        ("--privacy edgerand --epsilon inf", "epsilon"),
        ("--privacy edgerand --epsilon 1 --set epsilon=2", "twice"),
        ("--privacy noisy-aggregation --epsilon 1 --set hop=2", "Did you mean 'hops'"),
    ],
)
def test_bad_privacy_flags(cli, tmp_path, arguments, said):
    result = cli("train", "demo", "--out", tmp_path / "model", *arguments.split())
    assert result.exit_code == 2 and said in result.stderr
    assert not (tmp_path / "model").exists()


def test_a_folder_refuses_nodes_in_another_order(demo, tmp_path):
    graphward.train(privacy="lapgraph", epsilon=6, settings={"epochs": 1}, out=tmp_path)
    assert as_model(tmp_path, demo).nodes == demo.inputs.nodes
    with pytest.raises(InputError, match="order"):
        as_model(tmp_path, replace(demo, ids=demo.ids[::-1]))
