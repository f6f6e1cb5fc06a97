"""Carry out runs, side by side where that pays. A run that fails becomes a record that says so."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from itertools import groupby

import torch
from threadpoolctl import threadpool_limits

from graphward.auditing.runs import Outcome, Run
from graphward.auditing.workbench import Workbench
from graphward.core import device, progress
from graphward.core.cost import measure
from graphward.core.errors import GraphwardError, NotApplicableError

_inherited: Workbench | None = None  # set in a worker only


def usable_cores() -> int:
    """How many runs can go side by side here.

    Workers are forked, since they then share the graph and need not pickle the user's model. That
    is safe only on Linux and away from CUDA. Elsewhere one process uses torch's own threads.
    """
    if sys.platform != "linux" or device.current() != "cpu" or torch.cuda.is_available():
        return 1
    return 1 if multiprocessing.current_process().daemon else len(os.sched_getaffinity(0))


def attempt(bench: Workbench, run: Run) -> Outcome:
    try:
        # The audit's own bar stands for the whole, so a track's reports would only make it jump.
        with progress.listening(lambda *_: None, lambda _: None), measure() as cost:
            outcome = bench.perform(run)
        return replace(outcome, cost=cost)
    except NotApplicableError as error:
        return bench.without_result(run, "not_applicable", str(error))
    except GraphwardError as error:
        return bench.without_result(run, "failed", str(error))
    except Exception as error:  # a user's model can raise anything
        return bench.without_result(run, "failed", f"{type(error).__name__}: {error}")


def _in_turn(bench: Workbench, runs: Sequence[Run]) -> Iterator[Outcome]:
    stopped = None
    for run in runs:
        outcome = bench.without_result(run, "failed", stopped) if stopped else attempt(bench, run)
        # Without this, every later run would wait out its retries on a dead server.
        if not stopped and (fault := bench.server_fault()):
            stopped = f"Not tried, since the server had failed. {fault}"
        yield outcome


def _start_worker(bench: Workbench, lifeline: tuple[int, int]) -> None:
    global _inherited
    _inherited = bench
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(1)
    threadpool_limits(1)
    # The parent's streams may pass through a progress bar, whose lock was copied as it stood.
    sys.stdout = sys.stderr = open(2, "w", closefd=False)  # noqa: SIM115

    def end_with_parent() -> None:
        os.read(lifeline[0], 1)
        os._exit(0)

    os.close(lifeline[1])
    threading.Thread(target=end_with_parent, daemon=True).start()


def _work(batch: list[Run]) -> tuple[list[Outcome], list[tuple[str, type[Warning]]]]:
    assert _inherited is not None
    with warnings.catch_warnings(record=True) as caught:
        outcomes = [attempt(_inherited, run) for run in batch]
    return outcomes, [(str(warning.message), warning.category) for warning in caught]


def _side_by_side(bench: Workbench, runs: Sequence[Run], workers: int) -> Iterator[Outcome]:
    lifeline = os.pipe()  # workers end when it closes, even if this process is killed
    forking = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, forking, _start_worker, (bench, lifeline))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            batches = groupby(runs, lambda run: run.batch)
            futures = [pool.submit(_work, list(batch)) for _, batch in batches]
        for future in as_completed(futures):
            outcomes, caught = future.result()
            for message, category in dict.fromkeys(caught):
                warnings.warn(message, category, stacklevel=1)
            yield from outcomes
        pool.shutdown()
    finally:
        for end in lifeline:
            os.close(end)
        pool.shutdown(cancel_futures=True)


def execute(bench: Workbench, runs: Sequence[Run], workers: int) -> Iterator[Outcome]:
    """The outcome of every run, in any order."""
    waiting = dict.fromkeys(runs)
    if workers > 1 and len(runs) > 1:
        try:
            for outcome in _side_by_side(bench, runs, workers):
                del waiting[outcome.run]
                yield outcome
        except BrokenProcessPool:
            progress.say("A worker ended early, perhaps for lack of memory. Going on without them.")
    yield from _in_turn(bench, list(waiting))
