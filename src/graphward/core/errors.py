"""Errors whose message is a sentence for the user: the cause, then the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class GraphwardError(Exception):
    """Base of every error that Graphward raises on purpose.

    Attributes:
        exit_status: What the command line exits with.
    """

    exit_status = 1


class InputError(GraphwardError, ValueError):
    """The user's files, names or settings cannot be used."""

    exit_status = 2


class RunError(GraphwardError, RuntimeError):
    """The input was sound, but a run could not finish."""


class BudgetExceededError(RunError):
    """An attack asked for more answers than its budget allows."""


class RateLimitError(RunError):
    """A client of `Guarded` is over its rate limit.

    Args:
        message: Which limit was passed.
        retry_after: Seconds to wait, or None if no wait would do. It is kept as an attribute.
    """

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotApplicableError(GraphwardError):
    """A method needs something that this threat model or target does not offer."""


@contextmanager
def readable() -> Iterator[None]:
    """Turn a refusal of the file system into a sentence."""
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Run this as its owner, or change "
            "its permissions."
        ) from None


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, which suggests the nearest valid one."""
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    choices = ", ".join(by_folded.values())
    listing = f" Choose from: {choices}." if choices else " There are none to choose from."
    return InputError(f"Unknown {what} {name!r}.{hint}{listing}")


class GraphwardWarning(UserWarning):
    """Something about the input that probably needs the user's attention."""
