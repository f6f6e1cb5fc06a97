"""Arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from graphward.core.errors import InputError

GraphArgument = Annotated[
    str,
    Argument(metavar="GRAPH", help="A data set's name, a folder of tables, an .npz or a .pt."),
]
ModelFlag = Annotated[
    str | None,
    Option("--model", metavar="MODEL", help="A model folder, FILE.py:FACTORY or a URL."),
]
SeedFlag = Annotated[int | None, Option(min=0, help="Makes the run repeatable.")]
DeviceFlag = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
SetFlag = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="One of the method's settings. Repeatable."),
]
JsonFlag = Annotated[bool, Option("--json", help="Print the result as JSON, alone, to stdout.")]
OutFlag = Annotated[Path | None, Option("--out", metavar="DIR", help="The folder to write.")]
RequiredOutFlag = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
OverwriteFlag = Annotated[bool, Option("--overwrite", help="Replace earlier output in --out.")]


def _flag(kind: type, text: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(help=text, metavar=metavar)]


# Each group matches a TypedDict in tracks/options.py.
GRAPH_FLAGS = {
    "id_column": _flag(str, "The node table's column of ids."),
    "label_column": _flag(str, "The node table's column of classes."),
    "split_column": _flag(str, "The node table's column of train, validation and test."),
    "preprocess": _flag(str, "Your function that prepares the graph.", "FILE.py:FN"),
}
MODEL_FLAGS = {
    "weights": _flag(Path, "The weights of a FILE.py:FACTORY model.", "FILE"),
    "code": _flag(str, "The code of a model folder that holds your own class.", "FILE.py:FACTORY"),
    "threshold": _flag(float, "With two classes, predict the second from this probability up."),
    "expect": _flag(Path, "Stop unless the model repeats these predictions.", "FILE"),
    "max_queries": _flag(int, "The most nodes to ask a URL for, in all."),
    "max_rate": _flag(float, "The most requests a second to send to a URL."),
    "timeout": _flag(float, "Seconds to wait for each answer from a URL."),
    "batch_size": _flag(int, "The most node ids in one request to a URL."),
    "takes": _flag(str, "What a URL takes, if its metadata does not say.", "nodes|graph"),
}
SUBJECT_FLAGS = {
    **GRAPH_FLAGS,
    **MODEL_FLAGS,
    "arch": _flag(str, "Without --model, the target to train: gcn, sage, gat, gin or mlp."),
    "send_graph": Annotated[
        bool | None,
        Option("--send-graph", help="Let features and edges go to a URL on another machine."),
    ],
}

Command = Callable[..., None]


def with_flags(flags: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command a group of flags, which it receives in `**options`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in flags.items()
        ]
        vars(command)["__signature__"] = signature.replace(parameters=[*own, *added])
        command.__annotations__.update(flags)
        return command

    return decorate


def settings(assignments: list[str] | None) -> dict[str, str]:
    """Read the `--set name=value` flags."""
    changes = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"Cannot read the setting {assignment!r}. Write it as name=value.")
        changes[name.strip()] = value.strip()
    return changes
