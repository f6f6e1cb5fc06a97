"""`graphward invert`."""

from typing import Annotated, Any

from typer import Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running, show


@flags.with_flags(flags.SUBJECT_FLAGS)
def command(
    graph: flags.GraphArgument,
    attack: Annotated[str, Option(help="A name from `graphward list`, or FILE.py:CLASS.")],
    model: flags.ModelFlag = None,
    guards: Annotated[
        list[str] | None,
        Option("--guard", metavar="NAME[:SETTING=VALUE,…]", help="Guard the answers. Repeatable."),
    ] = None,
    privacy: Annotated[str | None, Option(help="Train the target with this mechanism.")] = None,
    epsilon: Annotated[
        float | None, Option(help="The budget of --privacy. Lower is more private.")
    ] = None,
    canaries: Annotated[
        int | None, Option(metavar="M", help="Plant M random edges, and bound epsilon from below.")
    ] = None,
    out: flags.OutFlag = None,
    overwrite: flags.OverwriteFlag = False,
    seed: flags.SeedFlag = None,
    assignments: flags.SetFlag = None,
    device: flags.DeviceFlag = "cpu",
    as_json: flags.JsonFlag = False,
    **options: Any,
) -> None:
    """Try to recover the graph's edges from a model."""
    with running():
        record = graphward.invert(
            graph,
            model,
            attack=attack,
            guards=guards,
            privacy=privacy,
            epsilon=epsilon,
            canaries=canaries,
            out=out,
            overwrite=overwrite,
            seed=seed,
            settings=flags.settings(assignments),
            device=device,
            **options,
        )
    show(record, as_json)
