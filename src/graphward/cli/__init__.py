"""The command line: one thin module per command, each with a function `command`."""

import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from graphward import __version__

_COMMANDS = (
    "audit",
    "inspect",
    "train",
    "extract",
    "invert",
    "protect",
    "verify",
    "bench",
    "report",
    "list",
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"graphward {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Audit a graph neural network before it ships."""


for _name in _COMMANDS:
    app.command(_name)(import_module(f"{__name__}.{_name}").command)


def main() -> None:
    # On a large graph, faulting in fresh small pages for each tensor takes half of an epoch.
    if sys.platform == "linux" and os.path.isdir("/sys/kernel/mm/transparent_hugepage"):
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    app(prog_name="graphward")
