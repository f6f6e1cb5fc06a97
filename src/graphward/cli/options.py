"""Declare a command's flags, each under the name of the Python keyword that it becomes."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from graphward.core.options import declared

Command = Callable[..., None]
REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Option:
    """A flag. One whose kind is `list[str]` is repeatable."""

    kind: Any
    help: str
    metavar: str | None = None
    default: Any = None
    spelling: str | None = None  # where it is not the keyword with dashes
    min: int | None = None

    def for_typer(self, name: str) -> Any:
        dashed = name.replace("_", "-")
        spelling = f"--{dashed}/--no-{dashed}" if self.default is True else f"--{dashed}"
        return typer.Option(
            self.spelling or spelling, help=self.help, metavar=self.metavar, min=self.min
        )


class Argument(Option):
    """A value that is given by its position."""

    def for_typer(self, name: str) -> Any:
        return typer.Argument(help=self.help, metavar=self.metavar)


def switch(text: str) -> Option:
    return Option(bool, text, default=False)


def required(option: Option) -> Option:
    return replace(option, default=REQUIRED)


def _typed_as(keyword_type: Any) -> Any:
    """Of the types that a keyword accepts, the one that a shell can give."""
    accepted = {get_origin(kind) or kind for kind in get_args(keyword_type)}
    if Sequence in accepted:
        return list[str]
    return next((kind for kind in (bool, Path, float, int) if kind in accepted), str)


def flags_of(group: type) -> dict[str, Option]:
    """The flags of a group of options, such as `GraphOptions`."""
    return {
        name: Option(_typed_as(kind), flag.help, flag.metavar)
        for name, (kind, flag) in declared(group).items()
    }


def with_flags(**flags: Option) -> Callable[[Command], Command]:
    """Give a command these flags and `--json`. It receives them as keywords, and `as_json`."""
    flags["as_json"] = Option(
        bool, "Print the result as JSON, alone, to stdout.", default=False, spelling="--json"
    )

    def decorate(command: Command) -> Command:
        kinds = {name: Annotated[flag.kind, flag.for_typer(name)] for name, flag in flags.items()}
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            inspect.Parameter(name, keyword, default=flag.default, annotation=kinds[name])
            for name, flag in flags.items()
        ]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = kinds
        return command

    return decorate


GRAPH = Argument(str, "A data set's name, a folder of tables, an .npz or a .pt.", "GRAPH", "demo")
MODEL = Option(str, "A model folder, FILE.py:FACTORY or a URL.", "MODEL")
ATTACK = required(Option(str, "A name from `graphward list`, or FILE.py:CLASS."))
EPSILON = Option(float, "The budget of --privacy. Lower is more private.")
OUT = Option(Path, "The folder to write.", "DIR")
OVERWRITE = switch("Replace earlier output in --out.")
SEED = Option(int, "Makes the run repeatable.", min=0)
EXECUTOR = Option(str, "processes or ray.", default="processes")
ADDRESS = Option(str, "The head of a Ray cluster.", "HOST:PORT")
DEVICE = Option(str, "cpu, cuda or cuda:N.", default="cpu")
SETTINGS = Option(
    list[str], "One of the method's settings. Repeatable.", "NAME=VALUE", spelling="--set"
)
RUN_FLAGS = {"overwrite": OVERWRITE, "seed": SEED, "settings": SETTINGS, "device": DEVICE}
