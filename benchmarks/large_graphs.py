"""The tests' synthetic graphs, for the scripts that measure scale."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from synthetic_graphs import synthetic_graph, write_parquet

__all__ = ["synthetic_graph", "write_parquet"]
