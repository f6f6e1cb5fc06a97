"""When a command reads graphward.toml."""

import os
from typing import Any

import typer

import graphward
from graphward.cli.running import as_command
from graphward.core.options import CONFIG_FILE


def with_file(context: typer.Context, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags, with the file's values in place of those that were not typed."""
    sources = {name: context.get_parameter_source(name) for name in flags}
    typed = {
        name: flags[name] for name, source in sources.items() if source and source.name != "DEFAULT"
    }
    config, command = typed.pop("config", None), str(context.command.name)
    flags = {name: value for name, value in flags.items() if name != "config"}
    if config is None and os.path.lexists(CONFIG_FILE):
        # The file's model, columns and gates were chosen for its own graph.
        if "graph" not in typed:
            config = CONFIG_FILE
        elif command == "audit":
            typer.echo(
                f"Warning: {CONFIG_FILE} and its gates are not used, since GRAPH is given. To use "
                f"them, leave GRAPH out or add --config {CONFIG_FILE}.",
                err=True,
            )
    if config is None:
        if flags["graph"] is None:
            context.fail(f"Missing argument 'GRAPH'. Give it, or a {CONFIG_FILE} with --config.")
        return flags
    with as_command():
        from graphward.api.config.reading import with_config

        return flags | with_config(getattr(graphward, command), config, typed)
