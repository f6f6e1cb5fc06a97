"""Writing that loses nothing: whole files or none, and no overwriting unasked."""

import csv
import io
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

from graphward.core.errors import InputError, RunError
from graphward.core.renames import LOCK, WORK, new_entries, sole_writer, swap
from graphward.core.signatures import Layout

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


def _refuse_foreign(folder: Path, layout: Layout) -> None:
    for name, is_ours in layout.items():
        entry, is_folder = folder / name, name.endswith("/")
        if not os.path.lexists(entry):
            continue
        if entry.is_symlink() or entry.is_dir() != is_folder:
            raise _foreign(entry)
        inside = [entry, *sorted(entry.rglob("*"))] if is_folder else [entry]
        for path in inside:
            if path.is_dir() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                raise InputError(
                    f"The folder {path} is read-only or unreadable, so it cannot be replaced. "
                    "Change its permissions, or choose another --out."
                )
        for path in inside[is_folder:]:
            if path.is_symlink() or not (path.is_file() or path.is_dir()) or not is_ours(path):
                raise _foreign(path)


def _foreign(path: Path) -> InputError:
    what = "a symbolic link" if path.is_symlink() else "not as Graphward wrote it"
    return InputError(
        f"{path} is {what}, and --overwrite replaces only Graphward's own files. Move it, or "
        "choose another --out."
    )


def _check_contents(folder: Path, layout: Layout, overwrite: bool) -> None:
    if set(os.listdir(folder)) - {LOCK, WORK} and not overwrite:
        raise InputError(
            f"The output folder {folder} is not empty. Choose another --out, or pass --overwrite."
        )
    _refuse_foreign(folder, layout)


def check_output(
    folder: Path | str | None, layout: Layout | None = None, *, overwrite: bool = False
) -> None:
    """Refuse an unusable output folder now, before the work that would fill it with `layout`."""
    if folder is None:
        return
    folder = Path(folder)
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file, not a folder. Choose another --out.")
        if not os.access(existing, os.W_OK):
            raise InputError(f"The folder {existing} is read-only. Choose another --out.")
        if folder.exists():
            with sole_writer(folder) if os.path.lexists(folder / WORK) else nullcontext():
                _check_contents(folder, layout or {}, overwrite)
    except OSError as error:
        raise InputError(
            f"Cannot use {error.filename or folder}: {error.strerror}. Check its permissions, or "
            "choose another --out."
        ) from None


def _unused_name(folder: Path, stem: str) -> str:
    names = (f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not os.path.lexists(folder / name))


@contextmanager
def output_folder(
    folder: Path | str,
    layout: Layout | None = None,
    *,
    overwrite: bool = False,
    kept: Sequence[str] = (),
) -> Iterator[Path]:
    """Yield a staging folder whose entries move to `folder` together, once all are written.

    Earlier entries of `layout` go, whether or not they are written anew, except that those in
    `kept` become `earlier-NAME-N`. The user's other files stay.
    """
    check_output(folder, layout, overwrite=overwrite)
    folder, layout = Path(folder).resolve(), layout or {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with sole_writer(folder):
            staging = new_entries(folder)
            yield staging
            listed = [name.rstrip("/") for name in layout]
            unlisted = sorted(set(os.listdir(staging)) - set(listed))
            # Once more, since another run or the user may have written there meanwhile.
            _check_contents(
                folder, dict.fromkeys(unlisted, lambda _: False) | {**layout}, overwrite
            )
            kept_as = {name: _unused_name(folder, f"earlier-{name}") for name in kept}
            swap(folder, [*unlisted, *listed], kept_as)
    except OSError as error:
        raise _cannot_write(folder, error) from None
