import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

import graphward
from graphward.tasks import agreement

PLUGIN = """
import torch
from graphward.plugin import ExtractionAttack

class Guess(torch.nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.linear = torch.nn.Linear(features, classes)

    def forward(self, x, edge_index):
        return self.linear(x)

class Idle(ExtractionAttack):
    def run(self, view, endpoint, rng):
        return Guess(view.graph.features, view.classes)
"""


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_extract_writes_a_model_folder_that_bears_out_its_record(cli, demo, tmp_path):
    out = tmp_path / "copy"
    record = json.loads(cli("extract", "demo", "--attack", "kernel", "--out", out, "--json").stdout)
    predictions, queried = rows(out / "predictions.csv"), rows(out / "queries.csv")
    target, surrogate = ([row[name] for row in predictions] for name in ("target", "surrogate"))
    assert record["metrics"]["fidelity"] == metrics.accuracy_score(target, surrogate)
    assert record["metrics"]["kappa"] == pytest.approx(metrics.cohen_kappa_score(target, surrogate))
    assert len(queried) == record["cost"]["queries"] == round(0.25 * len(demo.split.test))
    assert {row["node"] for row in queried} <= set(demo.ids[demo.split.pool])

    of_copy = graphward.extract("demo", out, attack="mea0")
    assert of_copy.details["target_accuracy"] == record["metrics"]["accuracy"]
    again = cli("extract", "demo", "--attack", "kernel", "--out", out)
    assert again.exit_code == 2 and "--overwrite" in again.stderr


def test_a_method_that_cannot_run_says_why_and_exits_zero(cli):
    result = cli("extract", "demo", "--attack", "mea0", "--regime", "data_free", "--json")
    record = json.loads(result.stdout)
    assert (result.exit_code, record["status"], record["metrics"]) == (0, "not_applicable", {})
    assert "needs features" in record["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--attack", "kernal"], "Did you mean 'kernel'"),
        (["--attack", "mea0", "--regime", "x-only"], "Did you mean 'x_only'"),
        (["--attack", "mea0", "--budget", "0"], "above zero"),
        (["--attack", "mea0", "--budget", "nan"], "above zero"),
        (["--attack", "mea0", "--x-ratio", "2"], "from 0 to 1"),
        (["--attack", "mea0", "--set", "alhpa=1"], "Did you mean 'alpha'"),
        (["--attack", "mea0", "--set", "recipe.hidden=many"], "hidden = 'many'"),
        (["--attack", "mea0", "--set", "alpha"], "name=value"),
        (["--attack", "mea0", "--device", "cuda:99"], "not available"),
        (["--attack", "absent.py:Attack"], "does not exist"),
    ],
)
def test_bad_input_gets_a_sentence(cli, arguments, message):
    result = cli("extract", "demo", *arguments)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_the_surrogates_architecture_is_chosen_apart_from_the_targets():
    record = graphward.extract(attack="mea0", arch="mlp", settings={"arch": "sage", "epochs": 20})
    assert (record.params["target"], record.params["settings"]["recipe.arch"]) == ("mlp", "sage")


def test_an_outside_attack_may_return_a_module_and_is_seeded(tmp_path):
    (tmp_path / "idle.py").write_text(PLUGIN)
    first, second = (graphward.extract(attack=f"{tmp_path}/idle.py:Idle") for _ in range(2))
    assert (first.method, first.cost["queries"]) == ("Idle", 0)
    assert (first.id, first.metrics) == (second.id, second.metrics)


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["audit", "--help"]])
def test_help_and_list_load_no_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "graphward", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not imported & {"torch", "scipy", "pandas"}


@pytest.mark.parametrize("seed", range(10))
def test_scores_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.integers(4, size=30), rng.integers(1, 6, size=30)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    expected = {"precision": precision, "recall": recall, "macro_f1": f1}
    expected["accuracy"] = metrics.accuracy_score(truth, predicted)
    assert agreement.task_scores(truth, predicted, 7) == pytest.approx(expected)
    kappa = metrics.cohen_kappa_score(truth, predicted)
    assert agreement.kappa(truth, predicted, 7) == pytest.approx(kappa)


def test_a_surrogate_that_flags_nobody_is_no_copy():
    target = (np.arange(1000) < 20).astype(int)
    scores = agreement.copy_scores(target, np.zeros(1000, int), 2)
    assert scores == pytest.approx({"fidelity": 0.98, "kappa": 0, "flagged_overlap": 0})


def test_constant_and_chance_targets_are_inconclusive():
    rng = np.random.default_rng(0)
    truth = (np.arange(1000) < 20).astype(int)
    assert agreement.why_inconclusive(truth, truth, 2) is None
    assert "near-constant" in agreement.why_inconclusive(truth, np.zeros(1000, int), 2)
    classes = rng.integers(5, size=500)
    doubts = [agreement.why_inconclusive(classes, rng.permutation(classes), 5) for _ in range(400)]
    assert 0.91 < np.mean([doubt is not None for doubt in doubts]) < 0.99
