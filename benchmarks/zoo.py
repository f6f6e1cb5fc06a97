"""Whether a quick audit can be trusted: against a thorough one, on a zoo of users' models.

python benchmarks/zoo.py [MODEL ...] [--nodes 800] [--keep DIR]

"Under" is how far a quick figure lies below the best single attack of the thorough audit. An audit
that --keep already holds is not run again.
"""

import argparse
import json
import tempfile
import warnings
from pathlib import Path

from common import print_header, print_row
from zoo_models import ZOO, trained

import graphward

ORDER = ["low", "moderate", "high"]


def summary_of(name, effort, nodes, folder):
    out = folder / f"{name}-{nodes}-{effort}"
    if not (out / "summary.json").exists():
        data, model = trained(name, nodes)
        asked = {"effort": effort, "questions": "theft,leakage", "threshold": ZOO[name].threshold}
        graphward.audit(data, model, out=out, **asked)
    return json.loads((out / "summary.json").read_text(encoding="utf-8"))


def furthest_under(quick, thorough, metric):
    """Among attacks that beat their controls, since the others show nothing of the model."""
    gaps = [
        (attack[metric] - (quick["leakage"][attack["attacker"]][metric] or 0), attack["attack"])
        for attack in thorough["leakage"]["attacks"]
        if attack["level"] != "low"
    ]
    gap, attack = max(gaps, default=(0, ""))
    return f"{gap:.3f} ({attack})" if gap >= 0.0005 else "0"


def levels(quick, thorough, question):
    ours, theirs = quick[question]["level"], thorough[question]["level"]
    is_under = {ours, theirs} <= set(ORDER) and ORDER.index(ours) < ORDER.index(theirs)
    return f"{ours} / {theirs}" + " (under)" * is_under


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(ZOO))
    parser.add_argument("--nodes", type=int, default=800)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", graphward.GraphwardWarning)
    print_header("Model", "Graph", "Theft", "κ under", "Leakage", "Precision under", "AUC under")
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.models:
            pair = [
                summary_of(name, effort, arguments.nodes, arguments.keep or Path(scratch))
                for effort in ("quick", "thorough")
            ]
            kappa = pair[1]["theft"]["kappa"] - pair[0]["theft"]["kappa"]
            print_row(
                name,
                ZOO[name].graph,
                levels(*pair, "theft"),
                f"{kappa:.3f}" if kappa >= 0.0005 else "0",
                levels(*pair, "leakage"),
                *(furthest_under(*pair, metric) for metric in ("precision_at_edges", "auc")),
            )


if __name__ == "__main__":
    main()
