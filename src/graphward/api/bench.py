"""`graphward.bench`."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from graphward.core import device as devices
from graphward.core.errors import InputError, unknown
from graphward.core.files import check_output
from graphward.execution.cluster import ray_workers
from graphward.execution.cluster_session import require_ray
from graphward.execution.processes import process_workers
from graphward.reporting.results.folder import check_report, write_report
from graphward.sweep.run import Executor, Sweep, count, run_sweep
from graphward.sweep.spec import read_spec

_RAY_RETRIES = 2  # machines of a cluster come and go; a local worker dies of its cell


def _executor(
    name: str,
    workers: int | None,
    threads: int,
    address: str | None,
    gpu_share: float | None,
    device: str,
) -> Executor:
    for what, number in (("workers", workers), ("threads", threads)):
        if number is not None and number < 1:
            raise InputError(f"The number of {what} is {number}. Use at least 1.")
    if name == "processes":
        if address is not None or gpu_share is not None:
            raise InputError("An address and a GPU share are for a cluster. Add --executor ray.")
        devices.check(device)
        return Executor(lambda: nullcontext(process_workers(workers, threads, device)), retries=0)
    if name != "ray":
        raise unknown("executor", name, ("processes", "ray"))
    if device not in ("cpu", "cuda"):
        raise InputError(f"Ray gives each worker its GPU. Use --device cuda or cpu, not {device}.")
    if gpu_share is not None and (device == "cpu" or not 0 < gpu_share <= 1):
        raise InputError("A GPU share is above 0 and at most 1, and goes with --device cuda.")
    require_ray()
    share = 0 if device == "cpu" else gpu_share or 1
    return Executor(lambda: ray_workers(workers, threads, share, address), _RAY_RETRIES)


def bench(
    spec: str | Path | Mapping[str, Any],
    *,
    out: str | Path | None = None,
    executor: str = "processes",
    workers: int | None = None,
    threads: int = 1,
    address: str | None = None,
    gpu_share: float | None = None,
    device: str = "cpu",
    dry_run: bool = False,
    report: bool = True,
) -> Sweep:
    """Run every cell of a spec that `out` does not hold yet, then write the report there.

    Args:
        spec: A TOML file, the name of a built-in spec, or the same tables as a dict.
        out: The folder for the records and the report. Only a dry run can do without one.
        executor: `processes` or `ray`.
        workers: How many cells run side by side. By default, as many as fit.
        threads: Threads of each worker.
        address: The head of a Ray cluster, as HOST:PORT. None starts Ray on this machine.
        gpu_share: With Ray, the share of a GPU that each worker takes.
        device: `cpu`, `cuda` or `cuda:N`.
        dry_run: Only check the spec and count its cells.
        report: Write the tables and figures at the end.

    Returns:
        The counts and the records. A cell that fails raises nothing: its record is in `failed`.

    Raises:
        InputError: A file, a name or an argument cannot be used.

    Example:
        >>> spec = {"inversion": {"datasets": "demo", "attacks": "prior", "seeds": [0, 1]}}
        >>> graphward.bench(spec, dry_run=True).cells
        2
    """
    chosen = _executor(executor, workers, threads, address, gpu_share, device)
    cells = read_spec(spec)
    folder = None if out is None else Path(out).expanduser()
    if dry_run:
        return count(cells, folder, device)
    if folder is None:
        raise InputError("A sweep needs a folder for its records. Give --out, or --dry-run.")
    check_output(folder, overwrite=True)
    if report:
        check_report(folder)
    with run_sweep(cells, folder, chosen, device) as sweep:
        if report:
            write_report(folder, folder)
    return sweep
