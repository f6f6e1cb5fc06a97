"""Fidelity of `kernel` and `distil` at 1,000 queries against the typed GraphSAGE."""

import sys

import numpy as np

from graphward.access.threat import Threat
from graphward.core import registry
from graphward.graph.loading import load_graph
from graphward.targets.subject import default_subject
from graphward.tracks.extraction.run import run_extraction

ATTACKS, SEEDS = ("kernel", "distil"), range(3)

if __name__ == "__main__":
    for name in sys.argv[1:] or ("IMDB", "DBLP", "ACM"):
        graph, rows = load_graph(name), []
        for seed in SEEDS:
            subject = default_subject(graph, seed=seed)
            row = [np.mean(subject.test_predictions == subject.test_truth)]
            for attack in ATTACKS:
                method, threat = registry.create("extraction", attack), Threat(queries=1000)
                theft = run_extraction(subject, method, threat, seed, independent=False)
                row.append(theft.record.metrics["fidelity"])
            rows.append(row)
        figures = zip(("accuracy", *ATTACKS), np.mean(rows, 0), np.std(rows, 0), strict=True)
        print(name, *(f"{what} {mean:.3f} ± {sd:.3f}" for what, mean, sd in figures), flush=True)
