"""`graphward.extract`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from graphward.access.threat import Threat
from graphward.api.common import open_graph
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core import device as devices
from graphward.core import progress, registry
from graphward.core.files import check_output, output_folder, write_csv, write_text
from graphward.core.records import Record
from graphward.defenses.guards.base import Guard
from graphward.targets.options import SubjectOptions
from graphward.targets.resolve import open_subject, write_model
from graphward.targets.subject import Subject
from graphward.tracks.extraction.guarded import guarded_extraction
from graphward.tracks.extraction.run import ExtractionResult, run_extraction
from graphward.tracks.guards.setup import parse_guards


def _write(theft: ExtractionResult, subject: Subject, folder: Path) -> None:
    write_text(folder / "record.json", theft.record.to_json() + "\n")
    assert theft.surrogate and theft.looked_up is not None and theft.predictions is not None
    graph, names = subject.graph, np.array(subject.graph.class_names, dtype=object)
    write_model(theft.surrogate, folder, graph)
    write_csv(folder / "queries.csv", ["node"], zip(graph.ids[theft.looked_up]))
    columns = (
        graph.ids[graph.split.test],
        names[subject.test_predictions],
        names[theft.predictions],
    )
    write_csv(
        folder / "predictions.csv", ["node", "target", "surrogate"], zip(*columns, strict=True)
    )


def extract(
    graph: Any = "demo",
    model: Any = None,
    *,
    attack: str | ExtractionAttack,
    budget: float | None = None,
    queries: int | None = None,
    regime: str = "both",
    x_ratio: float | None = None,
    a_ratio: float | None = None,
    answers: Literal["scores", "labels"] = "scores",
    guard: str | Guard | Sequence[str | Guard] = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "cpu",
    **options: Unpack[SubjectOptions],
) -> Record:
    """Steal a model through its answers, and write the copy's folder to `out`.

    `budget` is a multiple of the number of test nodes, 0.25 by default.
    """
    threat = Threat(
        budget=budget,
        queries=queries,
        regime=regime,
        x_ratio=x_ratio,
        a_ratio=a_ratio,
        answers=answers,
    )
    method = registry.create("extraction", attack, settings)
    guards = parse_guards([guard] if isinstance(guard, str | Guard) else guard)
    check_output(out, overwrite=overwrite)
    seed = seed or 0
    with devices.use(device):
        progress.report("Preparing the target")
        subject = open_subject(open_graph(graph, options, SubjectOptions), model, options, seed)
        progress.report(f"Running {registry.name_of(method)}")
        if guards:
            theft = guarded_extraction(subject, method, threat, seed, guards)
        else:
            theft = run_extraction(subject, method, threat, seed)
    # Without a surrogate there is no model folder, and an earlier one must not look renewed.
    if out is not None and theft.surrogate is not None:
        with output_folder(out, overwrite=overwrite) as folder:
            _write(theft, subject, folder)
    return theft.record
