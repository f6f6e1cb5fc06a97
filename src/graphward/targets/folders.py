"""Model folders that remember the graph they were made for, and are held to it."""

from importlib import import_module
from pathlib import Path
from typing import Any

from graphward.core.arrays import digest
from graphward.core.errors import InputError
from graphward.core.registry import KINDS
from graphward.graph.labelled import Graph
from graphward.graph.notes import Notes, listing
from graphward.models.base import Model
from graphward.models.folder import load_model, read_description, save_model


def model_kinds() -> dict[str, str]:
    kinds = {
        "network": "graphward.models.engine.network:Network",
        "user": "graphward.models.user.model:UserModel",
    }
    for package, _ in KINDS.values():
        kinds.update(import_module(package).MODEL_KINDS)
    return kinds


def write_model(model: Model, folder: Path, graph: Graph, **about: Any) -> None:
    """Write a model folder that remembers the classes and features it was made for."""
    facts = {
        "class_names": list(graph.class_names),
        "features": graph.inputs.features,
        "feature_names": graph.feature_names and list(graph.feature_names),
    }
    save_model(model, folder, {**facts, **about})


def _check_names(folder: Path, what: str, saved: Any, given: tuple[str, ...], notes: Notes) -> None:
    """Names in another order give wrong answers. Other names may be a mere renaming."""
    if not isinstance(saved, list) or (saved := list(map(str, saved))) == list(given):
        return
    moved = [name for name, now in zip(saved, given, strict=False) if name != now]
    if len(saved) != len(given) or set(moved) & set(given):
        raise InputError(
            f"The model in {folder} was made for the {what} {listing(saved)}, in that order, and "
            f"the graph has {listing(given)}. Use the graph and the columns that it was trained on."
        )
    notes.warn(
        f"The model in {folder} was made for {what} that the graph lacks: {listing(moved)}. They "
        "are matched by position, which is right only if they were renamed."
    )


def read_model(folder: Path, graph: Graph, notes: Notes, code: Any = None) -> Model:
    """The model in a folder, if it fits the graph. What `protect` wrote gives its `model/`."""
    if not (folder / "model.json").exists() and (folder / "model" / "model.json").exists():
        folder = folder / "model"
    about = read_description(folder).get("about")
    about = about if isinstance(about, dict) else {}
    if about.get("features", graph.inputs.features) != graph.inputs.features:
        raise InputError(
            f"The model in {folder} takes {about['features']} features, but the graph has "
            f"{graph.inputs.features}. Use the graph and the columns that it was trained on."
        )
    _check_names(folder, "classes", about.get("class_names"), graph.class_names, notes)
    if graph.feature_names:
        _check_names(folder, "features", about.get("feature_names"), graph.feature_names, notes)
    if "node_ids" in about and about["node_ids"] != digest(graph.ids.astype(str)):
        raise InputError(
            f"The model in {folder} holds noised edges for other nodes, or for these in another "
            "order. Use the node table that it was trained on, or train again."
        )
    model = load_model(folder, model_kinds(), code)
    if model.classes != graph.classes:
        raise InputError(
            f"The model in {folder} has {model.classes} classes, but the graph has "
            f"{graph.classes}. Check --label-column."
        )
    if isinstance(privacy := about.get("privacy"), dict):
        notes.said += map(str, privacy.get("notes") or ())
    return model
