"""A local worker's process. It loads no torch before Ctrl-C is set to pass it by."""

import os
import pickle
import signal
import sys
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any


def _listen(pipe: Connection, batches: SimpleQueue[bytes]) -> None:
    """The pipe closes when the engine ends, even by `kill -9`, and no work outlives it."""
    try:
        while True:
            batches.put(pipe.recv_bytes())
    finally:
        os._exit(0)


def serve(pipe: Connection, threads: int, given: Any, other_end: Connection | None) -> None:
    """Run batches until the pipe closes. A forked process inherits `given` and `other_end`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if other_end is not None:
        other_end.close()
    # What a method prints must not end up inside --json, nor wait on a progress bar's lock.
    os.dup2(2, 1)
    sys.stdout = sys.stderr = open(2, "w", 1, "utf-8", closefd=False)  # noqa: SIM115
    batches: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, batches), daemon=True).start()

    import torch
    from threadpoolctl import threadpool_limits

    from graphward.execution.worker import Worker

    torch.set_num_threads(threads)
    threadpool_limits(threads)
    worker = Worker(given)
    try:
        while True:
            pipe.send_bytes(pickle.dumps(None))
            for message in worker.run(pickle.loads(batches.get())):
                pipe.send_bytes(pickle.dumps(message))
    except (BrokenPipeError, ConnectionResetError):
        os._exit(0)
