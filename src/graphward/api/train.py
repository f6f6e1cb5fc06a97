"""`graphward.train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from graphward.api.common import open_graph
from graphward.core import device as devices
from graphward.core.files import check_output, output_folder, write_text
from graphward.core.records import Record
from graphward.models.recipe import Recipe
from graphward.tracks.options import GraphOptions
from graphward.tracks.resolve import write_model
from graphward.tracks.training import run_training


def train(
    graph: Any = "demo",
    *,
    arch: str = "gcn",
    out: str | Path | None = None,
    overwrite: bool = False,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "cpu",
    **options: Unpack[GraphOptions],
) -> Record:
    """Train a built-in model, and write its folder to `out`."""
    recipe = Recipe().changed({"arch": arch, **(settings or {})})
    check_output(out, overwrite=overwrite)
    with devices.use(device):
        loaded = open_graph(graph, options)
        record, subject = run_training(loaded, recipe, seed or 0)
    if out is not None:
        assert subject.model is not None
        with output_folder(out, overwrite=overwrite) as folder:
            write_model(subject.model, folder, loaded)
            write_text(folder / "record.json", record.to_json() + "\n")
    return record
