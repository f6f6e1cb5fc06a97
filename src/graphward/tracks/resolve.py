"""Turn what the user calls a MODEL into something that tracks can run."""

from importlib import import_module
from pathlib import Path
from typing import Any

from graphward.graph.labelled import Graph
from graphward.models.base import Model
from graphward.models.folder import load_model, save_model
from graphward.models.recipe import Recipe
from graphward.tracks.options import SubjectOptions
from graphward.tracks.registry import KINDS
from graphward.tracks.subject import Subject, default_subject, local_subject


def model_kinds() -> dict[str, str]:
    kinds = {"network": "graphward.models.network:Network"}
    for package, _ in KINDS.values():
        kinds.update(import_module(package).MODEL_KINDS)
    return kinds


def write_model(model: Model, folder: Path, graph: Graph, **about: Any) -> None:
    """Write a model folder that remembers the classes and features it was made for."""
    facts = {"class_names": list(graph.class_names), "features": graph.inputs.features}
    save_model(model, folder, {**facts, **about})


def as_model(model: Any, graph: Graph) -> Model:
    """A `Model` from a `Model`, a model folder or a torch module."""
    return model if isinstance(model, Model) else load_model(Path(model), model_kinds())


def open_subject(graph: Graph, model: Any, options: SubjectOptions, seed: int = 0) -> Subject:
    """The subject for any MODEL. None trains the default target."""
    if model is None:
        return default_subject(
            graph, Recipe().changed({"arch": options.get("arch") or "gcn"}), seed
        )
    return local_subject(
        graph, as_model(model, graph), {"target": "user"}, threshold=options.get("threshold")
    )
