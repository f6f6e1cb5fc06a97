"""Seeded results on the demo graph stay what they were.

To correct one on purpose, change its line in each `results.json`, and raise the version.
On the kind of machine that made the pins, GRAPHWARD_EXACT_PINS=1 allows no difference at all.
"""

import os
import re

import pytest
from formats import results
from formats.results import holding, read

import graphward

PINNED = {release: read(release / "results.json") for release in holding("results.json")}
CALLS = [
    pytest.param(release, line, id=f"{release.name}-{label}")
    for release, pinned in PINNED.items()
    for label, line in pinned["calls"].items()
]

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")


def tolerance(name, least):
    """Another processor rounds differently, which can turn two of the 240 test nodes.

    That moves κ or a macro average by up to 0.015. A figure over pairs of nodes moves far less.
    """
    if os.environ.get("GRAPHWARD_EXACT_PINS"):
        return 1e-6
    is_over_pairs = re.search(r"auc|[._]ap$|tpr|at_edges", name)
    return max(least, 0.004 if is_over_pairs else 0.015)


def differences(pinned, found, least=0):
    """The pinned figures that have moved or gone, each as (pinned, found)."""

    def expected(name, value):
        is_measured = isinstance(value, float)
        return pytest.approx(value, abs=tolerance(name, least)) if is_measured else value

    return {
        name: (value, found.get(name))
        for name, value in pinned.items()
        if found.get(name) != expected(name, value)
    }


def differences_by_line(pinned, found):
    moved = {label: differences(line, found.get(label, {})) for label, line in pinned.items()}
    return {label: figures for label, figures in moved.items() if figures}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return results.train_target(tmp_path_factory.mktemp("target"))


@pytest.mark.parametrize(("release", "line"), CALLS)
def test_a_method_gives_the_same_figures(release, line, target):
    found = results.figures(results.run(line["call"], release, target))
    assert differences(line["figures"], found, line.get("tolerance", 0)) == {}


@pytest.mark.parametrize("release", PINNED, ids=lambda path: path.name)
def test_a_sweep_of_every_track_gives_the_same_figures(release, tmp_path):
    sweep = graphward.bench(release / "spec.toml", out=tmp_path, workers=1, report=False)
    assert differences_by_line(PINNED[release]["sweep"], results.sweep_figures(sweep.records)) == {}


@pytest.mark.parametrize("release", PINNED, ids=lambda path: path.name)
def test_a_quick_audit_gives_the_same_figures(release):
    found = results.audit_figures(results.quick_audit().summary)
    assert differences_by_line(PINNED[release]["audit"], found) == {}


@pytest.mark.parametrize("release", holding("audit"), ids=lambda path: path.name)
def test_a_summary_keeps_every_key(release):
    stored = results.key_paths(read(release / "audit" / "summary.json"))
    assert stored - results.key_paths(results.quick_audit().summary) == set()
