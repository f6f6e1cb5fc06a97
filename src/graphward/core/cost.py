"""Time and memory of one stretch of work."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from graphward.core import device

_SAMPLE_SECONDS = 0.05


def lifetime_peak_bytes() -> int:
    """The most memory that this process has held since it started."""
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


@contextmanager
def measure() -> Iterator[dict[str, float]]:
    """Yield a dict that receives `seconds`, `cpu_seconds` and `peak_mb` when the block ends.

    `peak_mb` is the process's resident memory. On a GPU there is also `peak_gpu_mb`.
    """
    cost: dict[str, float] = {}
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            samples[0] = max(samples[0], process.memory_info().rss)

    gpu = None if device.current() == "cpu" else device.current()
    if gpu:
        import torch

        torch.cuda.synchronize(gpu)
        torch.cuda.reset_peak_memory_stats(gpu)
    earlier_peak = lifetime_peak_bytes()
    threading.Thread(target=sample, daemon=True).start()
    started, cpu_started = time.perf_counter(), time.process_time()
    try:
        yield cost
    finally:
        done.set()
        if gpu:
            torch.cuda.synchronize(gpu)
            cost["peak_gpu_mb"] = torch.cuda.max_memory_allocated(gpu) / 1e6
        cost["seconds"] = time.perf_counter() - started
        cost["cpu_seconds"] = time.process_time() - cpu_started
        # The system's own peak is exact, but only speaks of this block if it rose within it.
        peak = lifetime_peak_bytes()
        samples += [process.memory_info().rss, peak if peak > earlier_peak else 0]
        cost["peak_mb"] = max(samples) / 1e6
