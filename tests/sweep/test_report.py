import csv
import itertools
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import graphward
from graphward.core.records import Record
from graphward.reporting.results import latex, text
from graphward.reporting.results.contents import contents
from graphward.reporting.results.costs import Prices
from graphward.reporting.results.ownership import frontier
from graphward.reporting.results.table import Table

ODD_NAME = "=[a]_50% $x$ <b>#&{~^Zoë 图"


def theft(attack="mea0", fidelity=0.5, dataset="Cora", regime="both", budget=0.25, seed=0, **more):
    params = {"target": "gcn", "regime": regime, "budget": budget, "answers": "scores"}
    fields = {
        "id": str((attack, regime, budget, seed, more)),
        "params": params | more.pop("params", {}),
        "metrics": dict.fromkeys(("fidelity", "accuracy", "macro_f1"), fidelity),
        "cost": {"seconds": 36, "queries": 250},
    }
    return Record(track="extraction", dataset=dataset, method=attack, seed=seed, **fields | more)


def table_of(records, name, prices=(None, None)):
    items = [item for part in contents(records, Prices(*prices)) for item in part.items]
    (table,) = [item for item in items if isinstance(item, Table) and item.name == name]
    return {row.labels[0]: dict(zip(table.headers, row.entries, strict=True)) for row in table.rows}


def test_means_spreads_and_the_best_match_pandas():
    rng = np.random.default_rng(0)
    axes = itertools.product(["mea0", "cega", "kernel"], [0.05, 1.0], range(3))
    frame = pd.DataFrame(axes, columns=["attack", "budget", "seed"]).assign(fidelity=rng.random(18))
    records = [theft(**row) for row in frame.to_dict("records")]
    table = table_of(records + records[:4], "fidelity-cora-both-scores")
    groups = frame.groupby(["budget", "attack"]).fidelity
    for (budget, attack), mean in groups.mean().items():
        entry = table[attack][f"{budget:g}"]
        assert (entry.centre, entry.std) == pytest.approx(
            (mean, groups.std(ddof=1)[budget, attack])
        )
        assert entry.is_best == (attack == groups.mean()[budget].idxmax())


@pytest.mark.parametrize("dataset, has_note", [("Cora", True), ("Other", False)])
def test_a_caption_tells_published_deviations_from_ours(dataset, has_note):
    first = next(
        item
        for part in contents([theft("mea0", budget=0.05, dataset=dataset)], Prices())
        for item in part.items
        if item.name.startswith("fidelity-")
    )
    assert "sample standard deviation" in text.caption(first)
    assert ("population deviation" in text.caption(first)) == has_note


def test_published_values_stand_only_beside_the_same_method():
    table = table_of([theft("mea0", budget=0.05)], "accuracy-cora-both-scores")
    assert table["mea0"]["0.05"].published == pytest.approx((0.674, 0.044))
    variants = [theft(params={"settings": {"alpha": alpha}}) for alpha in (0, 1)]
    table = table_of(variants, "accuracy-cora-both-scores")
    assert list(table) == ["mea0 (alpha=0)", "mea0 (alpha=1)"]
    assert not any(row["0.25"].published for row in table.values())


def test_missing_runs_are_marked_and_never_counted_as_zero():
    records = [theft("mea0", 0.9), theft("mea0", seed=1, status="failed", metrics={})]
    records += [theft("mea2", status="not_applicable", metrics={})]
    table = table_of(records, "fidelity-cora-both-scores")
    assert (table["mea0"]["0.25"].centre, table["mea0"]["0.25"].is_partial) == (0.9, True)
    assert table["mea2"]["0.25"] == "n/a"


def test_sample_efficiency_is_the_median_of_the_least_sufficient_budgets():
    curves = {"A": [0.5, 0.73, 0.8], "B": [0.95, 0.9, 1.0], "C": [0.1, 0.2, 0.3]}
    records = [
        theft(fidelity=fidelity, dataset=dataset, budget=budget)
        for dataset, curve in curves.items()
        for budget, fidelity in zip((0.1, 0.5, 1.0), curve, strict=True)
    ]
    assert table_of(records, "sample-efficiency-scores")["mea0"]["both"].centre == 0.5


def test_regimes_are_compared_on_the_data_sets_that_all_of_them_have():
    records = [theft(fidelity=0.8), theft(fidelity=0.6, regime="x_only"), theft("mea0", 0.1, "B")]
    assert table_of(records, "regime-heat-map-scores")["mea0"]["x_only"].centre == pytest.approx(
        0.75
    )
    assert table_of(records, "regimes-scores")["mea0"]["both: fidelity"].centre == 0.8


def test_money_and_gpu_hours():
    records = [theft(), theft(seed=1, environment={"device": "cuda"})]
    totals = table_of(records, "cost-totals", (2.0, 0.001))["all"]
    assert totals["Money"].centre == pytest.approx(2 * (2.0 * 0.01 + 0.25))
    assert totals["GPU hours"].centre == pytest.approx(0.01)
    assert (
        table_of(records, "cost-extraction")["mea0"]["Time per fidelity point (ms)"].centre == 720
    )


def test_the_frontier_is_the_points_that_nothing_beats():
    points = [tuple(point) for point in np.random.default_rng(1).integers(6, size=(30, 2))]
    unbeaten = {
        p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
    }
    assert set(frontier(points)) == unbeaten


@pytest.fixture(scope="module")
def swept(tmp_path_factory, write_graph, in_process_pool):
    """Every track, on a graph whose name would break HTML, LaTeX, Matplotlib and Excel."""
    folder = tmp_path_factory.mktemp("report")
    graph, quick = write_graph(folder / f"{ODD_NAME}.npz"), {"target": {"epochs": 60}}
    steps = {"graphmi": {"steps": 3}}
    sections = {
        "extraction": [
            {"attacks": ["mea2", "kernel"], "regimes": ["both", "x_only"], "budgets": [0.5, 1]},
            {"attacks": "kernel", "guards": "top1", "budgets": 1},
        ],
        "ownership": [{"defenses": ["random-wm", "keyed"]}],
        "joint": [{"defenses": ["random-wm", "keyed"], "attacks": "kernel"}],
        "guards": [{"guards": [["noise", "round"]]}],
        "inversion": [{"attacks": ["attributes", "link-stealing"]}],
        "privacy": [
            {"mechanisms": ["none", "lapgraph"], "epsilons": [2, 8], "attacks": "link-stealing"},
            {"mechanisms": "lapgraph", "epsilons": 8, "attacks": "link-stealing", "canaries": 40},
        ],
        "studies": [
            {
                "studies": ["label-share", "convergence", "alpha-beta", "edge-influence"],
                "settings": quick | steps,
            }
        ],
    }
    spec = {
        track: [{"datasets": graph, "settings": quick, **table} for table in tables]
        for track, tables in sections.items()
    }
    before = dict(matplotlib.rcParams)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graphward.execution.executor.ProcessPool", in_process_pool)
        assert not graphward.bench(spec, out=folder / "out").failed
    assert matplotlib.rcParams["axes.grid"] == before["axes.grid"]
    return folder / "out"


def test_every_kind_of_figure_is_an_svg_and_a_pdf(swept):
    kinds = ["budget-curves", "sample-efficiency", "regime-heat-map", "utility-and-verification"]
    kinds += ["frontier", "survival", "inversion-auc", "privacy", "studies", "cost-extraction"]
    for kind in kinds:
        svg = next((swept / "figures").glob(f"{kind}*.svg"))
        assert ElementTree.parse(svg).getroot().tag.endswith("svg")
        assert svg.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    curves = ElementTree.parse(next((swept / "figures").glob("budget-curves*.svg")))
    assert ODD_NAME in curves.getroot().itertext()


def test_the_page_keeps_names_as_text_and_links_only_to_its_own_files(swept):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.append(dict(attributes))

        def handle_data(self, data):
            words.append(data)

    found, words = [], []
    Page().feed((swept / "leaderboard.html").read_text(encoding="utf-8"))
    assert ODD_NAME in words
    assert any(text.startswith("Extraction: knows features only, is answered") for text in words)
    ids = [tag["id"] for tag in found if "id" in tag]
    assert len(ids) == len(set(ids))
    for link in (tag[key] for tag in found for key in ("href", "src", "xlink:href") if key in tag):
        assert link[1:] in ids or (swept / link).is_file() or link.startswith("data:")


def test_the_csv_has_every_record_and_no_formula(swept, stored):
    rows = list(csv.DictReader((swept / "results.csv").read_text(encoding="utf-8").splitlines()))
    fidelities = {line["id"]: str(line["metrics"].get("fidelity", "")) for line in stored(swept)}
    assert {row["id"]: row["fidelity"] for row in rows} == fidelities
    assert {row["dataset"] for row in rows} == {f"'{ODD_NAME}"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_with_booktabs_and_without(swept, tmp_path):
    inputs = "".join(
        rf"\input{{tables/{path.name}}}\par" + "\n" for path in swept.glob("tables/*.tex")
    )
    bare = rf"\documentclass{{article}}\begin{{document}}{inputs}\end{{document}}"
    (tmp_path / "bare.tex").write_text(bare)
    for document in ("tables.tex", tmp_path / "bare.tex"):
        flags = ["-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}"]
        result = subprocess.run(["pdflatex", *flags, document], cwd=swept, capture_output=True)
        assert result.returncode == 0, result.stdout[-2000:]
    assert r"\textbf{" in next(swept.glob("tables/fidelity-*.tex")).read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_every_character_is_text_to_latex(tmp_path):
    characters = [chr(code) for code in (*range(0x500), *range(0x1E00, 0x2300), 0x1F600)]
    rows = "".join(rf"{latex.escaped(char + 'a')}\\" + "\n" for char in characters)
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}first\\{rows}last\end{{document}}", "ascii"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout[-2000:]
    assert latex.escaped("\\input{é}\n图") == r"{\textbackslash}input\{\'e\} U+56FE "


def test_a_report_replaces_its_own_files_and_no_others(cli, tmp_path):
    def report(record, *flags):
        (tmp_path / "records.jsonl").write_text(record.to_json() + '\n{"torn')
        return cli("report", tmp_path, *flags)

    assert "no records" in cli("report", tmp_path).stderr
    (tmp_path / "results.csv").write_text("mine")
    assert report(theft(cost={})).exit_code == 2
    assert (tmp_path / "results.csv").read_text() == "mine"
    assert report(theft(cost={}), "--overwrite").exit_code == 0
    (tmp_path / "tables/mine.tex").write_text("mine")
    assert report(theft(dataset="Other", cost={})).exit_code == 0
    assert not list(tmp_path.glob("tables/*cora*"))
    assert (tmp_path / "tables/mine.tex").exists()
    assert report(theft(), "--price-per-hour", "-1").exit_code == 2
