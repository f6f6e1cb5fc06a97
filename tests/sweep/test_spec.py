import json

import pytest

import graphward
from graphward.sweep.spec import SHIPPED, read_spec

GOOD = '[extraction]\ndatasets = ["Cora"]\nattacks = ["mea0"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD.replace("extraction", "extractoin"), "Did you mean 'extraction'?"),
        (GOOD.replace("attacks", "atacks"), "Did you mean 'attacks'?"),
        (GOOD.replace("mea0", "kernal"), "Did you mean 'kernel'?"),
        (GOOD.replace("Cora", "Corra"), "Did you mean 'Cora'?"),
        (GOOD.replace('"Cora"', '{path = "Cora", label = "y"}'), "Did you mean 'label_column'?"),
        (GOOD + 'regimes = ["xonly"]', "Did you mean 'x_only'?"),
        (GOOD + 'answers = ["label"]', "Did you mean 'labels'?"),
        (GOOD + 'archs = ["gcnn"]', "Did you mean 'gcn'?"),
        (GOOD + 'guards = ["nois"]', "Did you mean 'noise'?"),
        (GOOD + "settings.mea0.alpah = 1", "Did you mean 'alpha'?"),
        (GOOD + "search.mea0.alpah = [1]", "Did you mean 'alpha'?"),
        (GOOD + "settings.mae0.alpha = 1", "Did you mean 'mea0'?"),
        (GOOD + "settings.mea0.alpha = [0.5, 7]", "alpha = 7"),
        (GOOD + "settings.mea0.alpha = []", "has no value"),
        (GOOD + "settings.mea0.alpha = 1\nsearch.mea0.alpha = [0]", "given twice"),
        (GOOD + "budgets = [0]", "above zero"),
        (GOOD + "budgets = [nan]", "finite"),
        (GOOD + "budgets = []", "at least 1"),
        (GOOD + "budgets = [1]\nqueries = [5]", "both budgets and queries"),
        (GOOD + "seeds = [-1]", "-1 in seeds"),
        (GOOD + "seeds = [true]", "True in seeds"),
        (GOOD + "seeds = [0", "not valid TOML"),
        ('[extraction]\ndatasets = ["Cora"]', "attacks is missing"),
        ('[studies]\ndatasets = "Cora"\nstudies = "labelshare"', "Did you mean 'label-share'?"),
        ('[privacy]\ndatasets = "Cora"\nmechanisms = "none"\ncanaries = 50', "need an attack"),
        ("extraction = 3", "must be a table"),
        ("version = 2\n" + GOOD, "newer than 1"),
        ("", "no section"),
    ],
)
def test_a_wrong_spec_is_refused_before_any_work(cli, tmp_path, text, message):
    (tmp_path / "spec.toml").write_text(text)
    result = cli("bench", tmp_path / "spec.toml", "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "needs a folder"),
        (["--executor", "rey"], "Did you mean 'ray'?"),
        (["--address", "127.0.0.1:1"], "Add --executor ray"),
        (["--executor", "ray", "--gpu-share", "0.5"], "--device cuda"),
    ],
)
def test_wrong_flags_are_refused(cli, flags, message):
    result = cli("bench", "quick", *flags)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_dry_run_counts_the_product_and_reads_no_data(cli, write_spec, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHWARD_DATA", str(tmp_path / "nothing"))
    spec = write_spec(
        datasets=["Cora", "cora", "PubMed"],
        attacks=["MEA0", "mea0", "DFEA_I"],
        budgets=[0.05, 1],
        seeds=[0, 1, 2],
        more="[extraction.settings.mea0]\nalpha = [0.2, 0.8]\nrecipe.hidden = [16, 32]",
    )
    result = cli("bench", spec, "--dry-run", "--json", "--out", tmp_path / "out")
    assert json.loads(result.stdout) == {"cells": 2 * (4 + 1) * 2 * 3, "trials": 0, "reused": 0}
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "plain.toml").write_text(GOOD)
    (tmp_path / "windows.toml").write_text(GOOD, encoding=encoding, newline="\r\n")
    assert read_spec(tmp_path / "windows.toml") == read_spec(tmp_path / "plain.toml")


def test_paths_are_taken_from_the_specs_folder(write_spec, tiny, methods):
    (cell,) = read_spec(write_spec(datasets="tiny.npz", attacks="own.py:Quick"))
    assert (cell.source.path, cell.attack.reference) == (tiny, f"{methods}:Quick")


@pytest.mark.parametrize("name", [path.stem for path in sorted(SHIPPED.glob("*.toml"))])
def test_every_built_in_spec_is_valid(name):
    assert graphward.bench(name, dry_run=True).cells > 20


def test_the_built_in_grid_is_the_papers():
    cells = [
        c for c in read_spec("graphip") if c.track.name == "extraction" and c.method != "kernel"
    ]
    assert len(cells) == 7 * 12 * 4 * 5 * 3
