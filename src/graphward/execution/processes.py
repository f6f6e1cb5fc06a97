"""The default pool: one process for each core of this machine.

A ready-made executor cannot say which job killed a worker, and then drops every other job too. So
each worker is a process of loky's or of multiprocessing's, with a pipe of its own.
"""

import multiprocessing
import pickle
import signal
import sys
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import loky
import torch
from loky.backend import get_context

from graphward.execution.messages import Batch, Died, Message
from graphward.execution.serve import serve
from graphward.targets.subject import Subject

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


def usable_cores() -> int:
    """The cores that this process may use, which in a container are fewer than the machine's."""
    return int(loky.cpu_count())


def can_fork() -> bool:
    """A fork shares the graph and need not pickle a user's model. It is safe only without CUDA."""
    return sys.platform == "linux" and not torch.cuda.is_available()


def _ending(status: int) -> str:
    if status >= 0:
        return f"The worker's process ended with status {status}."
    hint = (
        " The system does that when memory runs out; try fewer --workers." if status == -9 else ""
    )
    return (
        f"The worker's process was ended by signal {-status} ({signal.strsignal(-status)}).{hint}"
    )


class ProcessPool:
    """Workers are forked to inherit a `given` target, and are otherwise fresh interpreters."""

    def __init__(self, size: int, threads: int, given: Subject | None) -> None:
        self.size, self._threads, self._given = size, threads, given
        self._workers: dict[Connection, tuple[int, Any]] = {}

    def start(self, worker: int) -> None:
        ours, theirs = multiprocessing.Pipe()
        if self._given is None:
            # Unlike multiprocessing's spawn, loky does not run the caller's script again.
            arguments, env = (theirs, self._threads, None, None), thread_limits(self._threads)
            process = get_context("loky").Process(target=serve, args=arguments, env=env)
        else:
            inherited = (theirs, self._threads, self._given, ours)
            process = multiprocessing.get_context("fork").Process(target=serve, args=inherited)
        with warnings.catch_warnings(), theirs:
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            process.start()
        self._workers[ours] = worker, process

    def send(self, worker: int, batch: Batch) -> None:
        (pipe,) = (pipe for pipe, (number, _) in self._workers.items() if number == worker)
        with suppress(OSError):  # `receive` will tell of the death
            pipe.send_bytes(pickle.dumps(batch))

    def receive(self) -> tuple[int, Message | Died | None]:
        pipe = wait(list(self._workers))[0]
        assert isinstance(pipe, Connection)
        worker, process = self._workers[pipe]
        try:
            return worker, pickle.loads(pipe.recv_bytes())
        except (EOFError, OSError):
            del self._workers[pipe]
            pipe.close()
            process.join()
            return worker, Died(_ending(process.exitcode))

    def close(self) -> None:
        for pipe, (_, process) in self._workers.items():
            pipe.close()
            process.terminate()
            process.join()
        self._workers.clear()
