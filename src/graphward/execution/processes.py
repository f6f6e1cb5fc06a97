"""The default executor: one process for each core of this machine."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import Any

from graphward.core import memory
from graphward.sweep import serve
from graphward.sweep.messages import Job, Message, Worker, WorkerDiedError

_WORKER_BYTES = 1.5e9  # torch, a benchmark graph and its models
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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores or 1, ceil(int(quota) / int(period)))
    return cores or 1


def _ending(status: int) -> str:
    if status >= 0:
        return f"The worker's process ended with status {status}."
    hint = (
        " The system does that when memory runs out; try fewer --workers." if status == -9 else ""
    )
    return (
        f"The worker's process was ended by signal {-status} ({signal.strsignal(-status)}).{hint}"
    )


class ProcessWorker:
    def __init__(self, threads: int) -> None:
        self._threads, self._stopped = threads, False
        self._process: Any = None
        self._lock = threading.Lock()

    def start(self) -> None:
        self._end()
        with self._lock:
            if self._stopped:
                raise WorkerDiedError("The sweep has ended.")
            # A fresh interpreter: a fork would copy torch's threads, and multiprocessing's spawn
            # would run the caller's script again. In its own session, Ctrl-C passes it by.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", serve.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, **thread_limits(self._threads)},
                start_new_session=True,
            )
        list(self._exchange(sys.path))

    def run(self, job: Job) -> Iterator[Message]:
        return self._exchange(job)

    def _exchange(self, request: Any) -> Iterator[Message]:
        process = self._process
        try:
            serve.send(process.stdin, request)
            while (message := pickle.loads(serve.receive(process.stdout))) is not None:
                yield message
        except (EOFError, OSError, ValueError):
            raise WorkerDiedError(_ending(process.wait())) from None

    def _end(self) -> None:
        if (process := self._process) is not None:
            process.kill()
            process.wait()
            for pipe in (process.stdin, process.stdout):
                with suppress(OSError):
                    pipe.close()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end()


def process_workers(count: int | None, threads: int, device: str) -> list[Worker]:
    if count is None:
        fitting = int(memory.total_bytes() / _WORKER_BYTES)
        count = max(min(usable_cores() // threads, fitting), 1) if device == "cpu" else 1
    return [ProcessWorker(threads) for _ in range(count)]
