"""Fill in a call's keywords from graphward.toml."""

import functools
import os
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from graphward.api.common import warn
from graphward.core import progress
from graphward.core.errors import InputError
from graphward.core.toml import check_version, read_toml
from graphward.core.user_code import read_arguments

VERSION = 1
# These describe the deployment and the owner's class, and so hold for the next model too.
_OF_ANY_MODEL = ("threshold", "code")

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _as_flags(arguments: Mapping[str, Any]) -> list[str]:
    """A table as NAME=VALUE texts, which a command that the audit prints can repeat."""
    texts = [f"{name}={value!r}" for name, value in arguments.items()]
    if not all(map(str.isidentifier, arguments)) or read_arguments(texts) != arguments:
        raise InputError("model_arg holds a date, inf, nan or a name unfit for Python. Change it.")
    return texts


def read_config(path: Path) -> dict[str, Any]:
    """The file's values as keywords of `audit`, with paths that start from the working folder."""
    from graphward.api.config.keys import checked
    from graphward.api.config.paths import seen_from_here

    table = read_toml(path)
    try:
        check_version(table, "file", VERSION)
        table.pop("version", None)
        values = checked(table)
        if isinstance(values.get("model_arg"), Mapping):
            values["model_arg"] = _as_flags(values["model_arg"])
        return seen_from_here(values, path.parent)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def _taken_by(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Only the audit takes the audit's keys: its seed or its `out` would harm `protect`."""
    from graphward.api.config.keys import keys

    parameters = signature(function).parameters
    wanted = {"graph": True, "model": "model" in parameters, "audit": function.__name__ == "audit"}
    return {
        name: value
        for name, value in values.items()
        if wanted[keys()[name].subject] or (keys()[name].subject == "model" and name in parameters)
    }


def _outdated(values: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """The keys that belong to a graph or a model which the call replaces with another."""
    from graphward.api.config.keys import keys
    from graphward.api.config.paths import is_same

    graph, model = (
        name in given and name in values and not is_same(given[name], values[name])
        for name in ("graph", "model")
    )
    return [
        name
        for name in values
        if name not in given
        and (
            (graph and keys()[name].is_table_file)
            or (model and keys()[name].subject == "model" and name not in _OF_ANY_MODEL)
            or (name == "arch" and "model" in given)
        )
    ]


def with_config(
    function: Callable[..., Any], config: str | Path, keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """The keywords that were given, and from the file those that were not."""
    path = Path(os.path.expanduser(config))
    values = _taken_by(function, read_config(path))
    given = {name: value for name, value in keywords.items() if value is not None}
    if "graph" not in values and "graph" not in given:
        raise InputError(f'{path} names no graph. Add a line such as graph = "FOLDER".')
    replaced = ", ".join(name for name in values if name in given)
    progress.say(f"Using {path}" + (f", except for: {replaced}." if replaced else "."))
    if outdated := _outdated(values, given):
        names = ", ".join(outdated)
        warn([f"Left out of {path}, as meant for the graph or model that you replaced: {names}."])
    return {name: values[name] for name in values if name not in outdated} | given


def configurable(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Act on the keyword `config`. Only a wrapper can tell a default from the same value given."""

    @functools.wraps(function)
    def call(*positional: Any, config: str | Path | None = None, **keywords: Any) -> _Result:
        run: Callable[..., _Result] = function
        if config is None:
            return run(*positional, **keywords)
        named = signature(run).bind_partial(*positional).arguments
        return run(**with_config(run, config, dict(**named, **keywords)))

    return cast(Callable[_Arguments, _Result], call)
