import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from torch_geometric import datasets

from graphward.core.arrays import dense
from graphward.core.errors import InputError
from graphward.graph.catalogue import DATA_SETS, canonical_name
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions

SIZES = {
    "Cora": (2708, 5278, 1433, 7),
    "CiteSeer": (3327, 4552, 3703, 6),
    "PubMed": (19717, 44324, 500, 3),
    "Computers": (13752, 245861, 767, 10),
    "Photo": (7650, 119081, 745, 8),
    "CoauthorCS": (18333, 81894, 6805, 15),
    "CoauthorPhysics": (34493, 247962, 8415, 5),
    "USA": (1190, 13599, 1190, 4),
    "Brazil": (131, 1003, 131, 4),
    "Europe": (399, 5993, 399, 4),
    "PolBlogs": (1490, 16715, 1490, 2),
    "AIDS": (31385, 32390, 4, 38),
    "ENZYMES": (19580, 37282, 18, 3),
    "PROTEINS": (43471, 81044, 1, 3),
    "MUTAG": (3371, 3721, 3371, 7),
    "Actor": (7600, 26659, 932, 5),
    "Texas": (183, 279, 1703, 5),
    "Minesweeper": (10000, 39402, 7, 2),
    "Tolokers": (11758, 519000, 10, 2),
    "Twitch": (7126, 35324, 3170, 2),
    "Facebook": (22470, 170823, 4714, 4),
    "IMDB": (11616, 17106, 9198, 3),
    "DBLP": (26128, 119783, 4615, 4),
    "ACM": (11246, 17426, 1902, 3),
}


@pytest.mark.parametrize("name", DATA_SETS)
def test_sizes_and_split(named, name):
    graph = named(name)
    inputs, split = graph.inputs, graph.split
    assert (inputs.nodes, inputs.edges.shape[1], inputs.features, graph.classes) == SIZES[name]
    assert sorted(np.concatenate(list(vars(split).values()))) == graph.answered.tolist()
    assert len(split.pool) >= len(split.test) > 0
    assert graph.is_benchmark and inputs.given is None and not graph.warnings


@pytest.mark.parametrize(
    "name",
    ["Cora", "CiteSeer", "Photo", "USA", "PolBlogs", "ENZYMES", "Actor", "Texas", "Minesweeper"],
)
def test_equals_what_pyg_loads(named, data_folder, tmp_path, name):
    entry, graph = DATA_SETS[name], named(name)
    shutil.copytree(data_folder / entry.folder, tmp_path / entry.folder)
    arguments = [str(tmp_path / entry.family), *filter(None, [entry.key])]
    if entry.family == "TUDataset":
        from torch_geometric.data import Batch

        collection = datasets.TUDataset(*arguments, use_node_attr=True)
        data = Batch.from_data_list(list(collection))
        width = collection.num_node_attributes
        data.x, data.y = data.x[:, :width], data.x[:, width:].argmax(dim=1)
    else:
        data = getattr(datasets, entry.family)(*arguments)[0]
    x = np.eye(data.num_nodes) if data.x is None else data.x.numpy()
    assert np.allclose(dense(graph.inputs.x), x, rtol=1e-6, atol=0)
    assert np.array_equal(graph.y, data.y)
    pairs = {(min(pair), max(pair)) for pair in data.edge_index.T.tolist() if pair[0] != pair[1]}
    assert set(map(tuple, graph.inputs.edges.T.tolist())) == pairs
    if "train_mask" in data:
        masks = (data.train_mask, data.val_mask, data.test_mask)
        for nodes, mask in zip(vars(graph.split).values(), masks, strict=False):
            first = mask.reshape(data.num_nodes, -1)[:, 0]
            assert first[nodes].all()
            assert entry.family != "Planetoid" or first.sum() == len(nodes)


def test_amazon_trains_on_a_hundred_a_class(named):
    graph = named("Photo")
    assert np.bincount(graph.y[graph.split.train]).tolist() == [100] * 8
    assert (len(graph.split.validation), len(graph.split.test)) == (500, 1000)


@pytest.mark.parametrize(
    ("name", "label"), [("Twitch", "mature"), ("Facebook", "page_type")], ids=str
)
def test_a_folder_reads_like_its_named_set(named, data_folder, name, label):
    graph = load_graph(data_folder / DATA_SETS[name].folder, ReadOptions(label_column=label))
    assert (graph.inputs.x != named(name).inputs.x).nnz == 0
    assert np.array_equal(graph.inputs.edges, named(name).inputs.edges)
    assert np.array_equal(graph.y, named(name).y)
    assert np.array_equal(graph.split.test, named(name).split.test)
    assert not graph.warnings
    assert any("'new_id'" in note for note in graph.notes) == (name == "Twitch")


def test_spellings():
    spellings = ["cORA", "cs", "coauthor-physics", "Amazon Photo", "twitch_engb", "DEMO", "kora"]
    expected = ["Cora", "CoauthorCS", "CoauthorPhysics", "Photo", "Twitch", "demo", None]
    assert list(map(canonical_name, spellings)) == expected
    with pytest.raises(InputError, match="Did you mean 'Cora'"):
        load_graph("kora")


def test_own_folder_wins_over_a_named_set(folder, monkeypatch):
    path = folder()
    monkeypatch.chdir(path.parent)
    path.rename("demo")
    assert load_graph("demo").inputs.nodes == 6
    assert load_graph().inputs.nodes == 1200


def test_named_sets_take_no_column():
    with pytest.raises(InputError, match="--label-column"):
        load_graph("demo", ReadOptions(label_column="y"))


def test_loading_needs_neither_torch_nor_pandas():
    code = (
        "import sys; from graphward.graph.loading import load_graph; load_graph();"
        "print({'torch', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_pickle_that_calls_a_function_is_refused(tmp_path, monkeypatch):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    raw = tmp_path / DATA_SETS["Cora"].folder
    raw.mkdir(parents=True)
    (raw / "ind.cora.test.index").write_text("1\n2\n")
    (raw / "ind.cora.allx").write_bytes(pickle.dumps(Call()))
    monkeypatch.setenv("GRAPHWARD_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"asks to run \w+.mkdir"):
        load_graph("Cora")
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that PyG downloads the airports from, and an empty cache."""
    mirror = tmp_path / "mirror"
    mirror.mkdir()
    monkeypatch.delenv("GRAPHWARD_DATA", raising=False)
    monkeypatch.setattr("graphward.graph.named.store.user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(datasets.Airports, "edge_url", mirror.as_uri() + "/{}-airports.edgelist")
    monkeypatch.setattr(datasets.Airports, "label_url", mirror.as_uri() + "/labels-{}-airports.txt")
    (mirror / "brazil-airports.edgelist").write_text("10 30\n20 40\n")
    return mirror


def test_a_download_is_held_to_its_checksums(data_folder, mirror, tmp_path):
    shutil.copytree(data_folder / "Airports/brazil/raw", mirror, dirs_exist_ok=True)
    edges = mirror / "brazil-airports.edgelist"
    whole = edges.read_bytes()
    edges.write_bytes(whole[: whole.index(b"\n", 999) + 1])
    with pytest.raises(InputError, match="edgelist does not have the checksum"):
        load_graph("brazil")
    edges.write_bytes(whole)
    assert load_graph("brazil").inputs.edges.shape == (2, 1003)
    next((tmp_path / "graphward").rglob(edges.name)).write_bytes(whole[:999])
    with pytest.raises(InputError, match=r"checksum of its source\. Remove that folder"):
        load_graph("brazil")


def test_a_download_is_cached(mirror, capsys, monkeypatch):
    monkeypatch.setattr("graphward.graph.named.store.known_checksums", lambda data_set: {})
    (mirror / "labels-brazil-airports.txt").write_text("node label\n40 0\n30 1\n20 0\n10 1\n")
    assert load_graph("brazil").inputs.edges.T.tolist() == [[0, 2], [1, 3]]
    shutil.rmtree(mirror)
    assert load_graph("brazil").ids.tolist() == ["40", "30", "20", "10"]
    assert capsys.readouterr().out == ""


def test_a_failed_download_leaves_no_file(mirror, tmp_path):
    with pytest.raises(InputError, match=r"downloading it failed.*Airports/brazil/raw"):
        load_graph("brazil")
    assert not [path for path in (tmp_path / "graphward").rglob("*") if path.is_file()]
    with pytest.raises(InputError, match="MUSAE"):
        load_graph("twitch")
