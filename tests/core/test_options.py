"""An option that is declared once is a flag, a keyword and a checked field."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
import typer
from typer.testing import CliRunner

import graphward
from graphward.cli.options import flags_of, with_flags
from graphward.core.options import Flag


class Toy(TypedDict, total=False):
    drop_column: Annotated[str | Sequence[str] | None, Flag("Repeatable.")]
    bipartite: Annotated[bool | None, Flag("A switch.")]
    config: Annotated[str | Path | None, Flag("A path.", "FILE")]
    share: Annotated[float | None, Flag("A number.")]
    call: Annotated[str | Callable[..., int] | None, Flag("Code.", "FILE.py:FN")]


def parsed(line):
    app, received = typer.Typer(), {}

    @app.command()
    @with_flags(**flags_of(Toy))
    def command(as_json, **flags):
        received.update(flags)

    assert CliRunner().invoke(app, line).exit_code == 0
    return received


def test_a_flag_takes_its_form_from_the_keyword_s_type():
    line = "--drop-column a --drop-column b --bipartite --config c.toml --share 0.5 --call f.py:g"
    assert parsed(line) == {
        "drop_column": ["a", "b"],
        "bipartite": True,
        "config": Path("c.toml"),
        "share": 0.5,
        "call": "f.py:g",
    }


def test_a_flag_that_is_left_out_is_none():
    assert parsed("") == dict.fromkeys(Toy.__annotations__)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"label_colum": "y"}, "Did you mean 'label_column'"), ({"id_column": 3}, "id_column = 3")],
)
def test_a_wrong_keyword_is_named(options, words):
    with pytest.raises(graphward.InputError, match=words):
        graphward.inspect("demo", **options)
