import json
import os
import stat
import sys

import pytest

import graphward
from graphward.execution import executor, worker

QUICK = {"effort": "quick", "questions": "theft,leakage"}


def results(audit):
    asked = ("target", "theft", "leakage")
    return [(r.id, r.metrics, r.controls) for r in audit.records if r.audit["question"] in asked]


@pytest.fixture
def before_each_run(monkeypatch):
    def install(step):
        # A worker checks the code of each experiment just before it runs it.
        monkeypatch.setattr(worker, "_check_code", step)

    return install


@pytest.fixture
def two_cores(monkeypatch):
    if sys.platform != "linux":
        pytest.skip("Workers are forked on Linux only")
    monkeypatch.setattr(executor, "usable_cores", lambda: 2)


def interrupt_probe(run):
    if run.method == "probe":
        raise KeyboardInterrupt


def test_an_interrupted_audit_resumes_to_the_same_result(
    finished, tables, tmp_path, before_each_run
):
    out = tmp_path / "out"
    before_each_run(interrupt_probe)
    with pytest.raises(KeyboardInterrupt):
        graphward.audit(tables[0], out=out, workers=1, **QUICK)
    kept = list(out.rglob("*.npy"))
    assert kept and all(stat.S_IMODE(path.stat().st_mode) == 0o600 for path in kept)
    with open(next(out.rglob("records.jsonl")), "a") as file:
        file.write('{"schema": 1, "id": "cut off')

    performed = []
    before_each_run(performed.append)
    resumed = graphward.audit(tables[0], out=out, workers=1, **QUICK)
    assert [run.method for run in performed] == ["probe", "mcgra"]
    assert results(resumed) == results(finished[0])
    edges = "exposed_edges.csv"
    assert (out / edges).read_text() == (finished[1] / edges).read_text()
    assert not (out / ".unfinished").exists()


def test_another_model_reuses_nothing_and_old_results_outlive_an_interruption(
    tables, tmp_path, before_each_run
):
    (tmp_path / "report.html").write_text("<title>Graphward audit: earlier")
    arguments = {"out": tmp_path, "overwrite": True, "workers": 1, **QUICK}
    counts = []
    for arch in ("gcn", "mlp"):
        performed = []
        before_each_run(lambda run, seen=performed: (interrupt_probe(run), seen.append(run)))
        with pytest.raises(KeyboardInterrupt):
            graphward.audit(tables[0], arch=arch, **arguments)
        counts.append(len(performed))
    assert counts[0] == counts[1] > 5
    assert (tmp_path / "report.html").read_text() == "<title>Graphward audit: earlier"


def test_a_failed_run_is_reported_fails_its_gate_and_is_retried(
    tables, cli, tmp_path, before_each_run
):
    def break_probing(run):
        if run.method == "probe":
            raise ZeroDivisionError("<b>broken")

    before_each_run(break_probing)
    command = ("audit", tables[0], "--effort", "quick", "--questions", "leakage", "--out", tmp_path)
    result = cli(*command, "--json", "--workers", 1)
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["status"]) == (1, "incomplete")
    assert "ZeroDivisionError" in result.stderr and "Traceback" not in result.stderr
    assert summary["leakage"]["probes"]["auc"] is None
    assert summary["findings"][1]["level"] != "low"
    report = (tmp_path / "report.html").read_text()
    assert "This audit is incomplete" in report and "&lt;b&gt;broken" in report
    assert cli(*command, "--overwrite", "--fail-if", "leakage.auc>1").exit_code == 3

    performed = []
    before_each_run(performed.append)
    assert cli(*command, "--overwrite", "--fail-if", "leakage.auc>1").exit_code == 0
    assert {run.method for run in performed} == {"probe"}


def test_workers_give_the_same_records(finished, tables, tmp_path, two_cores, before_each_run):
    before_each_run(lambda run: (tmp_path / str(os.getpid())).touch())
    assert results(graphward.audit(tables[0], workers=2, **QUICK)) == results(finished[0])
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2


def test_a_worker_that_dies_loses_nothing(finished, tables, two_cores, before_each_run):
    parent = os.getpid()
    before_each_run(lambda run: run.method == "mea0" and os.getpid() != parent and os._exit(1))
    assert results(graphward.audit(tables[0], workers=2, **QUICK)) == results(finished[0])
