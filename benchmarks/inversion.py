"""Edge leakage without the weights: python benchmarks/inversion.py TABLE [GRAPH or NODES]..."""

import sys
import time
from dataclasses import replace

from common import SEEDS, graph_named, one_thread, print_header, print_row, spread, subject_named
from large_graphs import synthetic_graph

from graphward.core.cost import lifetime_peak_bytes
from graphward.core.registry import create
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.guards.setup import guarded, parse_guards
from graphward.tracks.inversion.run import DEFAULT, QUICK, run_inversion

PROBING = ("linkteller", "probe")
ATTACKS = [
    ("attributes", {}),
    ("prior", {}),
    ("link-stealing", {}),
    ("link-stealing", {"features": True}),
    ("link-stealing", {"features": True, "known_edges": 0.2}),
    *((name, {}) for name in PROBING),
]


def over_seeds(subject_for, attack, guard=None, edge_free=False, limits=DEFAULT):
    records = []
    for seed in SEEDS:
        subject = subject_for(seed)
        service = guard and guarded(subject, parse_guards(guard.split("+")), seed)
        leak = run_inversion(
            subject, attack, seed, service=service, edge_free=edge_free, limits=limits
        )
        records.append(leak.record)
    return records


def figures(records, *names):
    return [spread([{**r.metrics, **r.controls}[name] for r in records]) for name in names]


def attacks(*graphs):
    metrics = ("auc", "precision_at_edges", "tpr_at_fpr_001", "edge_free")
    print_header("Graph, attack", *metrics)
    for graph in graphs or ("Cora", "CiteSeer"):
        for name, settings in ATTACKS:
            attack = create("inversion", name, settings)
            records = over_seeds(lambda s, g=graph: subject_named(g, s), attack, edge_free=True)
            changed = "".join(f" {key}={value}" for key, value in settings.items())
            print_row(f"{graph}, {name}{changed}", *figures(records, *metrics))


def architectures(graph="Cora", *archs):
    print_header(f"precision_at_edges on {graph}", *PROBING)
    for arch in archs or ("gat", "sage"):
        name, _, layers = arch.partition(":")
        recipe = Recipe(arch=name, layers=int(layers or 2))
        subjects = [default_subject(graph_named(graph), recipe, seed) for seed in SEEDS]
        runs = [over_seeds(subjects.__getitem__, create("inversion", name)) for name in PROBING]
        print_row(arch, *(figures(records, "precision_at_edges")[0] for records in runs))


def guards(*texts):
    print_header("auc on demo", "linkteller rising=False", *PROBING)
    methods = [create("inversion", "linkteller", {"rising": False})]
    methods += [create("inversion", name) for name in PROBING]
    for guard in texts or ("round:decimals=4",):
        runs = [over_seeds(lambda s: subject_named("demo", s), one, guard) for one in methods]
        print_row(guard, *(figures(records, "auc")[0] for records in runs))


def behind(graph="Cora", *texts):
    """`probe` behind each guard, or several joined by +, with ample probes and with few."""
    print_header(f"precision_at_edges on {graph}", "probe", "probe, 500 probes")
    few, attack = (
        replace(DEFAULT, queries=500 * graph_named(graph).inputs.nodes),
        create("inversion", "probe"),
    )
    for guard in texts or ("", "clip", "top1", "round", "noise", "clip+top1"):
        runs = [
            over_seeds(lambda s: subject_named(graph, s), attack, guard, limits=limits)
            for limits in (DEFAULT, few)
        ]
        print_row(guard or "none", *(figures(records, "precision_at_edges")[0] for records in runs))


def scale(nodes="1000000"):
    """Seed 0 under the quick limits. The target trains briefly, which changes no cost here."""
    subject = default_subject(synthetic_graph(int(nodes)), Recipe(epochs=10))
    print_header(f"{int(nodes):,} nodes", "sources", "precision_at_edges", "CPU s", "peak GB")
    for name in ("link-stealing", "probe"):
        started = time.process_time()
        record = run_inversion(subject, create("inversion", name), 0, limits=QUICK).record
        low, high = record.details["intervals"]["precision_at_edges"]
        print_row(
            name,
            f"{record.details['sources']:,}",
            f"{record.metrics['precision_at_edges']:.4f} ({low:.4f} to {high:.4f})",
            f"{time.process_time() - started:.0f}",
            f"{lifetime_peak_bytes() / 1e9:.1f}",
        )


def search(nodes="30000"):
    """The approximate search for top pairs, against the exact one."""
    subject = default_subject(synthetic_graph(int(nodes)), Recipe(epochs=10))
    leak = run_inversion(subject, create("inversion", "link-stealing"), 0, limits=QUICK)
    print_header("Search", "CPU s", "share of the exact top pairs")
    exact = None
    for name, limits in (("exact", DEFAULT), ("approximate", QUICK)):
        started = time.process_time()
        first, second = replace(leak, limits=limits).top_pairs().pairs
        seconds, found = time.process_time() - started, set((first * int(nodes) + second).tolist())
        exact = exact or found
        print_row(name, f"{seconds:.1f}", f"{len(found & exact) / len(exact):.3f}")


if __name__ == "__main__":
    one_thread()
    table, *arguments = sys.argv[1:] or ["attacks"]
    tables = {one.__name__: one for one in (attacks, architectures, guards, behind, scale, search)}
    tables[table](*arguments)
