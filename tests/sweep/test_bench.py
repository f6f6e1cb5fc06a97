"""Sweeps with the workers inside this process. test_executors.py has the real ones."""

import shutil

import pytest

import graphward
from graphward.execution import worker
from graphward.execution.store import open_store
from graphward.tracks.extraction import controls as extraction_controls

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def sweep(tmp_path, tiny, methods):
    def run(attacks=("Quick",), workers=1, **axes):
        section = {"datasets": tiny, "attacks": [f"{methods}:{name}" for name in attacks], **axes}
        return graphward.bench(
            {"extraction": section}, out=tmp_path / "out", workers=workers, report=False
        )

    return run


@pytest.fixture
def calls(monkeypatch):
    def count(module, name):
        made, real = [], getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: made.append(a) or real(*a, **k))
        return made

    return count


def test_a_finished_sweep_does_nothing_and_a_wider_one_only_the_rest(sweep, tmp_path):
    settings = {"Quick": {"diary": str(tmp_path / "diary")}}
    sweep(budgets=[0.5], seeds=[0, 1], settings=settings)
    before = (tmp_path / "out/records.jsonl").read_bytes()
    assert sweep(budgets=[0.5], seeds=[0, 1], settings=settings).reused == 2
    wider = sweep(budgets=[0.5, 1], seeds=[0, 1], settings=settings)
    assert (wider.cells, wider.reused) == (4, 2)
    assert len((tmp_path / "diary").read_text().splitlines()) == 4
    assert (tmp_path / "out/records.jsonl").read_bytes().startswith(before)


def test_a_target_is_trained_once_across_workers_and_restarts(sweep, calls):
    targets = calls(worker, "train_target")
    sweep(workers=3, regimes=["both", "x_only"], budgets=[0.5, 1], seeds=[0, 1])
    controls = calls(extraction_controls, "_independent")
    sweep(workers=3, regimes=["a_only"], budgets=[0.5, 1], seeds=[0, 1])
    assert sorted(seed for *_, seed in targets) == [0, 1]
    assert not controls


def test_a_batch_is_the_same_for_any_workers_and_after_a_restart(tiny, tmp_path, stored):
    def batches(budgets, workers):
        axes = {"attacks": "mea0", "budgets": budgets, "settings": {"mea0": {"alpha": [0.2, 0.8]}}}
        spec = {"extraction": {"datasets": tiny, **axes}}
        graphward.bench(spec, out=tmp_path, workers=workers, report=False)
        return [line["cost"]["batch"] for line in stored(tmp_path)]

    assert batches([0.5, 1], workers=3) == [4] * 4
    path = tmp_path / "records.jsonl"
    path.write_bytes(path.read_bytes()[:-50])
    assert batches([0.5, 1], workers=1) == [4] * 4
    assert batches([0.5, 1, 0.8], workers=1) == [4] * 4 + [2] * 2


def test_a_damaged_target_is_trained_again(sweep, tmp_path):
    (first,) = sweep().records
    for path in (tmp_path / "out/targets").rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-8] + bytes(range(8)))
    (tmp_path / "out/records.jsonl").unlink()
    (second,) = sweep().records
    assert (first.id, first.metrics, first.controls) == (second.id, second.metrics, second.controls)


def test_a_changed_setting_is_another_cell(sweep, tmp_path, stored):
    sweep()
    assert sweep(settings={"Quick": {"epochs": 20}}).reused == 1  # the default, spelt out
    assert sweep(settings={"Quick": {"epochs": 3}}).reused == 0
    assert sweep(settings={"target": {"hidden": 8}}).reused == 0
    assert len({line["id"] for line in stored(tmp_path / "out")}) == 3


@pytest.mark.parametrize("changed", ["x", "y", "edge_index", "code"])
def test_changed_data_or_code_replaces_every_old_record(
    sweep, tmp_path, stored, write_graph, tiny, methods, changed
):
    def change(arrays):
        arrays[changed].flat[70] = 0

    old = {record.id for record in sweep(budgets=[0.5, 1]).records}
    if changed == "code":
        methods.write_text(methods.read_text().replace("epochs=self.epochs", "epochs=1"))
    else:
        write_graph(tiny, change=change)
    assert sweep(budgets=[0.5]).reused == 0
    (line,) = stored(tmp_path / "out")
    assert line["id"] not in old
    assert len((tmp_path / "out/superseded.jsonl").read_text().splitlines()) == 2


def test_an_edit_to_a_file_that_a_method_imports_is_noticed(sweep, methods):
    helper = methods.with_name("helper_of_own.py")
    helper.write_text("SIZE = 1")
    methods.write_text(methods.read_text() + "\nimport helper_of_own\n")
    sweep()
    methods.with_name("unrelated.py").write_text("")
    assert sweep().reused == 1
    helper.write_text("SIZE = 22")
    assert sweep().reused == 0


def test_a_failed_cell_is_a_record_and_runs_again(cli, write_spec, tiny, methods, tmp_path, stored):
    spec = write_spec(
        datasets=[tiny],
        attacks=["own.py:Raises", "own.py:Quick", "mea2"],
        regimes=["x_only"],
        more=f"settings.Raises.unless = '{tmp_path / 'mended'}'",
    )
    result = cli("bench", spec, "--out", tmp_path / "out", "--no-report")
    assert result.exit_code == 1
    assert "ZeroDivisionError: out of luck" in result.stderr
    statuses = {line["method"]: line["status"] for line in stored(tmp_path / "out")}
    assert statuses == {"Raises": "failed", "Quick": "ok", "mea2": "not_applicable"}

    (tmp_path / "mended").touch()
    assert (
        "3 cells, 2 already done"
        in cli("bench", spec, "--out", tmp_path / "out", "--dry-run").stdout
    )
    result = cli("bench", spec, "--out", tmp_path / "out", "--no-report")
    assert result.exit_code == 0
    assert sorted(line["status"] for line in stored(tmp_path / "out")) == [
        "not_applicable",
        "ok",
        "ok",
    ]


def test_progress_shows_the_time_left(cli, write_spec, tiny, methods, tmp_path):
    spec = write_spec(datasets=[tiny], attacks=["own.py:Quick"], budgets=[0.5, 1])
    result = cli("bench", spec, "--out", tmp_path / "out", "--no-report")
    assert "1 of 2 cells, about" in result.stderr


def test_a_second_writer_is_refused(sweep, tmp_path):
    with open_store(tmp_path / "out"), pytest.raises(graphward.InputError, match="Another run"):
        sweep()


def test_two_graphs_of_one_name_are_refused(sweep, tiny, tmp_path, write_graph):
    (tmp_path / "other").mkdir()
    with pytest.raises(graphward.InputError, match="more than one graph tiny"):
        sweep(datasets=[tiny, write_graph(tmp_path / "other/tiny.npz", seed=1)])


def test_a_moved_folder_is_still_finished(sweep, tmp_path, tiny):
    sweep()
    (tmp_path / "other").mkdir()
    assert sweep(datasets=shutil.copy(tiny, tmp_path / "other")).reused == 1


@pytest.mark.parametrize(
    ("section", "axes", "single"),
    [
        ("extraction", {"attacks": "cega"}, lambda g: graphward.extract(g, attack="cega", seed=1)),
        (
            "extraction",
            {"attacks": "kernel", "guards": "noise", "regimes": "x_only"},
            lambda g: graphward.extract(g, attack="kernel", guard="noise", regime="x_only", seed=1),
        ),
        ("inversion", {"attacks": "prior"}, lambda g: graphward.invert(g, attack="prior", seed=1)),
        (
            "ownership",
            {"defenses": "keyed"},
            lambda g: graphward.protect(g, defense="keyed", seed=1),
        ),
        ("privacy", {"mechanisms": "none"}, lambda g: graphward.train(g, seed=1)),
        (
            "privacy",
            {"mechanisms": "lapgraph", "epsilons": 6},
            lambda g: graphward.train(g, privacy="lapgraph", epsilon=6, seed=1),
        ),
    ],
)
def test_a_cell_gives_the_record_of_the_single_command(tiny, tmp_path, section, axes, single):
    spec = {section: {"datasets": tiny, "seeds": 1, **axes}}
    (swept,) = graphward.bench(spec, out=tmp_path / "out", report=False).records
    alone = single(tiny)
    assert swept.status == "ok"
    for field in ("id", "track", "method", "params", "metrics", "controls"):
        assert getattr(swept, field) == getattr(alone, field)
