"""`graphward train` on one thread, from 100 thousand nodes to a million."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import print_header, print_row
from large_graphs import synthetic_graph, write_parquet


def training_cost(nodes):
    with tempfile.TemporaryDirectory() as folder:
        graph, out = Path(folder, "graph"), Path(folder, "model")
        write_parquet(synthetic_graph(nodes), graph)
        command = [sys.executable, "-m", "graphward", "train", graph, "--out", out, "--json"]
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(printed.stdout)["cost"]


if __name__ == "__main__":
    print_header("Nodes", "CPU seconds", "Peak GB")
    for nodes in (100_000, 1_000_000):
        cost = training_cost(nodes)
        print_row(f"{nodes:,}", f"{cost['cpu_seconds']:.1f}", f"{cost['peak_mb'] / 1000:.1f}")
