"""Time and memory to read a synthetic graph from tables: reading.py [NODES] [parquet|csv]."""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
from large_graphs import synthetic_graph, write_parquet

from graphward.graph.loading import load_graph


def write(folder, nodes, kind):
    write_parquet(synthetic_graph(nodes), folder)
    for path in list(folder.glob("*.parquet")) if kind == "csv" else ():
        pyarrow.csv.write_csv(pyarrow.parquet.read_table(path), path.with_suffix(".csv"))
        path.unlink()


def read(folder):
    started = time.process_time()
    inputs = load_graph(folder).inputs
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return f"{inputs.nodes:,} | {inputs.edges.shape[1]:,} | {seconds:.1f} | {peak:.1f}"


def main(nodes="1000000", kind="parquet"):
    # A process for each step, so that the peak is that of reading alone.
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, pool:
        folder = Path(scratch, "graph")
        pool.submit(write, folder, int(nodes), kind).result()
        print("| Format | Nodes | Edges | CPU seconds | Peak GB |\n|---|--:|--:|--:|--:|")
        print(f"| {kind} | {pool.submit(read, folder).result()} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
