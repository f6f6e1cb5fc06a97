"""graphward.toml gives a call the keywords that it leaves out."""

import json
import shlex
from pathlib import Path

import pytest
import torch
from typer.main import get_command

import graphward
from graphward.api.config.keys import keys
from graphward.api.config.reading import read_config, with_config
from graphward.cli import app

FULL = """
graph = "tables"
label-column = "label"
preprocess = "serve.py:prepare"
model = "serve.py:build"
weights = "model.pt"
threshold = 0.4
effort = "quick"
exposes = ["scores"]
fail_if = ["theft.kappa>0.85"]
seed = 3
show_edges = true
out = "results"
"""


def write(project, text):
    (project / "graphward.toml").write_text(text, encoding="utf-8")
    return Path("project/graphward.toml")


@pytest.fixture
def received(cli, monkeypatch):
    """Runs a command line up to the call of its function: what that gets, and what was said."""

    def run(line):
        found, name = {}, line.split()[0]

        def stop(function, flags):
            found.update({key: value for key, value in flags.items() if value is not None})
            raise SystemExit(0)

        monkeypatch.setattr(f"graphward.cli.{name}.call", stop)
        return found, cli(*shlex.split(line)).stderr

    return run


def test_every_flag_of_the_audit_is_a_key():
    flags = {own.name for own in get_command(app).commands["audit"].params}
    assert set(keys()) == flags - {"config", "as_json"}


def test_paths_start_from_the_file(project):
    values = read_config(write(project, FULL + 'expect = "/data/scores.csv"'))
    assert values == {
        "graph": "project/tables",
        "label_column": "label",
        "preprocess": "project/serve.py:prepare",
        "model": "project/serve.py:build",
        "weights": "project/model.pt",
        "threshold": 0.4,
        "effort": "quick",
        "exposes": ["scores"],
        "fail_if": ["theft.kappa>0.85"],
        "seed": 3,
        "show_edges": True,
        "out": "project/results",
        "expect": "/data/scores.csv",
    }


def test_a_table_of_arguments_keeps_its_types_as_flags(project):
    path = write(project, 'model_arg = { hidden = 32, act = "32", bias = false, sizes = [1, 2] }')
    flags = ["hidden=32", "act='32'", "bias=False", "sizes=[1, 2]"]
    assert read_config(path) == {"model_arg": flags}


def test_names_and_urls_are_no_paths(project):
    url = "http://127.0.0.1:8080/v2/models/m"
    path = write(project, f'graph = "Cora"\nmodel = "{url}"\nheader.X-Key = "KEY"')
    assert read_config(path) == {"graph": "Cora", "model": url, "header": {"X-Key": "KEY"}}
    (project / "tables").rename(project / "Cora")
    assert read_config(path)["graph"] == "project/Cora"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('label_colum = "y"', "Unknown key 'label_colum'. Did you mean 'label_column'"),
        ('fail-iff = "x"', "Did you mean 'fail_if'"),
        ('seed = "3"', "seed must be a whole number, without quotes, and not '3'"),
        ("seed = true", "seed must be a whole number"),
        ("threshold = nan", "threshold must be a number"),
        ('show_edges = "no"', "show_edges must be true or false"),
        ("fail_if = [0.85]", "fail_if must be text in quotes or a list of texts"),
        ("model = 3", "model must be text in quotes"),
        ('weights = ""', "weights is empty"),
        (r'weights = "runs\best.pt"', "forward slashes"),
        ('fail_if = "a"\nfail-if = "b"', "fail_if is given twice"),
        ('[audit]\neffort = "quick"', r"Remove the line \[audit\]"),
        ("model_arg.day = 2025-01-01", "model_arg holds a date"),
        ("version = 2", "Upgrade Graphward"),
        ("effort = quick", "not valid TOML.*line 2"),
    ],
)
def test_a_wrong_line_is_named(project, line, words):
    with pytest.raises(graphward.InputError, match=f"graphward.toml.*{words}"):
        graphward.audit(config=write(project, f'graph = "tables"\n{line}'))


def test_a_file_without_a_graph_does_not_audit_the_demo(project):
    with pytest.raises(graphward.InputError, match="names no graph"):
        graphward.audit(config=write(project, 'effort = "quick"'))


def test_a_flag_wins_even_where_it_repeats_the_default(project, received):
    path = write(project, FULL)
    flags, said = received(f"audit --config {path} --effort standard --no-show-edges --seed 0")
    assert (flags["effort"], flags["show_edges"], flags["seed"]) == ("standard", False, 0)
    assert flags["exposes"] == ["scores"]
    assert f"Using {path}, except for: effort, seed, show_edges." in said


def test_a_keyword_wins_even_where_it_repeats_the_default(project):
    path = write(project, 'graph = "tables"')
    assert graphward.inspect(config=path)["nodes"] == 120
    assert graphward.inspect("demo", config=path)["dataset"] == "demo"


def test_only_a_command_without_a_graph_finds_the_file(project, received, monkeypatch):
    write(project, FULL)
    monkeypatch.chdir(project)
    flags, said = received("audit")
    assert (flags["graph"], flags["weights"]) == ("tables", "model.pt")
    assert "Using graphward.toml." in said
    flags, said = received("audit demo")
    assert not {"model", "label_column", "fail_if", "threshold"} & flags.keys()
    assert "graphward.toml and its gates are not used" in said
    assert graphward.inspect()["dataset"] == "demo"


def test_a_missing_graph_is_still_refused(cli, project):
    result = cli("protect", "--defense", "round", "--out", "x")
    assert result.exit_code == 2 and "Missing argument 'GRAPH'" in result.stderr


def test_other_commands_take_only_the_graph_and_the_model(project):
    path, of_graph = write(project, FULL), {"graph", "label_column", "preprocess"}
    of_model = {"model", "weights", "threshold"}
    assert set(with_config(graphward.protect, path, {})) == of_graph | of_model
    assert set(with_config(graphward.train, path, {})) == of_graph
    assert set(with_config(graphward.verify, path, {})) == of_graph


def test_another_model_gets_neither_the_weights_nor_the_headers(project):
    path = write(project, FULL + 'header = ["X-Key=KEY"]\nsend_graph = true')
    with pytest.warns(graphward.GraphwardWarning, match="weights, header, send_graph"):
        merged = with_config(graphward.audit, path, {"model": "http://127.0.0.1:1/v2/models/m"})
    assert not {"weights", "header", "send_graph"} & merged.keys() and merged["threshold"] == 0.4
    same = with_config(graphward.audit, path, {"model": f"{project}/serve.py:build"})
    assert same["weights"] == "project/model.pt"


@pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")
def test_protect_runs_from_the_file(project, cli):
    weights = {"lin.weight": torch.tensor([[0.0, 0.0], [2.0, 2.0]]), "bias": torch.tensor([2.0, 0])}
    torch.save(weights, project / "model.pt")
    result = cli(
        "protect", "--config", write(project, FULL), "--defense", "round", "--out", "x", "--json"
    )
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout)["params"]["target"] == "user"
    assert Path("x/model/model.json").is_file() and not (project / "results").exists()


def test_table_files_need_no_graph_and_leave_with_theirs(project):
    path = write(project, 'nodes_file = "tables/nodes.csv"\nedges_file = "tables/edges.csv"')
    assert graphward.inspect(config=path)["nodes"] == 120
    with pytest.warns(graphward.GraphwardWarning, match="nodes_file, edges_file"):
        assert graphward.inspect("demo", config=path)["dataset"] == "demo"
