"""`graphward.report`."""

from math import isfinite
from pathlib import Path

from graphward.core.errors import InputError
from graphward.core.files import check_output
from graphward.reporting.results.folder import write_report


def report(
    folder: str | Path,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    price_per_hour: float | None = None,
    price_per_query: float | None = None,
) -> Path:
    """Write the leaderboard, tables and figures of a sweep's records.

    Args:
        folder: A folder with `records.jsonl`, or that file.
        out: The folder to write, by default the records' own. An earlier report there is replaced.
        overwrite: Also replace files of the same name that no report wrote.
        price_per_hour: The price of an hour's work, to show costs in money.
        price_per_query: The price of one query.

    Returns:
        The path of the leaderboard's page.

    Raises:
        InputError: A file, a name or an argument cannot be used.
    """
    for price in (price_per_hour, price_per_query):
        if price is not None and not (isfinite(price) and price >= 0):
            raise InputError(f"A price is {price}. Use a number from zero up.")
    source = Path(folder).expanduser()
    beside = source.parent if source.is_file() else source
    destination = beside if out is None else Path(out).expanduser()
    check_output(destination, overwrite=True)
    return write_report(source, destination, (price_per_hour, price_per_query), overwrite=overwrite)
