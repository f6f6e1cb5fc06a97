"""Time, estimate and peak memory of whole audits, as the command line runs them.

python benchmarks/audit_time.py [CASE ...] [--workers N] [--questions LIST] [--keep DIR]

T is the CPU time in which plain PyG trains the default GCN on Cora, before each audit.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import attention_model
import matplotlib
import numpy as np
import psutil
import torch
from common import graph_named, one_thread, print_header, print_row, train_plain
from large_graphs import many_classes, synthetic_graph, write_parquet

from graphward.graph.preprocess import to_data

DATA = Path(os.environ.get("GRAPHWARD_DATA", "."))
FACEBOOK = DATA / "csv" / "facebook_page_page"
ESOL = DATA / "MoleculeNet" / "esol" / "raw" / "delaney-processed.csv"


def quick_on(make):
    def arguments(path):
        if not path.exists():
            write_parquet(make(), path)
        return [str(path), "--effort", "quick"]

    return arguments


def scores_only(path, nodes):
    if not path.exists():
        graph = synthetic_graph(nodes)
        np.savez(path, x=graph.inputs.x, edge_index=graph.inputs.edge_index, y=graph.y)
    return [str(path), "--effort", "quick", "--exposes", "scores"]


def attention(path):
    if not path.exists():
        torch.save(attention_model.trained(to_data(graph_named("CiteSeer"))).state_dict(), path)
    return ["CiteSeer", "--model", f"{attention_model.__file__}:Attention", "--weights", str(path)]


# The arguments, or a function that writes its input to a path and returns them.
CASES = {
    "demo": ["demo"],
    "cora": ["Cora"],
    "cora-risks": ["Cora", "--questions", "theft,leakage"],
    "cora-quick": ["Cora", "--effort", "quick"],
    "facebook": [str(FACEBOOK), "--label-column", "page_type"],
    "esol": [str(ESOL), "--label-column", "measured log solubility in mols per litre"],
    "mutagenicity": ["Mutagenicity"],
    "attention": lambda path: attention(path.with_suffix(".pt")),
    "classes": quick_on(lambda: many_classes(5000, 500)),
    "million": quick_on(lambda: synthetic_graph(1_000_000)),
    "ten-million": lambda path: scores_only(path.with_suffix(".npz"), 10_000_000),
}


def family_bytes(process):
    """The memory of a process and its workers, with shared pages counted once where possible."""
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            usage = member.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def measure(arguments, out, scratch):
    """Wall seconds, CPU seconds, peak bytes and the printed estimate."""
    command = [sys.executable, "-m", "graphward", "audit", *arguments, "--out", out, "--overwrite"]
    # References that an earlier audit left in the cache would not be trained again.
    environment = {**os.environ, "XDG_CACHE_HOME": tempfile.mkdtemp(dir=scratch)}
    environment["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # its list of fonts is built once
    started, before, peak, log = time.perf_counter(), os.times(), 0, Path(scratch) / "log"
    with log.open("wb") as said:
        process = psutil.Popen(command, stdout=said, stderr=said, env=environment)
        while process.poll() is None:
            peak = max(peak, family_bytes(process))
            time.sleep(0.5)
    text, after = log.read_text(encoding="utf-8"), os.times()
    if process.returncode:
        raise SystemExit(f"This ended with status {process.returncode}: {command}\n{text[-2000:]}")
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return time.perf_counter() - started, cpu, peak, re.search("should take about (.*?),", text)[1]


def by_question(out):
    seconds = Counter()
    for line in (out / "records.jsonl").read_text(encoding="utf-8").splitlines():
        place = json.loads(line)["audit"]
        seconds[place["question"]] += place.get("cpu_seconds", 0)
    return ", ".join(f"{name} {own:.0f}" for name, own in seconds.items() if name != "target")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES)[:-1], help=", ".join(CASES))
    parser.add_argument("--keep", type=Path, help="Keep the inputs and the reports here.")
    parser.add_argument("--workers")
    parser.add_argument("--questions")
    arguments = parser.parse_args()
    passed = [
        f"--{name}={own}" for name in ("workers", "questions") if (own := vars(arguments)[name])
    ]
    one_thread()
    costs = "Seconds", "CPU seconds", "T", "Seconds in T", "Estimate", "Peak GB"
    print_header("Audit", *costs, "Theft κ or R²", "Edge precision", "CPU seconds by question")
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            out, given = (arguments.keep or Path(scratch)) / case, CASES[case]
            out.parent.mkdir(parents=True, exist_ok=True)
            given = given(out.with_name(f"{case}-input")) if callable(given) else given
            unit, _ = train_plain(graph_named("Cora"))
            wall, cpu, peak, estimate = measure([*given, *passed], str(out), scratch)
            summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
            theft, leakage = summary["theft"] or {}, summary["leakage"]
            copied = theft.get("kappa", theft.get("r2_to_target"))
            print_row(
                case,
                *(f"{wall:.0f}", f"{cpu:.0f}", f"{unit:.1f}", f"{wall / unit:.0f}"),
                *(estimate, f"{peak / 1e9:.1f}"),
                "not asked" if copied is None else f"{copied:.3f}",
                f"{leakage['precision_at_edges']:.3f}" if leakage else "not asked",
                by_question(out),
            )


if __name__ == "__main__":
    main()
