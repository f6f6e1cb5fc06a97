"""`graphward.verify`."""

from pathlib import Path
from typing import Any, Unpack

from graphward.api.common import open_graph
from graphward.api.config.reading import configurable
from graphward.core import device as devices
from graphward.core import registry
from graphward.core.errors import InputError
from graphward.core.records import Record
from graphward.defenses.ownership.base import OwnershipDefense
from graphward.defenses.ownership.growth import key_on
from graphward.defenses.ownership.key import Key
from graphward.targets.options import SuspectOptions
from graphward.targets.resolve import open_service
from graphward.tracks.ownership.folder import read_key
from graphward.tracks.verify.claim import Claim
from graphward.tracks.verify.run import run_verify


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


@configurable
def verify(
    graph: Any = "demo",
    *,
    owner: str | Path,
    suspect: Any,
    commitment: str | None = None,
    as_arbiter: bool = False,
    send_real_rows: bool = False,
    defense: str | OwnershipDefense | None = None,
    seed: int | None = None,
    device: str = "cpu",
    config: str | Path | None = None,
    **options: Unpack[SuspectOptions],
) -> Record:
    """Test whether a model derives from one that `protect` wrote, with a p-value.

    Args:
        graph: The graph that `protect` was given, or what it has grown into.
        owner: The folder that `protect` wrote, which holds the key.
        suspect: A model folder, a torch module, a factory, a FILE.py:FACTORY or a URL.
        commitment: The published hash. The test stops unless the key has it.
        as_arbiter: Do not trust the owner. The key's arrays are made again from its secret, and the
            suspect must also stand out among some 240 models that are trained here.
        send_real_rows: Let rows of your graph go to the suspect's server.
        defense: Your own method, as a FILE.py:CLASS or an instance, if it made the key.
        seed: The seed that the owner trained from, if not 0. Some nulls then start from it too,
            which can only raise the p-value. Every other random choice comes from the key.
        device: `cpu`, `cuda` or `cuda:N`.
        config: A `graphward.toml` that gives the graph and its options, unless this call does.
        **options: How to read the graph and to load or reach the suspect. `graphward verify --help`
            describes each.

    Returns:
        A record with `metrics["p_value"]`, and the verdict and the null hypothesis in `details`.

    Raises:
        InputError: A file, a name or an argument cannot be used.
        RunError: The run could not finish.

    Example:
        >>> _ = graphward.protect("demo", out="owner", seed=0)
        >>> record = graphward.verify("demo", owner="owner", suspect="owner/model")
        >>> record.metrics["p_value"] < 0.01
        True
    """
    given = dict(options)
    if given.pop("expect", None) is not None:
        raise InputError("--expect checks your own model, and not a suspect. Leave it out.")
    key = read_key(Path(owner), commitment)
    method = _defense_of(key, defense)
    with devices.use(device):
        loaded = open_graph(graph, given, SuspectOptions)
        key_on(loaded, key, method.node_arrays)  # refuses before the suspect is reached
        service = open_service(loaded, suspect, given)
        name = str(suspect) if isinstance(suspect, str | Path) else type(suspect).__name__
        params = {"suspect": name}
        claim = Claim(loaded, method, key, seed)
        return run_verify(
            claim, service, send_real_rows=send_real_rows, as_arbiter=as_arbiter, params=params
        )
