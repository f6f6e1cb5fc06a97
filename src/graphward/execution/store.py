"""The append-only record store: one writer, whole lines, no duplicate."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

from filelock import FileLock, Timeout

from graphward.core.errors import InputError, RunError
from graphward.core.files import check_output, write_bytes
from graphward.core.records import Record
from graphward.execution.record_file import RECORDS, read_lines

SUPERSEDED = "superseded.jsonl"
LOCK = ".lock"
Key = Callable[[Record], str]


def _append(path: Path, content: bytes) -> None:
    """Add all of `content` to the file, or none of it."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        with suppress(OSError):
            os.truncate(path, size)
        raise RunError(
            f"Cannot write {path}: {error.strerror}. Free some space and run the same command "
            "again; it goes on where it stopped."
        ) from None


class RecordStore:
    """The records of one folder, by key. Get one from `open_store`."""

    def __init__(self, folder: Path, key: Key) -> None:
        self.path, self._key = folder / RECORDS, key
        self.records: dict[str, Record] = {}
        self._lines: dict[str, bytes] = {}
        if not self.path.exists():
            return
        for line, record in read_lines(self.path):
            if self._is_news(record):
                self.records[key(record)], self._lines[key(record)] = record, line + b"\n"
        if (whole := b"".join(self._lines.values())) != self.path.read_bytes():
            self._mend(whole)

    def _mend(self, whole: bytes) -> None:
        if self.path.read_bytes().startswith(whole):
            os.truncate(self.path, len(whole))  # needs no free space
        else:
            write_bytes(self.path, whole)

    def _is_news(self, record: Record) -> bool:
        return self.finished(self._key(record)) is None

    def finished(self, key: str) -> Record | None:
        """The record under `key`, unless there is none or its run failed."""
        record = self.records.get(key)
        return None if record is None or record.status == "failed" else record

    def add(self, record: Record) -> None:
        """Append a record, durably. It replaces a failed one, and never repeats a finished one."""
        if not self._is_news(record):
            return
        key, line = self._key(record), record.to_json().encode() + b"\n"
        self.supersede([key])
        _append(self.path, line)
        self.records[key], self._lines[key] = record, line

    def supersede(self, keys: Iterable[str]) -> None:
        """Move records that no longer hold to a file of their own, where no report reads them."""
        leaving = {key: self._lines[key] for key in keys if key in self._lines}
        if not leaving:
            return
        _append(self.path.with_name(SUPERSEDED), b"".join(leaving.values()))
        staying = {key: line for key, line in self._lines.items() if key not in leaving}
        write_bytes(self.path, b"".join(staying.values()))
        self._lines, self.records = staying, {key: self.records[key] for key in staying}


@contextmanager
def open_store(folder: Path | str, key: Key = attrgetter("id")) -> Iterator[RecordStore]:
    """Become the only writer of `folder`. The lock dies with the process, however that ends."""
    folder = Path(folder)
    check_output(folder, overwrite=True)
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it to end, or choose another --out."
        ) from None
    except OSError as error:
        raise RunError(f"Cannot write to {folder}: {error.strerror}. Choose another.") from None
    try:
        yield RecordStore(folder, key)
    finally:
        lock.release()
