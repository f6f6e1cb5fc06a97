"""The command that applies a defense to the user's own graph and model."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from graphward.auditing.runs import Defense
from graphward.tracks.options import GraphOptions


def _is_text(value: Any) -> bool:
    return isinstance(value, str | Path | int | float)


def _unused(name: str) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in names if not Path(candidate).exists())


def _word(value: Any) -> str:
    # A value that begins with a dash would be read as a flag.
    return f"./{value}" if str(value).startswith("-") else str(value)


@dataclass(frozen=True)
class Invocation:
    """What the audit was called with. Objects in memory call for Python in place of a shell."""

    graph: Any
    model: Any
    options: Mapping[str, Any]

    def command(self, defense: Defense, arch: str) -> str:
        given = {name: value for name, value in self.options.items() if value is not None}
        settings = dict(defense.settings)
        if defense.kind == "privacy":
            verb = "train"
            arguments = {
                name: given[name] for name in GraphOptions.__annotations__ if name in given
            }
            arguments |= {"arch": arch, "privacy": defense.method}
            arguments["epsilon"] = settings.pop("epsilon")
        else:
            verb = "protect"
            arguments = {} if self.model is None else {"model": self.model}
            arguments |= {**given, "defense": defense.method}
        arguments["out"] = _unused(f"protected-{defense.method}")
        if all(map(_is_text, (self.graph, *arguments.values()))):
            return self._for_shell(verb, arguments, settings)
        return self._for_python(verb, arguments | ({"settings": settings} if settings else {}))

    def _for_shell(self, verb: str, arguments: dict[str, Any], settings: dict[str, Any]) -> str:
        words = ["graphward", verb, _word(self.graph)]
        for name, value in arguments.items():
            words += [f"--{name.replace('_', '-')}", str(value)]
        for name, value in settings.items():
            words += ["--set", f"{name}={value}"]
        return shlex.join(words)

    def _for_python(self, verb: str, arguments: dict[str, Any]) -> str:
        def written(name: str, value: Any) -> str:
            if isinstance(value, Path):
                return repr(str(value))
            return repr(value) if _is_text(value) or name == "settings" else name

        keywords = [f"{name}={written(name, value)}" for name, value in arguments.items()]
        return f"graphward.{verb}({', '.join([written('data', self.graph), *keywords])})"
