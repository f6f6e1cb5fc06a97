"""What a worker does with a job, whichever executor it belongs to."""

import pickle
import traceback
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from graphward.core import device
from graphward.core.cost import measure
from graphward.core.errors import GraphwardError, RunError
from graphward.core.records import Record
from graphward.graph.labelled import Graph
from graphward.sweep.cell import Cell
from graphward.sweep.messages import Finished, Job, Message, Shared, Trained
from graphward.sweep.tracks import Bench, needs_target, run_cells, target_params, unscored
from graphward.targets.subject import local_subject, train_target

_MOST_SHARED_BYTES = 2**26  # larger work stays with the worker that did it
_MOST_STORED_BYTES = 2**22


def _is_portable(key: Any) -> bool:
    """Whether a key means the same in another process, as one that holds an object does not."""
    if isinstance(key, tuple):
        return all(map(_is_portable, key))
    if is_dataclass(key) and type(key).__eq__ is not object.__eq__:
        return all(map(_is_portable, vars(key).values()))
    return isinstance(key, str | int | float | None)


def _is_storable(value: Any) -> bool:
    is_numeric = type(value) is np.ndarray and value.dtype.kind in "biuf"
    return is_numeric and value.nbytes <= _MOST_STORED_BYTES


def _check_code(cells: Mapping[str, Cell]) -> None:
    for choice in {choice for cell in cells.values() for choice in cell.choices()}:
        if choice.changed({}).identity != choice.identity:
            raise RunError(
                f"The worker's {choice.name} is not the one that the sweep started with. Install "
                "the same code on every machine, and run the command again."
            )


def _failed(cell: Cell, cell_id: str, graph: Graph, error: BaseException) -> Record:
    if isinstance(error, GraphwardError):
        return unscored(cell, cell_id, graph, str(error))
    record = unscored(cell, cell_id, graph, f"{type(error).__name__}: {error}")
    record.details = {"traceback": "".join(traceback.format_exception(error))}
    return record


class Runner:
    """Keeps the last job's graph and target, since the next job usually has the same."""

    graph: Graph

    def __init__(self) -> None:
        self._bench: Bench | None = None
        self._subject_key = ""
        self._known: set[Hashable] = set()  # the shared work that the driver has

    def run(self, job: Job) -> Iterator[Message]:
        if job.graph is not None:
            self.graph = job.graph
        if self._bench is None or job.subject_key != self._subject_key:
            self._bench, self._subject_key, self._known = Bench(self.graph), job.subject_key, set()
        yield from self._attempt(job, self._bench, dict(job.cells))

    def _attempt(self, job: Job, bench: Bench, left: dict[str, Cell]) -> Iterator[Message]:
        """Run cells together. If that fails, run the rest one by one, to find whose fault it is."""
        try:
            with device.use(job.device):
                yield from self._prepare(job, bench, next(iter(left.values())))
                _check_code(left)
                for cell_id, record in run_cells(bench, dict(left)):
                    yield from self._new_work(bench)
                    del left[cell_id]
                    yield Finished(cell_id, record)
        except (Exception, SystemExit) as error:
            if len(left) == 1:
                ((cell_id, cell),) = left.items()
                yield Finished(cell_id, _failed(cell, cell_id, bench.graph, error))
                return
        else:
            return
        for cell_id, cell in left.items():
            yield from self._attempt(job, bench, {cell_id: cell})

    def _prepare(self, job: Job, bench: Bench, cell: Cell) -> Iterator[Trained]:
        if not needs_target(cell):
            return
        if bench.target is None:
            if (trained := job.target) is None:
                with measure() as cost:
                    model = train_target(bench.graph, cell.target.create(), cell.seed)
                yield (trained := Trained(model, cost))
            bench.target = local_subject(bench.graph, trained.model, target_params(cell))
            bench.target_cost = trained.cost
        for key in job.shared.keys() - bench.subject.cache.keys():
            bench.subject.cache[key] = pickle.loads(job.shared[key])
        self._known.update(job.shared)

    def _new_work(self, bench: Bench) -> Iterator[Shared]:
        work, entries = bench.target.cache if bench.target else {}, {}
        for key in work.keys() - self._known:
            self._known.add(key)
            if not _is_portable(key):
                continue
            with suppress(pickle.PicklingError, TypeError, AttributeError, RuntimeError):
                if len(content := pickle.dumps(work[key])) <= _MOST_SHARED_BYTES:
                    entries[key] = content
        if entries:
            yield Shared(entries, {key: work[key] for key in entries if _is_storable(work[key])})
