"""Join a Ray cluster, or start one that stays on this machine."""

import os
import secrets
import site
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from graphward.core.errors import InputError, RunError
from graphward.execution.processes import usable_cores

_FIX = "Start a cluster with `ray start --head`, and give its address as --address HOST:PORT."
_CONNECT_SECONDS = 10
_TOKEN = secrets.token_hex(32)  # one for the process, since Ray remembers the first that it meets


def require_ray() -> None:
    if find_spec("ray") is None:
        raise InputError("The Ray executor needs Ray. Install it: pip install ray.")


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def private_environment(home: Path) -> dict[str, str]:
    """Variables under which a new Ray head keeps to loopback and reports nothing.

    Even with usage reporting off, a head asks the clouds' metadata addresses where it runs,
    unless its home folder holds a cluster configuration. So it gets a home with an empty one.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # means loopback only, on every system
    }


def _check_reachable(address: str) -> None:
    """Ray itself would try a wrong address for many minutes."""
    if address == "auto":
        return
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        if not place.hostname or not place.port:
            raise ValueError
        socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise RunError(f"Nothing answers at {address} ({error}). {_FIX}") from None
    except ValueError:
        raise InputError(f"Cannot read the address {address!r}. Write it as HOST:PORT.") from None


@contextmanager
def session(address: str | None) -> Iterator[tuple[Any, dict[str, str]]]:
    """Yield the connected `ray` module, and the variables that its workers need.

    A connection that the caller made stays as it is. Without one, and without an address or
    $RAY_ADDRESS, a cluster of this machine alone lasts as long as the block.
    """
    address = address or os.environ.get("RAY_ADDRESS")
    options: dict[str, Any] = {"address": address, "logging_level": "ERROR"}
    variables = {}
    with ExitStack() as stack:
        if address in (None, "", "local"):
            variables = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            starting = private_environment(home)
            options |= {"address": "local", "include_dashboard": False, "num_cpus": usable_cores()}
        else:
            _check_reachable(address or "")
            starting = {}
        with _environment(starting):
            import ray

            if ray.is_initialized():
                variables = {}
            else:
                stack.callback(ray.shutdown)
                try:
                    ray.init(**options)
                except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                    raise RunError(f"Cannot start or join Ray: {error} {_FIX}") from None
        yield ray, variables
