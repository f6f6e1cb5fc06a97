"""What surrounds every command: progress and warnings on stderr, and errors as sentences."""

import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

import graphward
from graphward.core import progress
from graphward.core.errors import GraphwardError, GraphwardWarning, InputError
from graphward.core.progress import printable

if TYPE_CHECKING:
    from graphward.core.records import Record

_INTERRUPTED = 130
_LOG_SECONDS = 10


@contextmanager
def _progress_on_stderr() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    _, *meters = Progress.get_default_columns()
    columns = [TextColumn("{task.description}", markup=False), *meters, TimeElapsedColumn()]
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Starting", total=None)
    logged_tenths, ended = {-1}, threading.Event()

    def say(message: str) -> None:
        console.print(printable(message))

    def listen(activity: str, done: float, total: float | None) -> None:
        bar.update(task, description=printable(activity), completed=done, total=total)
        # A log file gets a line for each tenth of the work in place of the bar.
        if bar.disable and total and (tenth := int(10 * done / total)) not in logged_tenths:
            logged_tenths.add(tenth)
            say(f"{done / total:4.0%} {activity}")

    def keep_log_moving() -> None:
        """A pipeline takes a silent job for a hung one."""
        while not ended.wait(_LOG_SECONDS):
            (state,) = bar.tasks
            share = f"{state.percentage / 100:4.0%} " if state.total else ""
            say(f"{share}{state.description} ({progress.duration(state.elapsed or 0)} so far)")

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        say(f"Warning: {message}")

    with bar, progress.listening(listen, say), warnings.catch_warnings():
        warnings.simplefilter("always", GraphwardWarning)
        warnings.showwarning = show_warning
        if bar.disable:
            threading.Thread(target=keep_log_moving, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def _settings(assignments: list[str]) -> dict[str, str]:
    changes = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"Cannot read the setting {assignment!r}. Write it as name=value.")
        changes[name.strip()] = value.strip()
    return changes


@contextmanager
def as_command() -> Iterator[None]:
    """Show progress and warnings, and end with a sentence and an exit status on an error."""
    try:
        # Whatever the user's own code prints must not end up inside --json.
        with _progress_on_stderr(), redirect_stdout(sys.stderr):
            yield
    except GraphwardError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        raise typer.Exit(error.exit_status) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted.", err=True)
        raise typer.Exit(_INTERRUPTED) from None


def call(function: str, flags: Mapping[str, Any]) -> Any:
    """Call a function of `graphward` with the flags that have a value, and return its result."""
    keywords = {name: value for name, value in flags.items() if value is not None}
    with as_command():
        if "settings" in keywords:
            keywords["settings"] = _settings(keywords["settings"])
        return getattr(graphward, function)(**keywords)


def show(record: "Record", as_json: bool) -> None:
    from graphward.reporting.record_text import record_text

    typer.echo(record.to_json() if as_json else printable(record_text(record)))
