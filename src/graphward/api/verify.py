"""`graphward.verify`."""

from pathlib import Path
from typing import Any, Unpack

from graphward.api.common import open_graph
from graphward.core import device as devices
from graphward.core import registry
from graphward.core.errors import InputError
from graphward.core.records import Record
from graphward.defenses.ownership.base import OwnershipDefense
from graphward.defenses.ownership.key import Key
from graphward.targets.options import SuspectOptions
from graphward.targets.resolve import open_service
from graphward.tracks.ownership.folder import read_key
from graphward.tracks.verify.run import Claim, run_verify


def _defense_of(key: Key, given: str | OwnershipDefense | None) -> OwnershipDefense:
    name = key.about.defense
    # A key never names a file to run.
    if given is None and name not in registry.entries("ownership"):
        raise InputError(
            f"The key was made by {name}, which is not an installed method. Give its class as "
            "--defense FILE.py:CLASS."
        )
    defense = registry.create("ownership", name if given is None else given)
    if registry.name_of(defense) != name:
        raise InputError(f"The key was made by {name}. Leave out --defense, or give that method.")
    return defense.changed(key.about.settings)


def verify(
    graph: Any,
    *,
    owner: str | Path,
    suspect: Any,
    commitment: str | None = None,
    send_real_rows: bool = False,
    defense: str | OwnershipDefense | None = None,
    seed: int | None = None,
    device: str = "cpu",
    **options: Unpack[SuspectOptions],
) -> Record:
    """Test whether `suspect`, any MODEL, derives from the model that `owner` holds the key of.

    `metrics["p_value"]` is the result, and `details` has the verdict and the null hypothesis.
    `seed` only labels the record: every random choice comes from the key.
    """
    given = dict(options)
    if given.pop("expect", None) is not None:
        raise InputError("--expect checks your own model, and not a suspect. Leave it out.")
    key = read_key(Path(owner), commitment)
    method = _defense_of(key, defense)
    with devices.use(device):
        loaded = open_graph(graph, given, SuspectOptions)
        key.check_graph(loaded)
        service = open_service(loaded, suspect, given)
        name = str(suspect) if isinstance(suspect, str | Path) else type(suspect).__name__
        params = {"suspect": name}
        claim = Claim(loaded, method, key, seed)
        return run_verify(claim, service, send_real_rows=send_real_rows, params=params)
