"""The user's `--call`. Like a model's class, it is never chosen by a folder."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from graphward.core.errors import InputError
from graphward.models.user import code

# Lets a folder open in the process that wrote it, as for modules.
_named: deque["OwnCall"] = deque(maxlen=8)


@dataclass(frozen=True)
class OwnCall:
    function: Callable[..., Any]  # takes the module and a `Data`, and returns the outputs
    origin: code.Origin | None
    digest: str

    def stored(self) -> dict[str, Any]:
        return {"code": self.digest, "origin": self.origin and self.origin.stored()}


def named_call(source: Any) -> OwnCall:
    """From a FILE.py:FN or a function that the user has named."""
    function, origin = code.named(source, {})
    if not callable(function):
        raise InputError(f"--call {source} is no function. Name one that takes (model, data).")
    _named.appendleft(call := OwnCall(function, origin, code.function_digest(function)))
    return call


def restored_call(stored: Mapping[str, Any] | None, source: Any) -> OwnCall | None:
    """The function that a folder was saved with, if the user has named it, now or before."""
    if stored is None and source is None:
        return None
    known = list(_named) if source is None else [named_call(source)]
    if stored is not None:
        if found := next((call for call in known if call.digest == stored["code"]), None):
            return found
        origin = code.Origin(**stored["origin"]) if stored["origin"] else None
        if source is None and origin is not None and code.may_run(origin):
            return restored_call(stored, origin.reference)
    if source is None:
        cause = "a function of your own, and a folder runs no code that you have not named"
    else:
        cause = "no --call" if stored is None else "another function than this --call"
    raise InputError(
        f"The model folder was saved with {cause}. Give the unchanged --call FILE.py:FN, or run "
        "other code on these weights with --model FILE.py:FACTORY --weights FOLDER."
    )
