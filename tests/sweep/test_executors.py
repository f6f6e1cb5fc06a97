"""Real worker processes, and a real Ray head and worker on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import graphward
from graphward.sweep.cluster_session import private_environment

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

_GPU_SHARES = """
import sys, time, ray
from graphward.sweep.cluster import ray_workers
ray.init(sys.argv[1])
with ray_workers(None, 1, 1, None) as whole, ray_workers(None, 1, 0.5, None) as halves:
    assert (len(whole), len(halves)) == (1, 2)
    halves[0].start()
    while ray.available_resources()["GPU"] == 1:
        time.sleep(0.05)
    assert ray.available_resources()["GPU"] == 0.5
"""


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def results(lines):
    return sorted((line["id"], line["status"], line["metrics"], line["controls"]) for line in lines)


def test_processes_match_extract_and_outlive_a_killed_cell(tmp_path, tiny, methods, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    section = {
        "datasets": tiny,
        "attacks": [f"{methods}:Quick", f"{methods}:Dies", "mea0", "kernel"],
        "budgets": 0.5,
        "settings": {"Quick": {"diary": str(tmp_path / "diary")}},
    }
    sweep = graphward.bench({"extraction": section}, out=tmp_path / "out", workers=2, report=False)
    _, killed, *others = sweep.records
    assert sweep.failed == [killed]
    assert "signal 9" in killed.reason
    for record in others:
        alone = graphward.extract(tiny, attack=record.method, budget=0.5, seed=0)
        assert record.id == alone.id
        assert record.metrics == pytest.approx(alone.metrics, abs=0.005)
    for pid, threads in map(str.split, (tmp_path / "diary").read_text().splitlines()):
        assert threads == "1"
        assert has_ended(int(pid))


def test_a_sweep_killed_three_times_ends_like_one_left_alone(
    tmp_path, tiny, methods, write_spec, command, stored, in_process
):
    gates = tmp_path / "gates"
    gates.mkdir()
    more = f"settings.Waits.gates = '{gates}'"
    spec = write_spec(
        datasets=[tiny], attacks=["own.py:Waits", "mea0"], queries=[5, 10, 15, 20], more=more
    )
    graphward.bench(spec, out=tmp_path / "alone", report=False)

    arguments = command("bench", spec, "--out", tmp_path / "out", "--workers", 1)
    for done, (queries, sent) in enumerate([(10, "SIGKILL"), (15, "SIGINT"), (20, "SIGKILL")], 1):
        gate, path = gates / str(queries), tmp_path / "out/records.jsonl"
        gate.touch()
        # A shell's background job inherits an ignored SIGINT.
        listen = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, preexec_fn=listen) as driver:
            try:
                wait_until(gate.read_text)
                wait_until(lambda: path.exists() and path.read_text().count("\n") >= done)  # noqa: B023
                driver.send_signal(getattr(signal, sent))
                # The worker shares this pipe, so its end shows that no worker is left either.
                assert b"Traceback" not in driver.communicate(timeout=60)[1]
            finally:
                driver.kill()
        assert driver.returncode == {"SIGKILL": -9, "SIGINT": 130}[sent]
        gate.unlink()
        with path.open("a") as file:
            file.write('{"schema": 1, "id": "torn')
    assert graphward.bench(spec, out=tmp_path / "out", report=False).reused >= 3
    assert results(stored(tmp_path / "out")) == results(stored(tmp_path / "alone"))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture
def cluster():
    """A head with no CPU, and a worker node with two CPUs and one GPU in name only."""
    pytest.importorskip("ray")
    address, nodes = f"127.0.0.1:{free_port()}", []
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        environment = {**os.environ, **private_environment(Path(home)), "PYTHONUNBUFFERED": "1"}
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block"]
        start += ["--node-ip-address=127.0.0.1", "--object-store-memory=80000000"]
        start += ["--disable-usage-stats", "--dashboard-agent-listen-port=0"]
        start += ["--min-worker-port=0", "--max-worker-port=0"]
        head = ["--head", f"--port={address.partition(':')[2]}", "--include-dashboard=false"]
        head += ["--num-cpus=0", "--num-gpus=0", f"--temp-dir={home}"]
        try:
            for flags in (head, [f"--address={address}", "--num-cpus=2", "--num-gpus=1"]):
                with (log := Path(home, f"{len(nodes)}.log")).open("w") as file:
                    streams = {"stdout": file, "stderr": file}
                    nodes.append(subprocess.Popen([*start, *flags], env=environment, **streams))
                wait_until(lambda: "started." in log.read_text() or nodes[-1].poll() is not None)
                assert nodes[-1].poll() is None, log.read_text()
            yield address, environment, [psutil.Process(node.pid) for node in nodes]
        finally:
            alive = [psutil.Process(node.pid) for node in nodes if node.poll() is None]
            ours = [p for node in alive for p in (node, *node.children(recursive=True))]
            for process in ours:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            wait_until(lambda: all(has_ended(process.pid) for process in ours))


def test_ray_matches_processes_and_retries_when_a_worker_dies(
    cluster, tmp_path, tiny, methods, write_spec, command, stored, in_process
):
    address, environment, (_, worker_node) = cluster
    spec = write_spec(
        datasets=[tiny],
        attacks=["own.py:Dies", "mea0", "kernel"],
        more=f"settings.Dies.once = '{tmp_path / 'died'}'",
    )
    flags = ["--executor", "ray", "--address", address, "--no-report"]
    arguments = command("bench", spec, "--out", tmp_path / "ray", *flags)
    result = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    assert "A Ray worker died" in result.stderr
    graphward.bench(spec, out=tmp_path / "local", report=False)
    assert results(stored(tmp_path / "ray")) == results(stored(tmp_path / "local"))
    assert worker_node.is_running()  # the sweep leaves a cluster that it did not start

    # Ray counts GPUs without opening them, so shares can be checked on any machine.
    arguments = [sys.executable, "-c", _GPU_SHARES, address]
    result = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr


def test_an_address_where_nothing_listens_fails_at_once(cli, tmp_path, tiny, write_spec):
    pytest.importorskip("ray")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        flags = ["--executor", "ray", "--address", f"127.0.0.1:{unheard.getsockname()[1]}"]
        spec = write_spec(datasets=[tiny], attacks=["mea0"])
        result = cli("bench", spec, "--out", tmp_path / "out", *flags)
    assert result.exit_code == 1
    assert "Nothing answers at 127.0.0.1" in result.stderr
