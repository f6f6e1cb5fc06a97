"""docs/tutorial.md runs as it is written, and says what happens."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import torch
from typer.main import get_command

from graphward.cli import app

ROOT = Path(__file__).parents[2]


def follow(page, cli):
    """Run each line of the sh blocks, and add each toml block to graphward.toml."""
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page):
        if language == "toml":
            with open("graphward.toml", "a", encoding="utf-8") as file:
                file.write(block)
            continue
        for line in block.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "python":
                with torch.random.fork_rng(devices=[]):
                    runpy.run_path(*arguments, run_name="__main__")
            else:
                result = cli(*arguments, *["--workers", "1"] * (arguments[0] == "audit"))
                status = int(line.partition("# exits with ")[2] or 0)
                assert (program, result.exit_code) == ("graphward", status), result.stderr


def test_the_tutorial_and_the_workflow(cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "tutorial", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Other tests have a model.py too.
    monkeypatch.setitem(sys.modules, "model", None)
    del sys.modules["model"]
    follow((ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), cli)

    first, second, defended = (
        json.loads(Path(name, "summary.json").read_text(encoding="utf-8"))
        for name in ("release-1", "release-2", "release-2-top1")
    )
    assert first["theft"]["queries_to_copy"] and first["leakage"]["level"] == "low"
    assert second["change"]["target"]["accuracy"] > 0.05
    assert [gate["failed"] for gate in second["gates"] + defended["gates"]] == [True, False]
    assert "Turn on top1" in Path("release-2/report.md").read_text(encoding="utf-8")

    workflow = (ROOT / "examples" / "github-actions.yml").read_text(encoding="utf-8")
    arguments = shlex.split(re.search(r"run: graphward audit (.*)", workflow)[1])
    assert (
        not get_command(app).commands["audit"].make_context("audit", arguments).params["show_edges"]
    )
    uploaded = set(re.findall(r"runner.temp }}/audit(.*)", workflow))
    assert uploaded == {"/report.html", "/report.md", "/summary.json", "/junit.xml"}
    assert uploaded < {f"/{path.name}" for path in Path("release-2").iterdir()}
