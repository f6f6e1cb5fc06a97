"""Model folders: `model.json`, `weights.safetensors`, and a subfolder for each model inside."""

import hashlib
import json
import pkgutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from graphward.core.errors import InputError, readable
from graphward.core.files import write_bytes, write_json
from graphward.core.signatures import Layout, is_record, json_object
from graphward.models.base import Model, Stored

FORMAT = 2  # 1 had no threshold and no preprocessing in `about`, and no --call or --model-arg
_FIX = "Restore the folder from a copy, or write it again."
_DAMAGE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    SafetensorError,
)


def _config_checksum(description: Mapping[str, Any]) -> str:
    """Covers all that decides the answers. `origin` only says where a user's code was."""
    config = {name: value for name, value in description["config"].items() if name != "origin"}
    threshold = description["about"].get("threshold")
    deciding = [config, threshold, *(description[key] for key in ("kind", "parts", "sha256"))]
    return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()


def _check_config(description: Mapping[str, Any]) -> None:
    threshold = description["config"].get("threshold")
    if threshold is not None and not (isinstance(threshold, float) and 0 < threshold < 1):
        raise ValueError("its threshold is not between 0 and 1")
    if description["format"] == 1:
        return
    checksum = _config_checksum(description)
    if description.get("config_sha256", checksum) != checksum:
        raise ValueError("model.json was changed after it was saved")


def save_model(model: Model, folder: Path, about: Mapping[str, Any] | None = None) -> None:
    """Write `model`. `about` holds facts for later checks, such as its class names."""
    stored = model.stored()
    weights = save({name: np.array(values, order="C") for name, values in stored.arrays.items()})
    write_bytes(folder / "weights.safetensors", weights, private=stored.is_secret)
    for name, part in stored.parts.items():
        save_model(part, folder / name)
    description = {
        "format": FORMAT,
        "kind": model.kind,
        "config": dict(stored.config),
        "parts": list(stored.parts),
        "sha256": hashlib.sha256(weights).hexdigest(),
        "about": dict(about or {}),
    }
    description["config_sha256"] = _config_checksum(json.loads(json.dumps(description)))
    write_json(folder / "model.json", description, private=stored.is_secret)


def _written_description(folder: Path) -> dict[str, Any]:
    description = json_object(folder / "model.json")
    is_ours = description.keys() >= {"format", "kind", "config", "sha256"}
    return description if is_ours and isinstance(description.get("parts"), list) else {}


def is_of_model(path: Path) -> bool:
    """Whether `save_model` wrote this file or subfolder."""
    description = _written_description(path.parent)
    if not description:
        return False
    if path.is_dir():
        return path.name in description["parts"]
    if path.name == "weights.safetensors":
        return hashlib.sha256(path.read_bytes()).hexdigest() == description["sha256"]
    return path.name == "model.json"


def model_layout(folder: Path | str | None, *parts: str) -> Layout:
    """What a model with its record replaces in `folder`. `parts` are the subfolders it may have."""
    earlier: list[Any] = []
    with suppress(OSError):  # check_output reports it
        earlier = _written_description(Path(folder)).get("parts", []) if folder else []
    names = [name for name in (*parts, *earlier) if isinstance(name, str) and name.isidentifier()]
    own = [*(f"{name}/" for name in names), "weights.safetensors", "model.json"]
    return {"record.json": is_record, **dict.fromkeys(own, is_of_model)}


@readable()
def read_description(folder: Path) -> dict[str, Any]:
    path = folder / "model.json"
    try:
        description = json.loads(path.read_bytes())
        version = description["format"]
        is_newer = version > FORMAT
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} is not a model folder: it has no model.json. Give a folder that train, "
            "extract or protect wrote."
        ) from None
    except PermissionError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). {_FIX}") from None
    if is_newer:
        raise InputError(f"{path} has format {version}, newer than {FORMAT}. Upgrade Graphward.")
    return description


def load_model(folder: Path, kinds: Mapping[str, str], code: Any = None) -> Model:
    """Read a folder. `kinds` maps each known kind to its class's import string.

    `code` builds the user's own class, wherever the folder holds one.
    """
    description = read_description(folder)
    try:
        weights = (folder / "weights.safetensors").read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["sha256"]:
            raise ValueError("weights.safetensors is not the file that was saved")
        if description["kind"] not in kinds:
            raise ValueError(f"its kind {description['kind']!r} is unknown to this release")
        if not all(name.isidentifier() for name in description["parts"]):
            raise ValueError("a part has an invalid name")
        _check_config(description)
        parts = {name: load_model(folder / name, kinds, code) for name in description["parts"]}
        stored = Stored(description["config"], load(weights), parts, code=code)
        return pkgutil.resolve_name(kinds[description["kind"]]).restore(stored)
    except _DAMAGE as error:
        if isinstance(error, InputError) and ". " in str(error):
            raise  # it names its own fix
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"Cannot read the model folder {folder}: {cause}. {_FIX}") from None
