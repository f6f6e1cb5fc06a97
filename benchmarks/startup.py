"""`graphward --help` against `import torch_geometric`: `python benchmarks/startup.py`."""

import subprocess
import sys
import time
from statistics import median


def seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    commands = (("-m", "graphward", "--help"), ("-c", "import torch_geometric"))
    runs = [[seconds(*command) for command in commands] for _ in range(3)]
    ours, theirs = map(median, zip(*runs, strict=True))
    print(f"--help takes {ours:.2f} s: {ours / theirs:.3f} of the import's {theirs:.2f} s.")
