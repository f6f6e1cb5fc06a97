"""Change several entries of a folder as one step, which a kill or a failure cannot leave half done.

New entries wait in a work folder, and the renames are listed there before the first is made. The
last rename completes the step. Short of that, `settle` undoes them, in this run or the next.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from graphward.core.errors import InputError

# In plain sight, since after a kill it can hold a model, a key or true edges.
WORK = "graphward-unfinished"
LOCK = ".graphward.lock"
_NEW, _OLD, _RENAMES = "new", "old", "renames.json"


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait for any other writer of `folder`, and settle its work folder before and after."""
    with FileLock(folder / LOCK):
        try:
            settle(folder)
            try:
                yield
            finally:
                settle(folder)
        finally:
            with suppress(OSError):
                (folder / LOCK).unlink()


def new_entries(folder: Path) -> Path:
    """Make the empty folder in which to write what `swap` then moves into `folder`."""
    (folder / WORK).mkdir(mode=0o700)
    for name in (_NEW, _OLD):
        (folder / WORK / name).mkdir()
    return folder / WORK / _NEW


def swap(folder: Path, names: Sequence[str], kept_as: Mapping[str, str]) -> None:
    """Remove the entries `names`, last first, and move in the new ones, first first.

    So an entry is never there without those before it. One in `kept_as` is renamed, not removed.
    """
    new, old = f"{WORK}/{_NEW}", f"{WORK}/{_OLD}"
    renames = [
        (name, kept_as.get(name, f"{old}/{name}"))
        for name in reversed(names)
        if (folder / name).exists()
    ]
    renames += [(f"{new}/{name}", name) for name in names if (folder / new / name).exists()]
    with (folder / WORK / _RENAMES).open("x", encoding="utf-8") as file:
        json.dump(renames, file)
        file.flush()
        os.fsync(file.fileno())
    for source, destination in renames:
        (folder / source).rename(folder / destination)


def _listed_renames(folder: Path) -> list[tuple[Path, Path]]:
    try:
        listed = json.loads((folder / WORK / _RENAMES).read_bytes())
    except (FileNotFoundError, ValueError):  # it stopped before the first rename
        return []
    return [(folder / source, folder / destination) for source, destination in listed]


def settle(folder: Path) -> None:
    """Undo the renames of a step that was cut short, and remove the work folder."""
    work = folder / WORK
    if not os.path.lexists(work):
        return
    if work.is_symlink() or not work.is_dir() or set(os.listdir(work)) - {_NEW, _OLD, _RENAMES}:
        raise InputError(f"Graphward needs the name {work}. Move it, or choose another --out.")
    renames = _listed_renames(folder)
    if renames and renames[-1][0].exists():
        for source, destination in reversed(renames):
            if destination.exists() and not os.path.lexists(source):
                destination.rename(source)
        if left := os.listdir(work / _OLD):
            raise InputError(
                f"An interrupted run moved {left[0]} to {work / _OLD}, and its place is taken. "
                f"Keep the one that you want, and delete {work}."
            )
    (work / _RENAMES).unlink(missing_ok=True)
    shutil.rmtree(work)
