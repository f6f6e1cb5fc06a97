"""Join a Ray cluster, or start one that stays on this machine."""

import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from graphward.core.errors import InputError, RunError
from graphward.execution.processes import usable_cores

_FIX = "Start a cluster with `ray start --head`, and give its address as --address HOST:PORT."
_CONNECT_SECONDS = 10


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


def _in_effect(address: str | None) -> str:
    """The address that Ray would use, for which `auto` yields to the environment."""
    from_environment = os.environ.get("RAY_ADDRESS") if address in (None, "", "auto") else None
    return from_environment or address or "local"


def refuse_client(address: str | None) -> None:
    """Ray Client lacks the streamed results that the executor's actors send."""
    fix = "Run on a machine of the cluster, with the head's own HOST:PORT (port 6379 by default)"
    if "://" in _in_effect(address):
        source = "--address" if _in_effect(address) == address else "$RAY_ADDRESS"
        raise InputError(f"{source} is a Ray Client address (ray://), which cannot be used. {fix}.")
    client = sys.modules.get("ray.util.client")
    if client and client.ray.is_connected():
        raise InputError(
            "This process is connected through Ray Client (ray://), which cannot be used. Call "
            f"ray.shutdown(). {fix}."
        )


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
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # means loopback only, on every system
    }


def _forget_token(ray: Any) -> None:
    """Ray keeps the first token that it meets, which a later cluster would refuse."""
    if loader := getattr(ray._raylet, "AuthenticationTokenLoader", None):  # early releases lack it
        loader.instance().reset_cache()


@contextmanager
def _starting_privately(ray: Any, home: Path) -> Iterator[None]:
    # Ray read the variable for loopback when it was imported. No argument stands in for it, since
    # a node address of 127.0.0.1 is replaced by the machine's outward one.
    constants = ray._private.ray_constants
    before, constants.ENABLE_RAY_CLUSTER = constants.ENABLE_RAY_CLUSTER, False
    _forget_token(ray)
    try:
        with _environment(private_environment(home)):
            yield
    finally:
        constants.ENABLE_RAY_CLUSTER = before


def _check_reachable(address: str) -> None:
    """Ray itself would try a wrong address for many minutes."""
    if address == "auto":
        return
    try:
        place = urlsplit(f"//{address}")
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
    refuse_client(address)
    address = _in_effect(address)
    if address != "local":
        _check_reachable(address)
    import ray

    if ray.is_initialized():
        yield ray, {}
        return
    options: dict[str, Any] = {"address": address, "logging_level": "ERROR"}
    variables = {}
    starting: AbstractContextManager[None] = nullcontext()
    with ExitStack() as stack:
        if address == "local":
            variables = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))
            home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            starting = _starting_privately(ray, home)
            options |= {"include_dashboard": False, "num_cpus": usable_cores()}
            stack.callback(_forget_token, ray)
        stack.callback(ray.shutdown)
        try:
            with starting:
                ray.init(**options)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise RunError(f"Cannot start or join Ray: {error} {_FIX}") from None
        yield ray, variables
