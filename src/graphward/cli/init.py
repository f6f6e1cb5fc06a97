"""`graphward init`."""

import json
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from graphward.cli import audit
from graphward.cli import options as shared
from graphward.cli.options import Option, flags_in, required, switch, with_flags
from graphward.cli.running import call, printable
from graphward.core.options import CONFIG_FILE

EXAMPLE = "graphward init tables/ --model serve.py:build --weights model.pt --exposes scores"
# Without their defaults, so that only what was typed is written.
_OF_AUDIT = {name: replace(flag, default=None) for name, flag in flags_in(audit.command).items()}
_OWN = {
    "graph": required(shared.GRAPH),
    "config": Option(Path, f"The file to write. By default, {CONFIG_FILE}.", "FILE"),
    "overwrite": switch("Replace that file if it exists."),
}


@with_flags(**_OF_AUDIT | _OWN)
def command(as_json: bool, **flags: Any) -> None:
    """Write an audit's options to a commented graphward.toml."""
    path = call("init", flags)
    words = ["graphward", "audit", *([] if path == Path(CONFIG_FILE) else ["--config", str(path)])]
    advice = f"Wrote {path}. Read it over, then run: {shlex.join(words)}"
    typer.echo(json.dumps({"config": str(path)}) if as_json else printable(advice))
