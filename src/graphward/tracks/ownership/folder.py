"""The folder that `protect` writes: `model/` to deploy, `key/` to keep, and two public files."""

import shutil
from pathlib import Path

from graphward.core.errors import InputError
from graphward.core.files import output_folder, write_text
from graphward.core.records import Record
from graphward.defenses.ownership.key import Key, load_key, save_key
from graphward.models.folder import read_description
from graphward.targets.folders import write_model
from graphward.targets.subject import Subject


def _keep_earlier_key(folder: Path, staging: Path, key: Key | None) -> None:
    """A key cannot be made again, and copies of the earlier model may be out there."""
    if key is None or not (folder / "key").is_dir():
        return
    number = 1
    while (folder / f"earlier-key-{number}").exists():
        number += 1
    shutil.copytree(folder / "key", staging / f"earlier-key-{number}")


def write_owner(
    folder: Path, deployed: Subject, record: Record, key: Key | None, *, overwrite: bool = False
) -> None:
    assert deployed.model is not None
    about = {"commitment": key.commitment, "for_deployment": not key.about.seeded} if key else {}
    with output_folder(folder, overwrite=overwrite) as staging:
        _keep_earlier_key(folder, staging, key)
        write_model(deployed.model, staging / "model", deployed.graph, **about)
        write_text(staging / "record.json", record.to_json() + "\n")
        if key:
            save_key(key, staging / "key")
            write_text(staging / "commitment.txt", key.commitment + "\n")


def read_key(owner: Path, commitment: str | None = None) -> Key:
    """The key in what `protect` wrote, or in its `key/` alone, held to a published commitment."""
    folder = owner / "key" if (owner / "key").is_dir() else owner
    if not any((folder / name).exists() for name in ("key.json", "key.safetensors")):
        raise InputError(f"{owner} holds no key. Give --owner the folder that protect wrote.")
    key = load_key(folder)
    if commitment is not None and commitment.strip().lower() != key.commitment:
        raise InputError(
            f"The key in {folder} is not the one committed to: its commitment is "
            f"{key.commitment}. Give the key that protect wrote when it printed that commitment."
        )
    if folder != owner and (owner / "model" / "model.json").exists():
        about = read_description(owner / "model").get("about")
        if isinstance(about, dict) and about.get("commitment", key.commitment) != key.commitment:
            raise InputError(
                f"The key in {folder} belongs to another model than the one beside it. Put the "
                f"right key back, or pass --owner {folder} to use this key all the same."
            )
    return key
