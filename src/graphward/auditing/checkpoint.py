"""Finished runs, kept inside the output folder until the audit is whole, so that it can resume."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from graphward.auditing.runs import Outcome, Run
from graphward.core.files import check_output, write_bytes
from graphward.core.records import Record
from graphward.execution.store import RecordStore, open_store

UNFINISHED = ".unfinished"


def holds_no_results(folder: Path) -> bool:
    """Whether `folder` is absent, empty, or holds nothing but an interrupted audit."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(entry.name == UNFINISHED for entry in folder.iterdir())


def check_audit_output(folder: Path, *, overwrite: bool) -> None:
    check_output(folder, overwrite=overwrite or holds_no_results(folder))


def _key(record: Record) -> str:
    return str((record.model_extra or {}).get("audit", {}).get("key"))


class Checkpoint:
    """Without a store it keeps nothing."""

    def __init__(self, store: RecordStore | None, context: Any) -> None:
        self._store, self._context = store, context

    def recall(self, run: Run) -> Outcome | None:
        key = run.key(self._context)
        if self._store is None or (record := self._store.finished(key)) is None:
            return None
        if not (record.model_extra or {})["audit"].get("has_edges"):
            return Outcome(run, record)
        try:
            return Outcome(run, record, np.load(self._store.path.with_name(f"{key}.npy")))
        except (OSError, ValueError, EOFError):
            self._store.supersede([key])
            return None

    def keep(self, outcome: Outcome) -> Outcome:
        """Store an outcome, and return it with its place in the audit written in its record."""
        run, key = outcome.run, outcome.run.key(self._context)
        place = {
            "key": key,
            "question": run.question,
            "defense": run.defense and str(run.defense),
            "has_edges": outcome.found is not None,
            **outcome.cost,
        }
        record = Record.model_validate({**outcome.record.to_dict(), "audit": place})
        if self._store is not None:
            if outcome.found is not None:
                content = io.BytesIO()
                np.save(content, outcome.found)
                path = self._store.path.with_name(f"{key}.npy")
                write_bytes(path, content.getvalue(), private=True)
            self._store.add(record)
        return Outcome(run, record, outcome.found)


@contextmanager
def open_checkpoint(out: Path | None, context: Any) -> Iterator[Checkpoint]:
    if out is None:
        yield Checkpoint(None, context)
        return
    with open_store(out / UNFINISHED, _key) as store:
        yield Checkpoint(store, context)


def discard_checkpoint(out: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(out / UNFINISHED)
