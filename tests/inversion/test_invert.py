import csv
import json
import stat

import numpy as np
import pytest

import graphward

NODES = 80
OWN_ATTACK = """
from graphward.plugin import InversionAttack, Knowledge, SameGroup

class Labels(InversionAttack):
    broken: bool = False

    def knowledge(self):
        return Knowledge(labels=1)

    def run(self, view, endpoint, rng):
        return view.y if self.broken else SameGroup(view.y)
"""


def name(node):
    return "=SUM(A1)" if node == 0 else f"{node:03}"


@pytest.fixture(scope="module")
def tables(tmp_path_factory, subject_of):
    graph, folder = subject_of(NODES).graph, tmp_path_factory.mktemp("tables")
    nodes = [(name(n), f"c{graph.y[n]}", *graph.inputs.x[n, :8]) for n in range(NODES)]
    edges = [(name(u), name(v)) for u, v in graph.inputs.edges.T]
    for file, rows in (
        ("nodes.csv", [("id", "label", *"abcdefgh"), *nodes]),
        ("edges.csv", [("source", "target"), *edges]),
    ):
        with open(folder / file, "w", newline="") as table:
            csv.writer(table).writerows(rows)
    return folder


def rows_of(path):
    with open(path, newline="") as table:
        return list(csv.reader(table))


def test_edges_come_out_under_the_users_ids_for_the_owner_alone(cli, tables, tmp_path):
    out = tmp_path / "leak"
    result = cli("invert", tables, "--attack", "probe", "--out", out, "--json")
    record, (header, *rows) = json.loads(result.stdout), rows_of(out / "edges.csv")
    assert record == json.loads((out / "record.json").read_text())
    assert record["metrics"]["precision_at_edges"] == 1
    assert header == ["source", "target", "score"]
    guessed = {frozenset(cell.removeprefix("'") for cell in row[:2]) for row in rows}
    assert guessed == set(map(frozenset, rows_of(tables / "edges.csv")[1:]))
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert (np.diff([float(row[2]) for row in rows]) <= 0).all()
    assert stat.S_IMODE((out / "edges.csv").stat().st_mode) == 0o600
    assert cli("invert", tables, "--attack", "prior", "--out", out).exit_code == 2


def test_a_saved_model_gives_the_default_targets_figures(tables, tmp_path):
    graphward.train(tables, out=tmp_path / "model")
    saved = graphward.invert(tables, tmp_path / "model", attack="link-stealing")
    assert saved.metrics == graphward.invert(tables, attack="link-stealing").metrics


def test_guards_and_settings_reach_the_run(cli, tables):
    common = ("invert", tables, "--attack", "link-stealing", "--set", "features=false", "--json")
    plain = json.loads(cli(*common).stdout)
    guarded = json.loads(cli(*common, "--guard", "noise:sigma=20", "--guard", "top1").stdout)
    assert guarded["params"]["guards"] == ["noise:sigma=20.0", "top1"]
    assert guarded["params"]["answers"] == "labels"
    assert guarded["params"]["settings"]["features"] is False
    assert guarded["id"] != plain["id"]
    assert guarded["metrics"]["auc"] < 0.6 < plain["metrics"]["auc"]


def test_privacy_and_canaries(tables):
    plain = graphward.invert(tables, attack="probe", canaries=200, seed=0)
    private = graphward.invert(
        tables, attack="probe", privacy="lapgraph", epsilon=1, canaries=200, seed=0
    )
    assert private.params["privacy"] == "lapgraph"
    assert private.metrics["auc"] < 0.7 < plain.metrics["auc"]
    assert private.metrics["epsilon_lower_bound"] <= 1 < plain.metrics["epsilon_lower_bound"]


def test_an_attack_that_cannot_run_leaves_no_stale_guesses(cli, tables, tmp_path):
    graphward.invert(tables, attack="prior", out=tmp_path)
    flags = ("--set", "max_queries=5", "--out", tmp_path, "--overwrite", "--json")
    result = cli("invert", tables, "--attack", "probe", *flags)
    assert result.exit_code == 0
    assert json.loads(result.stdout)["status"] == "not_applicable"
    assert [path.name for path in tmp_path.iterdir()] == ["record.json"]


def test_the_graphs_own_edges_are_never_replaced_by_guesses(cli, tables):
    before = (tables / "edges.csv").read_bytes()
    result = cli("invert", tables, "--attack", "prior", "--out", tables, "--overwrite")
    assert result.exit_code == 2
    assert (tables / "edges.csv").read_bytes() == before


def test_an_outsiders_attack(cli, tables, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_ATTACK)
    attack = f"{tmp_path}/mine.py:Labels"
    assert graphward.invert(tables, attack=attack).metrics["auc_same_class"] == 0.5
    result = cli("invert", tables, "--attack", attack, "--set", "broken=true")
    assert result.exit_code == 1
    assert "must return a PairScores" in result.stderr


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        (("--attack", "linkteler"), "Did you mean 'linkteller'"),
        (("--set", "stpe=1"), "Unknown setting"),
        (("--epsilon", "2"), "--privacy"),
        (("--set", "privacy.delta=0.1"), "--privacy"),
        (("--privacy", "lapgraph", "--epsilon", "2", "--model", "x"), "--model cannot apply"),
        (("--canaries", "50", "--threshold", "0.3"), "--threshold cannot apply"),
        (("--canaries", "50", "--guard", "top1"), "Leave out --guard"),
        (("--canaries", "0"), "at least 10"),
    ],
)
def test_bad_input_is_told_in_a_sentence(cli, tables, flags, told):
    result = cli("invert", tables, "--attack", "linkteller", *flags)
    assert result.exit_code == 2
    assert told in result.stderr
