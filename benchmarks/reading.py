"""Time and memory to read a synthetic graph: reading.py [NODES] [parquet|csv] [FEATURES up to 128].

The last column is the time over that of pandas on the same files: the median of three turns.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import pandas as pd
import pyarrow.csv
import pyarrow.parquet
from large_graphs import synthetic_graph, write_parquet

import graphward.graph.tables.folder  # noqa: F401  (imports are timed for neither side)
from graphward.graph.loading import load_graph


def write(folder, nodes, kind, features):
    graph = synthetic_graph(nodes)
    inputs = graph.inputs.with_features(graph.inputs.x[:, :features])
    write_parquet(replace(graph, inputs=inputs, feature_names=None), folder)
    for path in list(folder.glob("*.parquet")) if kind == "csv" else ():
        pyarrow.csv.write_csv(pyarrow.parquet.read_table(path), path.with_suffix(".csv"))
        path.unlink()


def timed(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def read(folder, kind):
    def with_pandas():
        for path in folder.iterdir():
            getattr(pd, f"read_{kind}")(path)

    shape = []

    def with_graphward():
        inputs = load_graph(folder).inputs
        shape[:] = inputs.nodes, inputs.edges.shape[1]

    first = timed(with_graphward)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    turns = [(timed(with_pandas), timed(with_graphward)) for _ in range(3)]
    ratio = median(ours / theirs for theirs, ours in turns)
    return f"{shape[0]:,} | {shape[1]:,} | {first:.1f} | {peak:.1f} | {ratio:.1f}"


def main(nodes="1000000", kind="parquet", features="128"):
    # A process for each step, so that the peak is that of reading alone.
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, pool:
        folder = Path(scratch, "graph")
        pool.submit(write, folder, int(nodes), kind, int(features)).result()
        row = pool.submit(read, folder, kind).result()
        print("| Format | Nodes | Edges | CPU seconds | Peak GB | Times pandas |")
        print(f"|---|--:|--:|--:|--:|--:|\n| {kind} | {row} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
