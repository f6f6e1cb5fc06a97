"""The Ray executor: one actor for each share of the cluster. Machines share no folder."""

import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphward.core import progress
from graphward.core.errors import InputError
from graphward.execution.cluster_session import session
from graphward.execution.processes import thread_limits
from graphward.sweep.messages import Job, Message, Worker, WorkerDiedError
from graphward.sweep.runner import Runner


class _Actor:
    """Takes and gives bytes: arrays that Ray unpacked itself would be read-only."""

    def __init__(self) -> None:
        self._runner = Runner()

    def ready(self) -> None: ...

    def run(self, job: bytes) -> Iterator[bytes]:
        # Ray sends values into the generator, which `yield from map(...)` could not take.
        for message in self._runner.run(pickle.loads(job)):
            yield pickle.dumps(message)


class RayWorker:
    def __init__(self, ray: Any, actor_class: Any) -> None:
        self._ray, self._class, self._stopped = ray, actor_class, False
        self._actor: Any = None
        self._lock = threading.Lock()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except self._ray.exceptions.RayError as error:
            cause = " ".join(str(error).split())[-400:]
            raise WorkerDiedError(f"A Ray worker died: {cause}") from None

    def start(self) -> None:
        with self._lock:
            if self._stopped:
                raise WorkerDiedError("The sweep has ended.")
            self._end()
            self._actor = self._class.remote()
            # Where a machine has gone, this waits for room while the other workers go on.
            ready = self._actor.ready.remote()
        with self._watched():
            self._ray.get(ready)

    def run(self, job: Job) -> Iterator[Message]:
        with self._watched():
            for result in self._actor.run.remote(pickle.dumps(job)):
                yield pickle.loads(self._ray.get(result))

    def _end(self) -> None:
        if self._actor is not None:
            self._ray.kill(self._actor)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._end()


@contextmanager
def ray_workers(
    count: int | None, threads: int, gpu_share: float, address: str | None
) -> Iterator[list[Worker]]:
    with session(address) as (ray, variables):
        cpus, gpus = (ray.cluster_resources().get(kind, 0) for kind in ("CPU", "GPU"))
        room = int(cpus // threads)
        if gpu_share:
            room = min(room, int(gpus) * int(1 / gpu_share + 1e-9))
        # With a count of workers, an autoscaler may still add the machines for them.
        if not room and count is None:
            raise InputError(
                f"A worker needs {threads} CPUs and {gpu_share:g} GPUs, and the cluster has "
                f"{cpus:g} and {gpus:g}. Add a machine, or give --workers to wait for one."
            )
        if count and count > room:
            progress.say(f"The cluster has room for {room} of {count} workers. The others wait.")
        actor = ray.remote(_Actor).options(
            num_cpus=threads,
            num_gpus=gpu_share,
            runtime_env={"env_vars": variables | thread_limits(threads)},
        )
        yield [RayWorker(ray, actor) for _ in range(count or room)]
