"""Each guard's cost to honest users, against the best theft and against LinkTeller.

python benchmarks/guards.py [GRAPH [GUARD ...]]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from common import SEEDS, one_thread, print_header, print_row, spread, subject_named

from graphward.access.threat import Threat
from graphward.core.registry import create
from graphward.defenses.guards import METHODS
from graphward.tracks.extraction.guarded import best_attack_against
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.guards.setup import guarded, parse_guards
from graphward.tracks.inversion.run import DEFAULT, attack_scores, quick_auc

CASES = [None, "noise:sigma=0.05", *METHODS, "redirection:distance=0.6"]
PROBES = 200


def label(text):
    return f"`{text}`" if text else "none"


def honest_users(name, cases):
    print_header("Guard", "Accuracy", "Drop, points", "Score shift", "False alarms", "Added ms")
    for text in cases:
        records = [run_guards(subject_named(name, s), parse_guards(text), s) for s in SEEDS]
        metrics = {key: [record.metrics[key] for record in records] for key in records[0].metrics}
        print_row(
            label(text),
            spread(metrics["accuracy"]),
            spread(100 * np.array(metrics["accuracy_drop"]), 1),
            f"{np.mean(metrics['score_shift']):.3f}",
            f"{np.mean(metrics['false_alarms']):.0%}",
            f"{1000 * np.mean([record.cost['latency_seconds'] for record in records]):.2f}",
        )


def linkteller_auc(subject, guards, seed):
    limits = replace(DEFAULT, queries=PROBES * subject.graph.inputs.nodes)
    attack, service = create("inversion", "linkteller"), guarded(subject, guards, seed)
    scores = attack_scores(subject, attack, seed, service=service, limits=limits)
    return quick_auc(scores, subject.graph, seed)


def attackers(name, cases):
    theft = ("Fidelity, first tactic", "Fidelity, best", "Best tactic", "Wait, s", "Flagged")
    print_header("Guard", *theft, "`linkteller` AUC")
    for text in cases:
        guards, subjects = parse_guards(text), {s: subject_named(name, s) for s in SEEDS}
        records = [
            best_attack_against(subject, guards, Threat(), seed, independent=False).record
            for seed, subject in subjects.items()
        ]
        details = [record.details for record in records]
        print_row(
            label(text),
            spread([next(iter(own["tactics"].values()))["fidelity"] for own in details]),
            spread([record.metrics["fidelity"] for record in records]),
            Counter(own["tactic"] for own in details).most_common(1)[0][0],
            f"{np.mean([own.get('waited_seconds', 0) for own in details]):.0f}",
            f"{sum(own.get('alarm_at') is not None for own in details)} of {len(SEEDS)}",
            spread([linkteller_auc(subject, guards, seed) for seed, subject in subjects.items()]),
        )


if __name__ == "__main__":
    one_thread()
    graph = sys.argv[1] if len(sys.argv) > 1 else "Cora"
    honest_users(graph, sys.argv[2:] or CASES)
    attackers(graph, sys.argv[2:] or CASES)
