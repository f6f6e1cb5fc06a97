"""Key folders: `key.json`, `key.safetensors` and `commitment.txt`.

`key.json` holds a salt and the hash of the arrays, so its own SHA-256 is a salted commitment to
all of the key, which anyone who is later shown the folder can check with `sha256sum`.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from safetensors import SafetensorError
from safetensors.numpy import load, save

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.core.files import write_bytes, write_text
from graphward.defenses.ownership.secret import Secret
from graphward.graph.labelled import Graph

FORMAT = 2
_FIX = "Restore the key folder from a copy: a key cannot be made again."


class Description(BaseModel):
    """The content of `key.json`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int
    defense: str
    settings: dict[str, Any]
    seeded: bool  # then anyone who knows the seed has the key
    threshold: float | None
    graph_name: str
    graph_fingerprint: str
    class_names: list[str]
    features: int
    salt: str = Field(repr=False)
    secret: str = Field(repr=False, pattern="^[0-9a-f]{64}$")
    arrays_sha256: str = Field(repr=False)


def _canonical(description: Any) -> bytes:
    return (json.dumps(description, indent=2, sort_keys=True) + "\n").encode()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _packed(arrays: Mapping[str, Array]) -> bytes:
    return save({name: np.array(values, order="C") for name, values in arrays.items()})


@dataclass(frozen=True, eq=False)
class Key:
    """What an owner keeps secret, to test a suspect with later.

    Attributes:
        about: The defense, its settings, the graph that the key is for, and the secret.
        arrays: What the defense kept in `Marked.arrays`.
    """

    about: Description
    arrays: Mapping[str, Array] = field(repr=False)

    @classmethod
    def seal(cls, secret: Secret, arrays: Mapping[str, Array], graph: Graph, **about: Any) -> "Key":
        description = Description(
            format=FORMAT,
            graph_name=graph.name,
            graph_fingerprint=graph.inputs.fingerprint,
            class_names=list(graph.class_names),
            features=graph.inputs.features,
            salt=secret.derive("salt", 16).hex(),
            secret=secret.value.hex(),
            arrays_sha256=_sha256(_packed(arrays)),
            **about,
        )
        return cls(description, arrays)

    @property
    def secret(self) -> Secret:
        return Secret(bytes.fromhex(self.about.secret))

    @property
    def commitment(self) -> str:
        """Safe to publish. It gives nothing away, and no other key has it."""
        return _sha256(_canonical(self.about.model_dump()))

    def check_graph(self, graph: Graph) -> None:
        """Refuse any graph but the very one that the key was made for."""
        if not is_made_on(self, graph):
            raise wrong_graph(self, graph, "other features or edges")
        if tuple(self.about.class_names) != graph.class_names:
            raise wrong_graph(self, graph, "other classes")

    def with_arrays(self, arrays: Mapping[str, Array]) -> "Key":
        """Another key, with its own commitment, of the same secret."""
        return Key(
            self.about.model_copy(update={"arrays_sha256": _sha256(_packed(arrays))}), arrays
        )


def is_made_on(key: Key, graph: Graph) -> bool:
    # The key of a private model is made on the graph without its edges.
    graphs = (graph.inputs, graph.inputs.without_edges())
    return any(key.about.graph_fingerprint == inputs.fingerprint for inputs in graphs)


def wrong_graph(key: Key, graph: Graph, difference: str) -> InputError:
    about = key.about
    return InputError(
        f"This key was made for the graph {about.graph_name} ({about.features:,} features, "
        f"{len(about.class_names)} classes), and {graph.name} as read now has {difference}. "
        "Give the graph and the reading flags that protect was given, or this graph's own key."
    )


def save_key(key: Key, folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True)
    write_bytes(folder / "key.safetensors", _packed(key.arrays), private=True)
    write_bytes(folder / "key.json", _canonical(key.about.model_dump()), private=True)
    write_text(folder / "commitment.txt", key.commitment + "\n", private=True)


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The key in {folder} is damaged: {cause}. {_FIX}")


def load_key(folder: Path) -> Key:
    try:
        stored = json.loads((folder / "key.json").read_bytes())
        version = stored["format"]
        if not (is_newer := version > FORMAT):
            commitment = (folder / "commitment.txt").read_text("utf-8-sig").strip()
            packed = (folder / "key.safetensors").read_bytes()
            about = Description.model_validate(stored)
    except PermissionError:
        raise InputError(f"Cannot read the key in {folder}. Run this as its owner.") from None
    except OSError as error:
        raise _damaged(folder, f"{Path(error.filename).name} cannot be read") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        # The parser's own message could quote the secret.
        raise _damaged(folder, "its description cannot be understood") from None
    if is_newer:
        raise InputError(
            f"The key in {folder} has format {version}, newer than {FORMAT}. Upgrade Graphward."
        )
    if _sha256(packed) != about.arrays_sha256:
        raise _damaged(folder, "key.safetensors is not the file that was saved")
    try:
        key = Key(about, load(packed))
    except SafetensorError:
        raise _damaged(folder, "key.safetensors cannot be understood") from None
    if key.commitment != commitment:
        raise _damaged(folder, "key.json does not match commitment.txt")
    return key
