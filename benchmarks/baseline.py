"""How often a gate against a baseline fails: for a leakier model, and for another audit seed.

python benchmarks/baseline.py [GRAPH] [--tries 20]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from common import print_header, print_row

import graphward

GATES = [
    f"change.{figure}>0"
    for figure in ("theft.kappa", "leakage.precision_at_edges", "leakage.auc", "leakage.level")
]
ASKED = {"effort": "quick", "questions": "theft,leakage", "workers": 1}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", default="demo")
    parser.add_argument("--tries", type=int, default=20)
    arguments = parser.parse_args()
    graph = arguments.graph
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for arch in ("mlp", "sage"):
            graphward.train(graph, arch=arch, out=folder / arch)
            graphward.audit(graph, folder / arch, out=folder / f"{arch}-audit", **ASKED)
        print_header("GraphSAGE against", "Audits", "Failed a gate", "Some figure moved")
        cases = {"an MLP": ("mlp", 1), "itself, by another seed": ("sage", arguments.tries)}
        for title, (arch, tries) in cases.items():
            against = {"baseline": folder / f"{arch}-audit", "fail_if": GATES, **ASKED}
            audits = [
                graphward.audit(graph, folder / "sage", seed=seed + 1, **against)
                for seed in range(tries)
            ]
            moved = [audit.summary["change"]["moved"] for audit in audits]
            print_row(title, tries, sum(not a.passed for a in audits), sum(map(bool, moved)))
            print(*sorted({name for names in moved for name in names}), file=sys.stderr)


if __name__ == "__main__":
    main()
