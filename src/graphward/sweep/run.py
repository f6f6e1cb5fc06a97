"""A whole sweep: the search's trials, then every cell that the folder does not hold yet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphward.core import progress
from graphward.core.files import write_text
from graphward.core.records import Record
from graphward.execution.record_file import RECORDS, cell_id, read_records
from graphward.execution.store import RecordStore, open_store
from graphward.execution.target_cache import Targets
from graphward.sweep.bundles import bundles, left_of
from graphward.sweep.cell import Cell, Planned
from graphward.sweep.driver import Driver
from graphward.sweep.messages import Worker
from graphward.sweep.plan import Planner, outdated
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


@dataclass(frozen=True)
class Executor:
    workers: Callable[[], AbstractContextManager[Sequence[Worker]]]
    retries: int


class _Running:
    """Starts the executor on first need: a finished sweep starts nothing."""

    def __init__(self, executor: Executor, planner: Planner, folder: Path, stack: ExitStack):
        self._executor, self._planner, self._folder, self._stack = executor, planner, folder, stack
        self._driver: Driver | None = None

    def fill(self, store: RecordStore, cells: list[Planned], facts: Mapping[Cell, Any]) -> int:
        """Run the cells that the store lacks, and return how many it had."""
        store.supersede(outdated(store.records, cells))
        finished = {each.id: record for each in cells if (record := store.finished(each.id))}
        bundled = bundles(cells)
        bundle_of = {planned.id: bundle.id for bundle in bundled for planned in bundle.cells}

        def keep(planned: Planned, record: Record) -> None:
            search = facts.get(planned.cell, [])
            store.add(self._planner.stamped(planned, record, bundle_of[planned.id], search))

        if jobs := [job for bundle in bundled if (job := left_of(bundle, finished))]:
            if finished:
                progress.say(f"{len(finished):,} of {len(cells):,} are already done.")
            self._started().run(jobs, keep)
        return len(finished)

    def _started(self) -> Driver:
        if self._driver is None:
            workers = self._stack.enter_context(self._executor.workers())
            driver = Driver(workers, Targets(self._folder), self._executor.retries)
            self._driver = self._stack.enter_context(closing(driver))
        return self._driver


def count(cells: list[Cell], folder: Path | None, device: str) -> Sweep:
    """Count without running or writing. Graphs are read only if the folder holds records."""
    if folder is None or not (folder / RECORDS).exists():
        return Sweep(len(cells), len(Search(cells, lambda _: 1000).trials()), 0)
    planner = Planner(device)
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
def run_sweep(cells: list[Cell], folder: Path, executor: Executor, device: str) -> Iterator[Sweep]:
    """Run the sweep, and yield it while the folder is still locked."""
    planner = Planner(device)
    search = Search(cells, lambda source: len(planner.graph(source).split.test))
    planner.plan_all(cells)  # a graph that cannot be read stops the sweep before it starts
    trials = planner.plan_all(search.trials())
    with open_store(folder, cell_id) as store:
        with ExitStack() as stack:
            running = _Running(executor, planner, folder, stack)
            tried: dict[str, Record] = {}
            if trials:
                progress.say(f"Searching: {len(trials):,} trials on validation nodes.")
                trial_store = stack.enter_context(open_store(folder / SEARCH, cell_id))
                running.fill(trial_store, trials, {})
                tried = {trial.id: trial_store.records[trial.id] for trial in trials}
            facts = dict(search.settle(cell, lambda c: tried[planner.plan(c).id]) for cell in cells)
            if trials:
                write_text(folder / SEARCH / REPLAY, replay_spec(c for c in facts if facts[c]))
            planned = planner.plan_all(facts)
            reused = running.fill(store, planned, facts)
        records = [store.records[each.id] for each in planned]
        failed = [record for record in (*tried.values(), *records) if record.status == "failed"]
        yield Sweep(len(planned), len(trials), reused, records, failed)
