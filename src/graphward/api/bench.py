"""`graphward.bench`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphward.core.errors import InputError
from graphward.core.files import check_output
from graphward.execution.executor import Executor
from graphward.reporting.results.folder import check_report, write_report
from graphward.sweep.run import Sweep, count, run_sweep
from graphward.sweep.spec import read_spec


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
    chosen = Executor(
        name=executor,
        workers=workers,
        threads=threads,
        address=address,
        gpu_share=gpu_share,
        device=device,
    )
    cells = read_spec(spec)
    folder = None if out is None else Path(out).expanduser()
    if dry_run:
        return count(cells, folder, device)
    if folder is None:
        raise InputError("A sweep needs a folder for its records. Give --out, or --dry-run.")
    check_output(folder, overwrite=True)
    if report:
        check_report(folder)
    with run_sweep(cells, folder, chosen) as sweep:
        if report:
            write_report(folder, folder)
    return sweep
