"""What earlier releases stored must open whole. Add a folder per release, and never edit one."""

import json
import shutil
from pathlib import Path

import pytest

import graphward
from graphward.core.records import Record

RELEASES = sorted(Path(__file__).parent.glob("release-*"))
MODELS = sorted(path.parent for release in RELEASES for path in release.glob("models/*/model.json"))
OWNERS = sorted(path for release in RELEASES for path in release.glob("owners/*"))

pytestmark = pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning")


def named(path):
    return f"{path.parents[1].name}-{path.name}"


def stored_record(folder):
    return json.loads((folder / "record.json").read_text())


@pytest.mark.parametrize("folder", MODELS, ids=named)
def test_a_model_folder_gives_the_accuracy_that_it_was_stored_with(folder):
    record = graphward.extract(folder.parents[1] / "graph", folder, attack="kernel", queries=5)
    assert record.details["target_accuracy"] == stored_record(folder)["metrics"]["accuracy"]


@pytest.mark.parametrize("folder", OWNERS, ids=named)
def test_a_key_still_recognises_its_model(folder):
    record = graphward.verify(folder.parents[1] / "graph", owner=folder, suspect=folder / "model")
    assert record.metrics["p_value"] < 0.01


@pytest.mark.parametrize("folder", MODELS + OWNERS, ids=named)
def test_a_record_keeps_every_field(folder):
    stored = stored_record(folder)
    assert Record.model_validate(stored).to_dict().items() >= stored.items()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_spec_and_its_records_still_give_a_report(release, tmp_path, cli):
    assert (
        cli("bench", release / "spec.toml", "--out", tmp_path / "new", "--dry-run").exit_code == 0
    )
    shutil.copy(release / "records.jsonl", tmp_path)
    assert cli("report", tmp_path).exit_code == 0
    assert "mea0" in (tmp_path / "results.csv").read_text()
