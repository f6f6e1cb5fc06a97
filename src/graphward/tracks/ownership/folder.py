"""The folder that `protect` writes: `model/` to deploy, `key/` to keep, and two public files."""

import re
from dataclasses import replace
from pathlib import Path

from graphward.core.errors import InputError, readable
from graphward.core.files import output_folder, write_text
from graphward.core.records import Record
from graphward.core.renames import WORK
from graphward.core.signatures import Layout, is_record, json_with
from graphward.defenses.ownership.key import Key, load_key, save_key
from graphward.models.folder import is_of_model, read_description
from graphward.targets.folders import write_model
from graphward.targets.subject import Subject


def _is_of_deployed(path: Path) -> bool:
    # `train --out model` leaves its record beside the model.
    return is_of_model(path) or (path.name == "record.json" and is_record(path))


def _is_of_key(path: Path) -> bool:
    is_key = json_with("format", "defense", "salt", "secret")(path.with_name("key.json"))
    return is_key and path.name in ("key.json", "key.safetensors", "commitment.txt")


def _is_commitment(path: Path) -> bool:
    digest = re.fullmatch(rb"([0-9a-f]{64})\r?\n", path.read_bytes())
    others = (path.with_name("record.json"), path.with_name("key") / path.name)
    return digest is not None and any(
        other.is_file() and digest[1] in other.read_bytes() for other in others
    )


def owner_layout(*, has_key: bool) -> Layout:
    """`model/` is last, so that it is never there without its key."""
    of_key = {"key/": _is_of_key, "commitment.txt": _is_commitment} if has_key else {}
    return {**of_key, "record.json": is_record, "model/": _is_of_deployed}


def write_owner(
    folder: Path, deployed: Subject, record: Record, key: Key | None, *, overwrite: bool = False
) -> None:
    assert deployed.model is not None
    about, heritage = {"commitment": key.commitment} if key else {}, deployed.heritage
    if key and key.about.seeded:
        heritage = replace(heritage, for_deployment=False)
    layout = owner_layout(has_key=key is not None)
    # A key cannot be made again, and copies of the earlier model may be out there.
    with output_folder(folder, layout, overwrite=overwrite, kept=["key"]) as staging:
        write_model(deployed.model, staging / "model", deployed.graph, heritage, **about)
        write_text(staging / "record.json", record.to_json() + "\n")
        if key:
            save_key(key, staging / "key")
            write_text(staging / "commitment.txt", key.commitment + "\n")


def _key_folder(owner: Path) -> Path:
    folder = owner / "key" if (owner / "key").is_dir() else owner
    if any((folder / name).exists() for name in ("key.json", "key.safetensors")):
        return folder
    if (owner / WORK).exists():
        raise InputError(
            f"protect was interrupted in {owner}. Run it again, or give --owner the last "
            "earlier-key-N folder there, which holds the key that it was replacing."
        )
    raise InputError(f"{owner} holds no key. Give --owner the folder that protect wrote.")


@readable()
def read_key(owner: Path, commitment: str | None = None) -> Key:
    """The key in what `protect` wrote, or in its `key/` alone, held to a published commitment."""
    folder = _key_folder(owner)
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
