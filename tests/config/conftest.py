import numpy as np
import pandas as pd
import pytest

MODEL = """
import torch
from torch_geometric.nn import GCNConv

def build():
    return GCNConv(2, 2)

def prepare(data):
    return data
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The folder `project`, with tables and a model's code. The working folder is its parent."""
    folder = tmp_path / "project"
    (folder / "tables").mkdir(parents=True)
    rng, ids = np.random.default_rng(0), np.array([f"n{number}" for number in range(120)])
    kind = np.arange(120) % 2
    features = {name: (kind + rng.normal(size=120)).round(3) for name in ("a", "b")}
    nodes = pd.DataFrame({"id": ids, **features, "label": kind})
    nodes.to_csv(folder / "tables" / "nodes.csv", index=False)
    source = rng.integers(120, size=400)
    target = (source + 2 * rng.integers(1, 50, size=400)) % 120
    edges = pd.DataFrame({"src": ids[source], "dst": ids[target]})
    edges.to_csv(folder / "tables" / "edges.csv", index=False)
    (folder / "serve.py").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    return folder
