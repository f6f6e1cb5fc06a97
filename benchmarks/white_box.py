"""The figures of docs/white-box.md. Name a table, and optionally the graphs to run it on."""

import sys
import time
from pathlib import Path

import numpy as np
from common import SEEDS, graph_named, one_thread, print_header, print_row, spread, subject_named
from large_graphs import synthetic_graph

from graphward.attacks.inversion.controls import Prior
from graphward.attacks.inversion.graphmi.attack import GraphMi, decoded
from graphward.attacks.inversion.scores import Product
from graphward.attacks.inversion.weights.attack import Weights
from graphward.core import registry
from graphward.core.cost import measure
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.inversion.run import attack_scores, quick_auc
from graphward.tracks.studies.run import run_study

# The AUC in Table 1 of Zhang et al. (IJCAI 2021).
PUBLISHED = {
    "Cora": 0.868,
    "CiteSeer": 0.878,
    "PolBlogs": 0.793,
    "USA": 0.806,
    "Brazil": 0.866,
    "AIDS": 0.802,
    "ENZYMES": 0.678,
}


def attacked(subject, attack, seed):
    """The AUC, the CPU seconds and the peak memory of one run."""
    with measure() as cost:
        scores = attack_scores(subject, attack, seed)
    return quick_auc(scores, subject.graph, seed), cost["cpu_seconds"], cost["peak_mb"]


def over_seeds(name, attack, arch="gcn"):
    return np.array([attacked(subject_named(name, seed, arch), attack, seed) for seed in SEEDS]).T


def mean_auc(name, attack, arch="gcn"):
    return f"{over_seeds(name, attack, arch)[0].mean():.3f}"


def graphmi(*names):
    print_header("Graph", "Published", "`graphmi`", "Zero steps", "`prior`", "CPU s", "Peak MB")
    for name in names or PUBLISHED:
        aucs, seconds, peaks = over_seeds(name, GraphMi())
        beside = [mean_auc(name, attack) for attack in (GraphMi(steps=0, draws=0), Prior())]
        cost = f"{seconds.mean():.1f}", f"{peaks.max():.0f}"
        print_row(name, PUBLISHED.get(name, ""), spread(aucs), *beside, *cost)


def weights(*names):
    print_header("Graph", "GraphMI, published", "`weights`", "Untrained", "`prior`", "CPU s")
    for name in names or PUBLISHED:
        aucs, seconds, _ = over_seeds(name, Weights())
        blank = [default_subject(graph_named(name), Recipe(epochs=0), seed) for seed in SEEDS]
        untrained = np.mean([attacked(blank[seed], Weights(), seed)[0] for seed in SEEDS])
        beside = f"{untrained:.3f}", mean_auc(name, Prior()), f"{seconds.mean():.1f}"
        print_row(name, PUBLISHED.get(name, ""), spread(aucs), *beside)


def others(*names):
    runs = [(method, "gcn") for method in ("map", "graphmi-blackbox", "mcgra")]
    runs += [(method, arch) for arch in ("sage", "gat") for method in ("graphmi", "weights")]
    print_header("Graph", *(f"`{method}`, {arch}" for method, arch in runs))
    for name in names or ("Cora", "Brazil"):
        cells = (
            mean_auc(name, registry.create("inversion", method), arch) for method, arch in runs
        )
        print_row(name, *cells)


def speed(name="Cora"):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from whitebox.dense_form import DenseForm

    subject, attack = subject_named(name, 0), GraphMi(draws=0)
    graph, started = subject.graph, time.process_time()
    form = DenseForm(attack, subject.model, graph.inputs.x, graph.y)
    embeddings = form.forward(form.descend()[0])[1].numpy()
    dense_seconds = time.process_time() - started
    dense_auc = quick_auc(Product(decoded(embeddings, graph.inputs.x)), graph)
    print_header(f"100 steps on {name}", "AUC", "CPU s", "Speed")
    print_row("Dense", f"{dense_auc:.3f}", f"{dense_seconds:.1f}", "1×")
    for partners in (attack.partners, 24):
        auc, seconds, _ = attacked(subject, attack.changed({"partners": partners}), 0)
        ratio = f"{dense_seconds / seconds:.0f}×"
        print_row(f"Sparse, `partners={partners}`", f"{auc:.3f}", f"{seconds:.1f}", ratio)


def studies(name="Cora"):
    print_header("Varied", "Value", "AUC", "`prior`", "Recall")
    for study in ("label-share", "convergence", "alpha-beta", "edge-influence"):
        for record in run_study(subject_named(name, 0), study, 0):
            figures = record.metrics["auc"], record.controls["prior"], record.metrics.get("recall")
            cells = ("" if figure is None else f"{figure:.3f}" for figure in figures)
            print_row(record.params["varied"], record.params["value"], *cells)


def large(nodes="1000000"):
    # One epoch: the attacks' cost does not depend on how well the target has learned.
    subject = default_subject(synthetic_graph(int(nodes)), Recipe(epochs=1))
    print_header(f"{int(nodes):,} nodes", "CPU s", "Peak MB, with the graph")
    for attack in (Weights(), GraphMi()):
        _, seconds, peak = attacked(subject, attack, 0)
        print_row(f"`{registry.name_of(attack)}`", f"{seconds:.0f}", f"{peak:.0f}")


if __name__ == "__main__":
    one_thread()
    tables = {table.__name__: table for table in (graphmi, weights, others, speed, studies, large)}
    if len(sys.argv) < 2 or sys.argv[1] not in tables:
        sys.exit(f"Name a table: {', '.join(tables)}.")
    tables[sys.argv[1]](*sys.argv[2:])
