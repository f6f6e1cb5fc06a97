"""What earlier releases stored must open whole. Add a folder per release, and never edit one.

pin_release.py writes such a folder. Only a line of its `results.json` may change, when a later
release corrects that result on purpose.
"""

import csv
import json
import shutil

import numpy as np
import pytest
from formats import results
from formats.results import RELEASES, read

import graphward

MODELS = sorted(path.parent for release in RELEASES for path in release.glob("models/*/model.json"))
OWNERS = sorted(path for release in RELEASES for path in release.glob("owners/*"))
RECORD_FILES = sorted(path for release in RELEASES for path in release.rglob("records.jsonl"))

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")


def named(path):
    return f"{path.parents[1].name}-{path.name}"


def pinned(folder):
    """What the folder gave when it was written. Release 0.1 kept only its record."""
    return read(folder / "pinned.json") if (folder / "pinned.json").exists() else {}


def opening(folder):
    return results.opening(folder.parents[1], pinned(folder).get("opening", {}))


def is_read_whole(stored):
    return results.record_class().model_validate(stored).to_dict().items() >= stored.items()


@pytest.mark.parametrize("folder", MODELS, ids=named)
def test_a_model_folder_gives_the_accuracy_that_it_was_stored_with(folder):
    graph, options = opening(folder)
    record = graphward.extract(graph, folder, attack="kernel", queries=5, **options)
    stored = read(folder / "record.json")
    # Rounding gave ties to the first class in 0.2. It now keeps every decision of the model inside.
    is_rounded = stored["method"] == "round"
    expected = stored["controls"]["unguarded"] if is_rounded else stored["metrics"]["accuracy"]
    assert record.details["target_accuracy"] == expected


@pytest.mark.parametrize("folder", list(filter(pinned, MODELS + OWNERS)), ids=named)
def test_a_model_folder_gives_the_same_answers(folder):
    found = results.answers(folder / "model" if folder in OWNERS else folder, *opening(folder))
    for query, expected in pinned(folder)["answers"].items():
        np.testing.assert_allclose(found[query], expected, rtol=0, atol=1e-4, err_msg=query)


@pytest.mark.parametrize("folder", [own for own in OWNERS if not pinned(own)], ids=named)
def test_a_key_still_recognises_its_model(folder):
    assert results.verdict(folder, folder / "model", *opening(folder))["metrics"]["p_value"] < 0.01


@pytest.mark.parametrize("folder", list(filter(pinned, OWNERS)), ids=named)
def test_a_key_gives_the_same_verdicts(folder):
    for suspect, expected in pinned(folder)["verdicts"].items():
        found = results.verdict(folder, folder.parents[1] / suspect, *opening(folder))
        metrics = {name: found["metrics"].get(name) for name in expected["metrics"]}
        assert found["verdict"] == expected["verdict"], suspect
        assert metrics == pytest.approx(expected["metrics"], rel=0.03, abs=1e-5), suspect


@pytest.mark.parametrize("folder", MODELS + OWNERS, ids=named)
def test_a_record_keeps_every_field(folder):
    assert is_read_whole(read(folder / "record.json"))


@pytest.mark.parametrize("path", RECORD_FILES, ids=lambda path: path.parent.name)
def test_the_records_of_a_sweep_or_an_audit_keep_every_field(path):
    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert records
    assert [stored["id"] for stored in records if not is_read_whole(stored)] == []


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_spec_and_its_records_still_give_a_report(release, tmp_path, cli):
    assert (
        cli("bench", release / "spec.toml", "--out", tmp_path / "new", "--dry-run").exit_code == 0
    )
    shutil.copy(release / "records.jsonl", tmp_path)
    assert cli("report", tmp_path).exit_code == 0
    stored = map(json.loads, (release / "records.jsonl").read_text().splitlines())
    rows = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert sorted(row["method"] for row in rows) == sorted(own["method"] for own in stored)
