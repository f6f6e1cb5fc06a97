"""Where jobs run: the choice of a pool, and its size."""

import multiprocessing
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from graphward.core import device as devices
from graphward.core import memory
from graphward.core.errors import InputError, unknown
from graphward.execution.cluster import ray_pool
from graphward.execution.cluster_session import refuse_client, require_ray
from graphward.execution.messages import Pool
from graphward.execution.processes import ProcessPool, can_fork, usable_cores
from graphward.execution.worker import InlinePool
from graphward.targets.subject import Subject

_RAY_RETRIES = 2  # machines of a cluster come and go; a local worker dies of its job


@dataclass(frozen=True, kw_only=True)
class Executor:
    name: str = "processes"
    workers: int | None = None
    threads: int = 1
    address: str | None = None
    gpu_share: float | None = None
    device: str = "cpu"
    worker_bytes: float = 1.5e9  # torch, a benchmark graph and its models

    def __post_init__(self) -> None:
        for what, number in (("workers", self.workers), ("threads", self.threads)):
            if number is not None and number < 1:
                raise InputError(f"The number of {what} is {number}. Use at least 1.")
        if self.name not in ("processes", "ray"):
            raise unknown("executor", self.name, ("processes", "ray"))
        if self.name == "ray":
            self._check_cluster()
        elif self.address is not None or self.gpu_share is not None:
            raise InputError("An address and a GPU share are for a cluster. Add --executor ray.")
        else:
            devices.check(self.device)

    def _check_cluster(self) -> None:
        device, share = self.device, self.gpu_share
        if device not in ("cpu", "cuda"):
            raise InputError(
                f"Ray gives each worker its GPU. Use --device cuda or cpu, not {device}."
            )
        if share is not None and (device == "cpu" or not 0 < share <= 1):
            raise InputError("A GPU share is above 0 and at most 1, and goes with --device cuda.")
        refuse_client(self.address)
        require_ray()

    @property
    def retries(self) -> int:
        """How often a job is tried again after its worker died while running it alone."""
        return _RAY_RETRIES if self.name == "ray" else 0

    def local_workers(self, given: Subject | None) -> int:
        if given is not None and (self.device != "cpu" or not can_fork()):
            return 1
        fitting = max(int(memory.total_bytes() / self.worker_bytes), 1)
        cores = max(usable_cores() // self.threads, 1) if self.device == "cpu" else 1
        return self.workers or min(cores, fitting)

    def open(self, given: Subject | None) -> AbstractContextManager[Pool]:
        """The pool. One worker for a `given` target is this process, with torch's own threads."""
        if self.name == "ray":
            share = 0 if self.device == "cpu" else self.gpu_share or 1
            return ray_pool(self.workers, self.threads, share, self.address, given)
        size = self.local_workers(given)
        if multiprocessing.current_process().daemon or (given is not None and size == 1):
            return nullcontext(InlinePool(given))
        return nullcontext(ProcessPool(size, self.threads, given))
