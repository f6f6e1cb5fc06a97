"""The command line: a thin module per command, with a function `command` and an `EXAMPLE`."""

import ctypes
import io
import os
import platform
import sys
from importlib import import_module
from typing import Annotated

import typer

from graphward import __version__
from graphward.cli.help import GroupedHelp

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_COMMANDS = (
    "audit",
    "init",
    "inspect",
    "train",
    "extract",
    "invert",
    "infer",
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
    epilog="\b\nExample:\n  graphward audit demo --effort quick",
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
    _module = import_module(f"{__name__}.{_name}")
    app.command(_name, cls=GroupedHelp, epilog=_module.EXAMPLE)(_module.command)


def _spare_page_faults() -> None:
    """On a large graph, faulting in fresh pages for each tensor takes half of an epoch."""
    if platform.libc_ver()[0] != "glibc":
        return
    if os.path.isdir("/sys/kernel/mm/transparent_hugepage"):
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 2**26)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**29)


def main() -> None:
    # A pipe on Windows has the system's code page, which lacks "κ" and users' own names.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    _spare_page_faults()
    app(prog_name="graphward")
