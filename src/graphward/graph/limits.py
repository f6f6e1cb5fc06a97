"""Sizes past which a file is refused, checked before anything is allocated for it."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphward.core.errors import InputError
from graphward.core.memory import require

MOST = {"nodes": 200_000_000, "edges": 2_000_000_000, "features": 10_000_000, "classes": 10_000}
_SMALLER = "Audit a part of the graph, or use a machine with more memory."
_BYTES_EACH = {"nodes": 200, "edges": 100}
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def check_size(origin: object, **sizes: int) -> None:
    for what, size in sizes.items():
        if size > MOST[what]:
            raise InputError(
                f"{origin} has {size:,} {what}, and the limit is {MOST[what]:,}. Check that its "
                f"{what} are numbered from 0 without large gaps, or use fewer."
            )
    check_memory(origin, sum(_BYTES_EACH.get(what, 0) * size for what, size in sizes.items()))


def check_memory(origin: object, needed_bytes: float) -> None:
    require(needed_bytes, f"Reading {origin}", _SMALLER)


def check_archive(path: Path, growth: float) -> None:
    """Refuse a zip archive whose unpacked size, times `growth`, cannot fit in memory."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_memory(path, growth * sum(entry.file_size for entry in archive.infolist()))


@contextmanager
def reading(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a sentence. `also` are its own error types."""
    complaints: tuple[type[Exception], ...] = (*_DAMAGE, OSError, MemoryError, *also)
    try:
        yield
    except InputError:
        raise
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the file.") from None
    except complaints as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot read {path} as {kind}: {reason}. It is damaged or of another kind, so save "
            "it again."
        ) from error
