"""A dishonest owner gets innocents accused by the plain test, and not before an arbiter."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import graphward
from graphward.access.service import LocalService
from graphward.core.registry import create
from graphward.defenses.ownership import keyed_score, synthetic
from graphward.defenses.ownership.key_graph import _labellings
from graphward.defenses.ownership.keyed import directions_of
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.smoothing import restore_rows
from graphward.graph.inputs import Inputs
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.ownership import nulls
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.claim import Claim
from graphward.tracks.verify.comparison import chance_of_reaching, family_p_value
from graphward.tracks.verify.run import run_verify

KEYED = create("ownership", "keyed", {"queries": 400})


@pytest.fixture(autouse=True)
def few_decoys(monkeypatch):
    monkeypatch.setattr("graphward.defenses.ownership.keyed._DECOY_KEYS", 499)


@pytest.fixture
def few_nulls(monkeypatch):
    """Too few for an accusation, so tests that use them read one p-value, and not the verdict."""
    for arch in nulls.MIXTURE:
        monkeypatch.setitem(nulls.MIXTURE, arch, 3)


def rulings(claim, suspect):
    return [run_verify(claim, suspect, as_arbiter=way).metrics for way in (False, True)]


def with_arrays(claim, changes):
    return replace(claim, key=claim.key.with_arrays({**claim.key.arrays, **changes}))


def test_shifted_logits_fool_only_the_plain_test(demo_subject, demo, innocent, few_nulls):
    protection = run_protect(demo_subject, KEYED, 0)
    claim, arrays = Claim.of(protection), protection.key.arrays
    signal = restore_rows(arrays).rows(demo.inputs, arrays["nodes"])
    signal = signal.times(directions_of(claim.key.secret, demo.inputs.features, demo.classes))
    forged = with_arrays(claim, {"logits": arrays["logits"] - signal})
    plain, ruled = rulings(forged, innocent)
    assert plain["p_value"] < 0.01 < ruled["p_value_rebuilt_key"]
    assert ruled["p_value"] == max(ruled[name] for name in ruled if name.startswith("p_value_"))


def test_a_key_graph_of_real_rows_fools_only_the_plain_test(protected, demo, innocent, few_nulls):
    claim, train = Claim.of(protected("random-wm")), demo.split.train
    wanted = _labellings(claim.key.secret, 1, 50, demo.classes)[0]
    rows = demo.inputs.x[[train[demo.y[train] == label][0] for label in wanted]]
    forged = with_arrays(claim, synthetic.graph_arrays(Inputs(rows)))
    plain, ruled = rulings(forged, innocent)
    assert plain["p_value"] < 0.01 < ruled["p_value_rebuilt_key"]


def test_a_key_ground_on_the_suspects_public_seed_fools_only_the_plain_test(
    demo_subject, demo, few_nulls
):
    suspect = default_subject(demo, Recipe(arch="sage", epochs=30)).model
    defense = create("ownership", "keyed")
    arrays = run_protect(demo_subject, defense, 0).key.arrays
    rows = restore_rows(arrays).rows(demo.inputs, arrays["nodes"])
    answers = suspect.probabilities(demo.inputs, arrays["nodes"])
    estimate = keyed_score.estimate(rows, answers, arrays["logits"].astype(float), None)[0]

    def score(seed):
        directions = directions_of(Secret.draw(seed, "keyed"), *estimate.shape)
        return keyed_score.cosine(estimate, directions)

    claim = Claim.of(run_protect(demo_subject, defense, max(range(400), key=score)))
    plain, ruled = rulings(claim, suspect)
    assert plain["detected"] and ruled["p_value_same_seed"] > 0.1


def test_grove_does_not_accuse_a_model_that_shares_only_the_seed(protected, demo):
    found = run_verify(protected("grove"), default_subject(demo, Recipe(epochs=120)).model).metrics
    assert found["p_value_stored_key"] < 0.01 < 0.1 < found["p_value"]


def test_before_an_arbiter_the_default_model_is_nobodys(protected):
    protection = protected("grove")
    plain, ruled = rulings(protection, protection.subject.model)
    assert plain["detected"] and ruled["p_value_same_seed"] > 0.1


def test_nulls_answer_as_the_suspect_does(demo_subject, demo, monkeypatch, few_nulls):
    protection, asked = run_protect(demo_subject, KEYED, 1), []
    service = LocalService(protection.subject.model, demo.inputs)
    service.offers, service.cap = frozenset({"submit"}), 60
    monkeypatch.setattr(keyed_score, "unexplained", lambda a, u: asked.append(len(a)) or a)
    assert run_verify(protection, service, as_arbiter=True).cost["queries"] == 60
    assert len(asked) > sum(nulls.MIXTURE.values()) and set(asked) == {60}


def test_a_tamper_check_is_nothing_for_an_arbiter(protected, innocent):
    assert run_verify(protected("integrity"), innocent, as_arbiter=True).status == "not_applicable"


def test_a_familys_p_value_is_valid_for_a_normal_family():
    draws = np.random.default_rng(0).normal(3, 2, (4000, 9))
    tails = [chance_of_reaching(row[0], row[1:]) for row in draws[:1000]]
    assert stats.kstest(tails, "uniform").pvalue > 0.005
    assert np.mean([family_p_value(row[0], row[1:]) < 0.01 for row in draws]) < 0.015


def test_each_test_says_whom_it_can_convince(cli, demo, demo_subject, tmp_path):
    graphward.protect(demo, demo_subject.model, defense=KEYED, out=tmp_path, seed=0)
    command = ("verify", "demo", "--owner", tmp_path, "--suspect", tmp_path / "model")
    plain, ruled = cli(*command).stdout, cli(*command, "--as-arbiter").stdout
    assert "evidence for the owner and no proof for others" in plain
    assert "no proof" not in ruled and "arbiter's 239 models" in ruled
    assert "Verdict: derived" in plain and "Verdict: derived" in ruled
