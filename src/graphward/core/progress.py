"""Progress reports. They go nowhere unless a listener is set, as the command line does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Receives what is being done, the work finished, and the total work where that is known.
Listener = Callable[[str, float, float | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_printer: ContextVar[Callable[[str], None] | None] = ContextVar("printer", default=None)


def report(activity: str, done: float = 0, total: float | None = None) -> None:
    if listener := _listener.get():
        listener(activity, done, total)


def say(message: str) -> None:
    """A line that stays on screen, such as an estimate."""
    if printer := _printer.get():
        printer(message)


def duration(seconds: float) -> str:
    """A length of time in words, as precise as an estimate is."""
    if seconds < 100:
        return f"{seconds:.0f} seconds" if seconds >= 1.5 else "1 second"
    if seconds < 7200:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:.1f} hours" if seconds < 172_800 else f"{seconds / 86_400:,.1f} days"


@contextmanager
def listening(listener: Listener, printer: Callable[[str], None]) -> Iterator[None]:
    listener_token, printer_token = _listener.set(listener), _printer.set(printer)
    try:
        yield
    finally:
        _listener.reset(listener_token)
        _printer.reset(printer_token)


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
