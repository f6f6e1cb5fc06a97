"""The Ray pool: one actor for each share of the cluster. Machines share no folder."""

import pickle
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from graphward.core import progress
from graphward.core.errors import InputError
from graphward.execution.cluster_session import session
from graphward.execution.messages import Batch, Died, Message
from graphward.execution.processes import thread_limits
from graphward.execution.worker import Worker
from graphward.targets.subject import Subject


def _packed(given: Subject | None) -> bytes:
    """The target with the code of the user's own modules, which other machines cannot import."""
    installed = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()) if given else ():
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            is_ours = name.partition(".")[0] in ("graphward", "torch") or module.__name__ != name
            if file and not (is_ours or "-packages" in file or file.startswith(installed)):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(given))
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"The model cannot be sent to a cluster: {error}. Leave out --executor ray."
            ) from error


class _Actor:
    """Takes and gives bytes: arrays that Ray unpacked itself would be read-only."""

    def __init__(self, given: bytes) -> None:
        self._worker = Worker(pickle.loads(given))

    def run(self, batch: bytes | None) -> Iterator[bytes]:
        # Ray sends values into the generator, which `yield from map(...)` could not take.
        for message in self._worker.run(pickle.loads(batch)) if batch else ():
            yield pickle.dumps(message)
        yield pickle.dumps(None)


class RayPool:
    def __init__(self, size: int, ray: Any, actor_class: Any, given: bytes) -> None:
        self.size, self._ray, self._class, self._given = size, ray, actor_class, ray.put(given)
        self._actors: dict[int, Any] = {}
        self._streams: dict[Any, int] = {}

    def start(self, worker: int) -> None:
        # Where a machine has gone, the actor waits for room while the other workers go on.
        self._actors[worker] = self._class.remote(self._given)
        self._streams[self._actors[worker].run.remote(None)] = worker

    def send(self, worker: int, batch: Batch) -> None:
        self._streams[self._actors[worker].run.remote(pickle.dumps(batch))] = worker

    def receive(self) -> tuple[int, Message | Died | None]:
        (stream,), _ = self._ray.wait(list(self._streams))
        worker = self._streams[stream]
        try:
            message = pickle.loads(self._ray.get(next(stream)))
        except self._ray.exceptions.RayError as error:
            message = Died(f"A Ray worker died: {' '.join(str(error).split())[-400:]}")
            self._ray.kill(self._actors.pop(worker))
        if message is None or isinstance(message, Died):
            del self._streams[stream]
        return worker, message

    def close(self) -> None:
        while self._actors:
            self._ray.kill(self._actors.popitem()[1])


@contextmanager
def ray_pool(
    count: int | None,
    threads: int,
    gpu_share: float,
    address: str | None,
    given: Subject | None = None,
) -> Iterator[RayPool]:
    packed = _packed(given)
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
        yield RayPool(count or room, ray, actor, packed)
