"""Each command's --help is grouped, lists the choices, and ends with an example that parses."""

import shlex
import subprocess
import sys

import pytest
from typer.main import get_command

import graphward
from graphward.auditing.exposes import MEANINGS
from graphward.cli import app
from graphward.reporting.audit.summary import QUESTIONS

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_flag_and_ends_with_an_example(name, cli):
    text = cli(name, "--help").stdout
    flags = [own.opts[0] for own in COMMANDS[name].params if own.param_type_name == "option"]
    assert all(f"\n  {flag} " in text for flag in flags)
    *_, heading, example = text.splitlines()
    program, command, *arguments = shlex.split(example)
    assert (heading, program, command) == ("Example:", "graphward", name)
    parsed = COMMANDS[name].make_context(name, arguments).params
    for flag in COMMANDS[name].params:
        if flag.name in ("attack", "defense", "privacy") and parsed[flag.name]:
            assert parsed[flag.name] in [method["name"] for method in graphward.methods()]


def test_options_stand_under_their_headings(cli):
    sections = {
        part.partition(":")[0]: part for part in cli("audit", "--help").stdout.split("\n\n")
    }
    assert "--label-column" in sections["Reading the graph"]
    assert "--weights" in sections["The model"]
    assert "--header" in sections["A model behind a URL"]
    assert "--fail-if" in sections["Gates"]
    assert all(name in "".join(sections["Options"].split()) for name in (*MEANINGS, *QUESTIONS))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("extract", "extraction"),
        ("extract", "guards"),
        ("invert", "inversion"),
        ("protect", "ownership"),
        ("train", "privacy"),
    ],
)
def test_methods_are_listed(name, kind, cli):
    text = "".join(cli(name, "--help").stdout.split())
    assert all(method["name"] in text for method in graphward.methods(kind))


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from graphward.cli import app\n"
        f"for name in {list(COMMANDS)}: app([name, '--help'], standalone_mode=False)\n"
        "print({'torch', 'numpy', 'pandas'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines()[-1] == "set()"
