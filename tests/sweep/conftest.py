import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from graphward.execution import executor
from graphward.execution.worker import Worker


class InProcessPool:
    """Real workers, which take turns, without processes that would take seconds to start."""

    def __init__(self, size, threads, given):
        self.size, self.workers, self.busy = size, {}, {}

    def start(self, worker):
        self.workers[worker], self.busy[worker] = Worker(), iter(())

    def send(self, worker, batch):
        self.busy[worker] = self.workers[worker].run(pickle.loads(pickle.dumps(batch)))

    def receive(self):
        worker = next(iter(self.busy))
        messages = self.busy.pop(worker)
        if (message := next(messages, None)) is not None:
            self.busy[worker] = messages
        return worker, pickle.loads(pickle.dumps(message))

    def close(self):
        pass


@pytest.fixture(scope="session")
def in_process_pool():
    return InProcessPool


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(executor, "ProcessPool", InProcessPool)


@pytest.fixture(scope="session")
def write_graph():
    def write(path, seed=0, change=lambda arrays: None):
        rng, nodes = np.random.default_rng(seed), 150
        y = np.arange(nodes) % 3
        first = rng.integers(nodes, size=400)
        second = (first + 3 * rng.integers(1, 40, size=400) + (rng.random(400) < 0.2)) % nodes
        part = np.arange(nodes) // 30
        arrays = {
            "x": (rng.normal(size=(nodes, 12)) + np.eye(3, 12)[y]).astype(np.float32),
            "y": y,
            "edge_index": np.stack([first, second]),
            "train_mask": part == 0,
            "val_mask": part == 1,
            "test_mask": part == 2,
        }
        change(arrays)
        np.savez(path, **arrays)
        return str(path)

    return write


@pytest.fixture
def tiny(tmp_path, write_graph):
    return write_graph(tmp_path / "tiny.npz")


@pytest.fixture
def methods(tmp_path):
    """A user's file of methods, which a test may edit."""
    return Path(shutil.copy(Path(__file__).with_name("own_methods.py"), tmp_path / "own.py"))


@pytest.fixture
def write_spec(tmp_path):
    def write(section="extraction", more="", **axes):
        lines = [f"[{section}]", *(f"{key} = {json.dumps(value)}" for key, value in axes.items())]
        (tmp_path / "spec.toml").write_text("\n".join([*lines, more]))
        return tmp_path / "spec.toml"

    return write


@pytest.fixture(scope="session")
def stored():
    """The lines of a folder's records.jsonl, read without Graphward."""
    return lambda folder: [*map(json.loads, (folder / "records.jsonl").read_text().splitlines())]


@pytest.fixture(scope="session")
def command():
    return lambda *arguments: [sys.executable, "-m", "graphward", *map(str, arguments)]
