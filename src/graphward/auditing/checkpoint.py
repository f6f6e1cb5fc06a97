"""Finished runs, kept inside the output folder until the audit is whole, so that it can resume."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

from graphward.auditing.steps import Outcome, Step
from graphward.core.files import check_output, write_bytes
from graphward.core.records import Record
from graphward.core.renames import LOCK, WORK
from graphward.core.signatures import Layout
from graphward.execution.messages import Finished
from graphward.execution.store import RecordStore, open_store

UNFINISHED = ".unfinished"
_REPORTING = "reporting"
_KEPT_FILE = re.compile(
    rf"\.?(lock|{_REPORTING}|(records|superseded)\.jsonl|[0-9a-f]{{20}}\.npy)(\.\w+\.part)?"
)


def holds_no_results(folder: Path) -> bool:
    """Whether `folder` is absent, empty, or holds nothing but an interrupted audit."""
    if not os.path.exists(folder) or os.path.exists(folder / UNFINISHED / _REPORTING):
        return True
    try:
        return set(os.listdir(folder)) <= {UNFINISHED, WORK, LOCK}
    except OSError:
        return False


def check_audit_output(folder: Path, layout: Layout, *, overwrite: bool) -> None:
    kept = {f"{UNFINISHED}/": lambda path: _KEPT_FILE.fullmatch(path.name) is not None}
    check_output(folder, {**layout, **kept}, overwrite=overwrite or holds_no_results(folder))


def _key(record: Record) -> str:
    return str((record.model_extra or {}).get("audit", {}).get("key"))


class Checkpoint:
    """Saves finished runs so that an audit can resume. Does nothing without a store."""

    def __init__(self, store: RecordStore | None) -> None:
        self._store = store

    def recall(self, step: Step, key: str) -> Outcome | None:
        if self._store is None or (record := self._store.finished(key)) is None:
            return None
        if not (record.model_extra or {})["audit"].get("has_edges"):
            return Outcome(step, record)
        try:
            return Outcome(step, record, np.load(self._store.path.with_name(f"{key}.npy")))
        except (OSError, ValueError, EOFError):
            self._store.supersede([key])
            return None

    def keep(self, step: Step, end: Finished) -> Outcome:
        """Store a job's end, and return it with its place in the audit written in its record."""
        record, found = end.result
        place = {
            "key": end.job_id,
            "question": step.question,
            "defense": step.remedy and str(step.remedy),
            "has_edges": found is not None,
            **end.cost,
        }
        record = Record.model_validate({**record.to_dict(), "audit": place})
        if self._store is not None:
            if found is not None:
                content = io.BytesIO()
                np.save(content, found)
                path = self._store.path.with_name(f"{end.job_id}.npy")
                write_bytes(path, content.getvalue(), private=True)
            self._store.add(record)
        return Outcome(step, record, found)


@contextmanager
def open_checkpoint(out: Path | None) -> Iterator[Checkpoint]:
    with open_store(out / UNFINISHED, _key) if out else nullcontext() as store:
        yield Checkpoint(store)


@contextmanager
def reporting(out: Path, *, keep_runs: bool) -> Iterator[None]:
    """Surrounds the writing of the report, so that the same command resumes after a kill in it."""
    mark = out / UNFINISHED / _REPORTING
    write_bytes(mark, b"")
    yield
    with suppress(OSError):
        for path in () if keep_runs else set(mark.parent.iterdir()) - {mark}:
            if _KEPT_FILE.fullmatch(path.name):
                path.unlink()
        mark.unlink()
        mark.parent.rmdir()
