"""`graphward extract`."""

from typing import Annotated, Any, cast

from typer import Option

import graphward
from graphward.cli import options as flags
from graphward.cli.running import running, show


@flags.with_flags(flags.SUBJECT_FLAGS)
def command(
    graph: flags.GraphArgument,
    attack: Annotated[str, Option(help="A name from `graphward list`, or FILE.py:CLASS.")],
    model: flags.ModelFlag = None,
    budget: Annotated[
        float | None, Option(help="Queries, as a multiple of the test nodes. 0.25 by default.")
    ] = None,
    queries: Annotated[int | None, Option(help="Queries as a count, in place of --budget.")] = None,
    regime: Annotated[str, Option(help="both, x_only, a_only or data_free.")] = "both",
    x_ratio: Annotated[float | None, Option(help="The share of feature rows known.")] = None,
    a_ratio: Annotated[float | None, Option(help="The share of edges known.")] = None,
    answers: Annotated[str, Option(help="scores or labels.")] = "scores",
    guard: Annotated[
        list[str] | None, Option(help="A guard, such as noise or noise:sigma=0.2. Repeatable.")
    ] = None,
    out: flags.OutFlag = None,
    overwrite: flags.OverwriteFlag = False,
    seed: flags.SeedFlag = None,
    assignments: flags.SetFlag = None,
    device: flags.DeviceFlag = "cpu",
    as_json: flags.JsonFlag = False,
    **options: Any,
) -> None:
    """Steal a model through its answers, and score the copy."""
    with running():
        record = graphward.extract(
            graph,
            model,
            attack=attack,
            budget=budget,
            queries=queries,
            regime=regime,
            x_ratio=x_ratio,
            a_ratio=a_ratio,
            answers=cast(Any, answers),
            guard=guard or (),
            out=out,
            overwrite=overwrite,
            seed=seed,
            settings=flags.settings(assignments),
            device=device,
            **options,
        )
    show(record, as_json)
