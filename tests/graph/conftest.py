import itertools

import pytest

from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions

NODES = "id,age,label\na,30,x\nb,41,y\nc,25,x\nd,52,y\ne,33,x\nf,47,y\n"
EDGES = "source,target\na,b\nb,c\nc,d\ne,f\n"


@pytest.fixture
def folder(tmp_path):
    """Writes a new folder of files. `nodes_csv="..."` is nodes.csv, and None leaves a file out."""
    numbers = itertools.count()

    def write(**files):
        path = tmp_path / f"graph{next(numbers)}"
        path.mkdir()
        for name, content in {"nodes_csv": NODES, "edges_csv": EDGES, **files}.items():
            file = path / name.replace("_", ".")
            if callable(content):
                content(file)
            elif content is not None:
                file.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(folder):
    """Reads such a folder. Arguments that name an option are passed as one."""

    def load(**arguments):
        names = ReadOptions.model_fields.keys() & arguments.keys()
        options = ReadOptions(**{name: arguments.pop(name) for name in names})
        return load_graph(folder(**arguments), options)

    return load
