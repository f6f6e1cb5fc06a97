"""`graphward train`."""

from typing import Annotated, Any

from typer import Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running, show


@flags.with_flags(flags.GRAPH_FLAGS)
def command(
    graph: flags.GraphArgument,
    out: flags.RequiredOutFlag,
    arch: Annotated[str, Option(help="gcn, sage, gat, gin or mlp.")] = "gcn",
    privacy: Annotated[
        str | None,
        Option(help="noisy-aggregation, lapgraph, edgerand or gradient-noise."),
    ] = None,
    epsilon: Annotated[
        float | None, Option(help="The budget of --privacy. Lower is more private.")
    ] = None,
    overwrite: flags.OverwriteFlag = False,
    seed: flags.SeedFlag = None,
    assignments: flags.SetFlag = None,
    device: flags.DeviceFlag = "cpu",
    as_json: flags.JsonFlag = False,
    **options: Any,
) -> None:
    """Train a built-in model, privately if asked, and write its folder."""
    with running():
        record = graphward.train(
            graph,
            arch=arch,
            privacy=privacy,
            epsilon=epsilon,
            out=out,
            overwrite=overwrite,
            seed=seed,
            settings=flags.settings(assignments),
            device=device,
            **options,
        )
    show(record, as_json)
