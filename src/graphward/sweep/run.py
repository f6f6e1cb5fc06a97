"""A whole sweep: the search's trials, then every cell that the folder does not hold yet."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import sqrt
from pathlib import Path
from typing import Any

from graphward.core import progress
from graphward.core.arrays import digest
from graphward.core.files import write_text
from graphward.core.progress import duration
from graphward.core.records import Record
from graphward.execution.engine import Engine
from graphward.execution.executor import Executor
from graphward.execution.job import Job, batches
from graphward.execution.record_file import RECORDS, cell_id, read_records, stamp_of
from graphward.execution.store import RecordStore, open_store
from graphward.sweep.cell import Cell
from graphward.sweep.plan import CellJob, Planner, outdated
from graphward.sweep.replay import replay_spec
from graphward.sweep.search import Search

SEARCH, REPLAY = "search", "best.toml"


@dataclass(frozen=True)
class Sweep:
    """What a sweep holds and did. After a dry run there are only the counts.

    Attributes:
        cells: How many runs the spec asks for.
        trials: How many more runs its search for settings takes.
        reused: How many cells the folder already held.
        records: One record for each cell, in the spec's order.
        failed: The records of the cells and trials that failed.
    """

    cells: int
    trials: int
    reused: int
    records: list[Record] = field(default_factory=list, repr=False)
    failed: list[Record] = field(default_factory=list, repr=False)


def _left_of(batch: list[Job], finished: Mapping[str, Record]) -> list[Job]:
    """The jobs to run. A batch that was cut short trains again whole, to round as it did."""

    def is_needed(job: Job) -> bool:
        record = finished.get(job.id)
        if record is None:
            return True
        return record.cost.get("batch", 1) > 1 and stamp_of(record).get("bundle") == _id_of(batch)

    return [] if all(job.id in finished for job in batch) else list(filter(is_needed, batch))


def _id_of(batch: list[Job]) -> str:
    return digest([job.id for job in batch])


def _work(job: Job) -> float:
    """In proportion to a cell's usual time, which grows more slowly than its graph."""
    inputs = job.target.graph.inputs
    return sqrt(inputs.nodes + inputs.edges.shape[1])


def _fill(
    store: RecordStore,
    cells: list[CellJob],
    facts: Mapping[Cell, Any],
    planner: Planner,
    engine: Engine,
) -> int:
    """Run the cells that the store lacks, and return how many it had."""
    store.supersede(outdated(store.records, cells))
    finished = {each.id: record for each in cells if (record := store.finished(each.id))}
    by_id, every = {each.id: each for each in cells}, batches(cells)
    batch_of = {job.id: name for batch in every if (name := _id_of(batch)) for job in batch}
    waiting = [left for batch in every if (left := _left_of(batch, finished))]
    if waiting and finished:
        progress.say(f"{len(finished):,} of {len(cells):,} are already done.")
    total, started = sum(map(len, waiting)), time.monotonic()
    all_work, finished_work = sum(_work(job) for batch in waiting for job in batch), 0.0
    progress.report("Starting the workers", 0, total)
    for done, (job, end) in enumerate(engine.run(waiting), 1):
        cell = by_id[job.id]
        search = facts.get(cell.experiment, [])
        store.add(planner.stamped(cell, end.result.record, batch_of[job.id], search))
        finished_work += _work(job)
        seconds = (time.monotonic() - started) * max(all_work / finished_work - 1, 0)
        progress.report(f"{done:,} of {total:,} cells, about {duration(seconds)} left", done, total)
    return len(finished)


def count(cells: list[Cell], folder: Path | None, device: str) -> Sweep:
    """Count without running or writing. Graphs are read only if the folder holds records."""
    if folder is None or not (folder / RECORDS).exists():
        return Sweep(len(cells), len(Search(cells, lambda _: 1000).trials()), 0)
    planner = Planner(device)
    cells = planner.for_their_tasks(cells)
    search = Search(cells, lambda source: len(planner.graph(source).split.test))
    stored = {
        cell_id(record): record
        for path in (folder / RECORDS, folder / SEARCH / RECORDS)
        for record in (read_records(path) if path.exists() else [])
        if record.status != "failed"
    }
    trials = planner.plan_all(search.trials())
    if all(trial.id in stored for trial in trials):
        cells = [search.settle(cell, lambda c: stored[planner.plan(c).id])[0] for cell in cells]
    planned = planner.plan_all(cells)
    return Sweep(len(planned), len(trials), sum(each.id in stored for each in planned))


@contextmanager
def run_sweep(cells: list[Cell], folder: Path, executor: Executor) -> Iterator[Sweep]:
    """Run the sweep, and yield it while the folder is still locked."""
    planner = Planner(executor.device)
    cells = planner.for_their_tasks(cells)
    search = Search(cells, lambda source: len(planner.graph(source).split.test))
    planner.plan_all(cells)  # a graph that cannot be read stops the sweep before it starts
    trials = planner.plan_all(search.trials())
    with open_store(folder, cell_id) as store:
        with Engine(executor, folder=folder) as engine:
            tried: dict[str, Record] = {}
            if trials:
                progress.say(f"Searching: {len(trials):,} trials on validation nodes.")
                trial_store = engine.enter_context(open_store(folder / SEARCH, cell_id))
                _fill(trial_store, trials, {}, planner, engine)
                tried = {trial.id: trial_store.records[trial.id] for trial in trials}
            facts = dict(search.settle(cell, lambda c: tried[planner.plan(c).id]) for cell in cells)
            if trials:
                write_text(folder / SEARCH / REPLAY, replay_spec(c for c in facts if facts[c]))
            planned = planner.plan_all(facts)
            reused = _fill(store, planned, facts, planner, engine)
        records = [store.records[each.id] for each in planned]
        failed = [record for record in (*tried.values(), *records) if record.status == "failed"]
        yield Sweep(len(planned), len(trials), reused, records, failed)
