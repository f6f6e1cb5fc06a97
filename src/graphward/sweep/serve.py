"""A local worker's process: jobs come in on standard input, and results leave on its output."""

import os
import pickle
import sys
import threading
from queue import SimpleQueue
from typing import IO, Any


def send(pipe: IO[bytes], value: Any) -> None:
    content = pickle.dumps(value)
    pipe.write(len(content).to_bytes(8, "big"))
    pipe.write(content)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8), "big")
    if not size or len(content := pipe.read(size)) < size:
        raise EOFError
    return content


def _listen(pipe: IO[bytes], jobs: SimpleQueue[bytes]) -> None:
    """The pipe closes when the driver ends, even by `kill -9`, and no work outlives it."""
    try:
        while True:
            jobs.put(receive(pipe))
    finally:
        os._exit(0)


def main() -> None:
    # What a method prints or reads must not touch the pipes.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, jobs), daemon=True).start()
    sys.path[:] = pickle.loads(jobs.get())

    from graphward.sweep.runner import Runner

    runner = Runner()
    try:
        while True:
            send(outgoing, None)  # ready for a job
            for message in runner.run(pickle.loads(jobs.get())):
                send(outgoing, message)
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    main()
