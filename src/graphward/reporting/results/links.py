"""Runs on link predictors: the leaderboard of thefts, and one table for each other track."""

from collections.abc import Iterator

from graphward.reporting.results.extraction_tables import SPREAD, fullest, knows
from graphward.reporting.results.runs import Run, Runs, grouped, where
from graphward.reporting.results.table import Column, Part, Table, fraction, rows_by, tabulate

_AGREEMENT = {"top10_overlap": "top-10 overlap", "spearman": "Spearman"}
_TITLES = {
    "extraction": "Theft through guards",
    "ownership": "Ownership defenses",
    "joint": "Marks in stolen copies",
    "guards": "What guards cost honest users",
    "inversion": "Recovery of the served links",
    "privacy": "Private training",
}
_METRICS = {
    "spearman": "Spearman",
    "top10_overlap": "Top-10 overlap",
    "precision_at_edges": "Precision at |E|",
    "auc": "AUC",
    "recall_at_20": "Recall@20",
    "recall_at_20_drop": "Recall@20 drop",
    "changed_decisions": "Changed recommendations",
    "verification": "Verification",
    "detected": "Detected",
}
_UNIT = {"unit": fraction}


def _queries(run: Run) -> int:
    return run.record.params.get("queries", 0)


def _leaderboard(runs: Runs, name: str) -> Iterator[Table]:
    """For runs on one data set, of one regime, one kind of answers and one target."""
    budgets = {run.budget: _queries(run) for run in sorted(runs, key=_queries) if _queries(run)}
    caption = (
        f"Agreement with the target, by the count of queries; {SPREAD}. The control is the "
        "target's recipe, trained on as many true pairs."
    )
    for metric, words in _AGREEMENT.items():
        yield tabulate(
            (f"links-{metric}-{name}", f"{runs[0].dataset}: {words} of the copy", caption),
            ["Attack"],
            rows_by(runs, "attack"),
            [
                Column(f"{n:,}", metric, only={"budget": b}, options=_UNIT)
                for b, n in budgets.items()
            ],
            controls=[("control: true pairs", f"control.independent_{metric}", fullest(runs))],
        )


def _labels(run: Run) -> dict[str, str]:
    """All that sets a run apart within its section, but for the seed."""
    threat = f"{run.regime}, {run.answers}, {_queries(run):,} queries" if run.budget else ""
    return {
        "Defense": run.defense,
        "ε": "" if run.epsilon is None else f"{run.epsilon:g}",
        "Guards": run.guards,
        "Attack": run.attack,
        "Threat": threat,
    }


def _by_method(runs: Runs, name: str, title: str) -> Table:
    headers = [key for key in _labels(runs[0]) if any(_labels(run)[key] for run in runs)]
    rows: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        labels = tuple(_labels(run)[key] or "none" for key in headers)
        rows.setdefault((run.target, *labels), []).append(run)
    present = {key for run in runs for key in run.values}
    controls = [key for key in sorted(present) if key.startswith("control.")]
    columns = {key: words for key, words in _METRICS.items() if key in present} | {
        key: "Control: " + key.removeprefix("control.").replace("_", " ") for key in controls
    }
    caption = f"The {SPREAD}. An attack's AUC and precision are of the links that it recovers."
    return tabulate(
        (name, title, caption if runs[0].attack and not runs[0].budget else f"The {SPREAD}."),
        ["Target", *headers],
        rows.items(),
        [Column(words, key, None, options=_UNIT) for key, words in columns.items()],
    )


def parts(runs: Runs) -> Iterator[Part]:
    plain = where(runs, section="extraction", guards="", defense="")
    for (regime, answers, target), own in grouped(plain, "regime", "answers", "target").items():
        tables = [
            table
            for dataset, here in grouped(own, "dataset").items()
            for table in _leaderboard(here, f"{dataset}-{regime}-{answers}-{target}")
        ]
        given = "lists" if answers == "labels" else answers
        yield Part(f"Theft of links: knows {knows(regime)}, is given {given} by {target}", tables)
    others = [run for run in runs if run.section in _TITLES and run not in plain]
    for section, own in grouped(others, "section").items():
        tables = [
            _by_method(here, f"links-{section}-{track}-{dataset}", f"{dataset}: {track}")
            for (dataset, track), here in grouped(own, "dataset", "track").items()
        ]
        yield Part(f"Links: {_TITLES[section].lower()}", tables)
