"""Writing that loses nothing: whole files or none, and no overwriting unasked."""

import csv
import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from graphward.core.errors import InputError, RunError

_FORMULA_START = ("=", "+", "-", "@")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")


def _sibling(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")


def _cannot_write(path: Path, error: OSError) -> RunError:
    return RunError(f"Cannot write {path}: {error.strerror}. Free some space or choose another.")


def write_bytes(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace `path` atomically. A private file is readable by its owner only, from the start."""
    partial = _sibling(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if private else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        if partial.exists():
            partial.unlink()


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    write_bytes(path, text.encode(), private=private)


def write_json(path: Path, value: Any, *, private: bool = False) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    write_text(path, text + "\n", private=private)


def spreadsheet_safe(cell: Any) -> Any:
    """Escape text only where a spreadsheet would run it as a formula."""
    if not isinstance(cell, str) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    runs = cell.lstrip().startswith(_FORMULA_START) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if runs else cell


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], *, private: bool = False
) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(spreadsheet_safe, header))
    writer.writerows(map(spreadsheet_safe, row) for row in rows)
    write_text(path, text.getvalue(), private=private)


def check_output(folder: Path | str | None, *, overwrite: bool = False) -> None:
    """Refuse an unusable output folder now, before the work that would fill it."""
    if folder is None:
        return
    folder = Path(folder)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, not a folder. Choose another --out.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"The folder {existing} is read-only. Choose another --out.")
    if folder.exists() and not overwrite and any(folder.iterdir()):
        raise InputError(
            f"The output folder {folder} is not empty. Choose another --out, or pass --overwrite."
        )


@contextmanager
def output_folder(folder: Path | str, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a staging folder whose entries move to `folder` once all of them are written.

    Overwriting replaces entries of the same name and leaves the user's other files alone.
    """
    check_output(folder, overwrite=overwrite)
    folder = Path(folder).resolve()
    is_new = not folder.exists()
    staging = _sibling(folder if is_new else folder / "output")
    try:
        staging.mkdir(parents=True)
        yield staging
        if is_new:
            staging.rename(folder)
            return
        entries = list(staging.iterdir())
        replaced = staging / ".replaced"
        replaced.mkdir()
        for entry in entries:
            destination = folder / entry.name
            if destination.is_dir() or (entry.is_dir() and destination.exists()):
                destination.rename(replaced / entry.name)
            entry.replace(destination)
    except OSError as error:
        raise _cannot_write(folder, error) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
