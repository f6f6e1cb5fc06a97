import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from graphward.core.arrays import dense

BARE = "id,label\nc,x\na,y\nb,x\nd,y\n"
PAIRS = "source,target\na,b\nc,d\n"
MATRIX = np.array([[0.5, 0, 3], [1.5, 0, 0], [0, 2, 0], [0, 0, 4]])  # rows c, a, b, d
BY_ID = MATRIX[[1, 2, 0, 3]]


def table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def test_columns_keep_their_order_and_scale(read):
    nodes = table(
        z=[1e5, 2, None, 4],
        id=list("abcd"),
        city=["b", "a", None, "b"],
        label=list("xyxy"),
        name=["p", "q", "r", "s"],
        joined=["2024-01-02"] * 4,
        a=[-1, 0, 1, 2],
    )
    graph = read(nodes_csv=nodes, edges_csv=PAIRS)
    assert graph.feature_names == ("z", "city=a", "city=b", "a")
    expected = [[1e5, 0, 1, -1], [2, 1, 0, 0], [4, 0, 0, 1], [4, 0, 1, 2]]
    assert graph.inputs.x.dtype == np.float32 and dense(graph.inputs.x).tolist() == expected
    assert (graph.counts["filled_cells"], graph.counts["dropped_columns"]) == (2, 2)


@pytest.mark.parametrize(
    ("labels", "names", "y"),
    [
        (["10", "9", "2", "9.0"], ("2", "9", "10"), [2, 1, 0, 1]),
        (["b", "B2", "a", ""], ("B2", "a", "b"), [2, 0, 1, -1]),
        (["TRUE", "false", "True", "NA"], ("False", "True"), [1, 0, 1, -1]),
        (["1", "0", "NaN", "1"], ("0", "1"), [1, 0, -1, 1]),
        (["1", "-1", "-1", "1"], ("-1", "1"), [1, 0, 0, 1]),
        (["1", "-1", "0", "1"], ("0", "1"), [1, -1, 0, 1]),
        (["NA", "EU", "NA", "EU"], ("EU", "NA"), [1, 0, 1, 0]),
        (["02", "01", "01", "02"], ("01", "02"), [1, 0, 0, 1]),
        (["yes", "no", "no", "yes"], ("no", "yes"), [1, 0, 0, 1]),
    ],
)
def test_class_order(read, labels, names, y):
    graph = read(nodes_csv=table(id=list("abcd"), label=labels), edges_csv=PAIRS)
    assert (graph.class_names, graph.y.tolist()) == (names, y)


def test_edges_reach_a_model_as_given(read):
    edges = "src,amount,dst,Weight,kind\nb,7,a,2.5,p\na,8,a,1,q\nb,9,a,0.5,p\nc,,d,3,q\n"
    graph = read(edges_csv=edges)
    given = graph.inputs.given
    assert given.index.T.tolist() == [[0, 0], [1, 0], [1, 0], [2, 3]]
    assert given.weight.tolist() == [1, 0.5, 2.5, 3]
    assert given.attributes.tolist() == [[8], [9], [7], [0]]
    assert graph.inputs.edges.T.tolist() == [[0, 1], [2, 3]]
    keys = ("self_loops", "duplicate_edges", "symmetrised_edges", "isolated_nodes")
    assert [graph.counts[key] for key in keys] == [1, 1, 2, 2]
    assert any("as you gave them" in note for note in graph.notes)


FEATURE_FILES = {
    "npy": {"features_npy": lambda path: np.save(path, MATRIX)},
    "npz": {"features_npz": lambda path: np.savez(path, x=MATRIX)},
    "scipy": {"features_npz": lambda path: sparse.save_npz(path, sparse.csc_array(MATRIX))},
    "pt": {"features_pt": lambda path: torch.save(torch.tensor(MATRIX), path)},
    "savetxt": {"features_txt": lambda path: np.savetxt(path, MATRIX)},
    "pandas": {"features_csv": pd.DataFrame(MATRIX).to_csv(index=False)},
    "pandas index": {"features_csv": pd.DataFrame(MATRIX).to_csv()},
    "ids": {"features_csv": pd.DataFrame(BY_ID, index=pd.Index(list("abcd"), name="who")).to_csv()},
    "ids, no header": {
        "features_csv": pd.DataFrame(BY_ID, index=list("abcd")).to_csv(header=False)
    },
    "lists": {"features_parquet": pd.DataFrame({"id": list("abcd"), "v": list(BY_ID)}).to_parquet},
    "json rows": {"features_json": json.dumps(MATRIX.tolist())},
    "json vectors": {"features_json": json.dumps(dict(zip("abcd", BY_ID.tolist(), strict=True)))},
    "json maps": {"features_json": '{"d":{"2":4},"a":{"0":1.5},"b":{"1":2},"c":{"0":0.5,"2":3}}'},
}


@pytest.mark.parametrize("files", FEATURE_FILES.values(), ids=FEATURE_FILES)
def test_feature_files_line_up_with_the_nodes(read, files):
    graph = read(nodes_csv=BARE, edges_csv=PAIRS, **files)
    assert graph.ids.tolist() == list("abcd")
    assert dense(graph.inputs.x).tolist() == BY_ID.tolist()


def test_feature_ids_stay_sparse(read):
    graph = read(nodes_csv=BARE, edges_csv=PAIRS, features_json='{"b": [999999, 2, 2], "a": [0]}')
    x = graph.inputs.x.tocoo()
    assert x.shape == (4, 10**6)
    assert (x.row.tolist(), x.col.tolist(), x.data.tolist()) == ([0, 1, 1], [0, 2, 999999], [1] * 3)
    assert graph.counts["nodes_without_features"] == 2


def test_no_features_means_a_sparse_identity(read):
    x = read(nodes_csv=BARE, edges_csv=PAIRS).inputs.x
    assert sparse.issparse(x) and np.array_equal(x.toarray(), np.eye(4))


def test_labels_may_stand_in_a_file_of_their_own(read):
    graph = read(nodes_csv="id,v\nd,4\nc,3\nb,2\na,1\n", labels_csv=BARE, edges_csv=PAIRS)
    assert dense(graph.inputs.x).ravel().tolist() == [1, 2, 3, 4]
    assert graph.y.tolist() == [1, 0, 0, 1]


def test_the_id_column_is_the_one_that_matches_the_edges(read):
    nodes = table(id=[900, 901, 902, 903], label=list("xyxy"), new=[3, 1, 0, 2])
    graph = read(nodes_csv=nodes, edges_csv="from,to\n0,1\n2,3\n")
    assert graph.y.tolist() == [0, 1, 1, 0]
    assert "'new'" in graph.notes[0]


def test_rows_are_the_ids_where_there_are_none(read):
    nodes = table(v=[0.5, 0.25, 1.5, 2.5], label=list("xyxy"))
    assert read(nodes_csv=nodes, edges_csv="0 2\n1 3").ids.tolist() == list("0123")
    from_one = read(nodes_csv=nodes, edges_csv="1 3\n2 4")
    assert from_one.inputs.edges.T.tolist() == [[0, 2], [1, 3]] and from_one.warnings


def test_parquet_keeps_long_ids_an_index_and_parts(read):
    ids = [2**63 - 4 + i for i in range(4)]
    edges = pd.DataFrame({"src": ids[:2], "dst": ids[2:]})

    def write_parts(path):
        path.mkdir()
        (path / "_SUCCESS").touch()
        for row in range(2):
            edges[row : row + 1].to_parquet(path / f"part-{row}.parquet", index=False)

    nodes = pd.DataFrame({"label": pd.array([1, None, 0, 1])}, index=pd.Index(ids, name="id"))
    blank = {"nodes_csv": None, "edges_csv": None}
    graph = read(**blank, nodes_parquet=nodes.to_parquet, edges_parquet=write_parts)
    assert graph.ids.tolist() == list(map(str, ids)) and graph.y.tolist() == [1, -1, 0, 1]
    assert graph.inputs.edges.T.tolist() == [[0, 2], [1, 3]]
    nodes.index = pd.RangeIndex(5, 9, name="id")
    graph = read(nodes_csv=None, nodes_parquet=nodes.to_parquet, edges_csv="5 6")
    assert graph.ids.tolist() == list("5678")


def test_the_split_column(read):
    parts = ["Train", "train", "valid", "TEST", "", "pool"]
    graph = read(nodes_csv=table(id=list("abcdef"), y=[0, 1] * 3, p=parts), split_column="P")
    assert [nodes.tolist() for nodes in vars(graph.split).values()] == [[0, 1], [2], [3], [4, 5]]
    assert graph.feature_names is None
    found = read(nodes_csv=table(id=list("abcdef"), y=[0, 1] * 3, split=parts))
    assert found.fingerprint == graph.fingerprint


def test_columns_that_copy_the_label_or_the_id_draw_a_warning(read):
    rng = np.random.default_rng(0)
    ids, y = rng.permutation(200) + 1000, rng.integers(3, size=200)
    honest = {"score": y + rng.normal(size=200), "rare": (ids == 1005) * 1, "same": 0.1}
    leaks = {
        "recoded": 1e4 - 7 * y,
        "worded": np.array(list("pqr"))[y],
        "mostly": np.where(ids == 1000, (y + 1) % 3, y),
        "again": ids,
        "row": np.arange(200),
        "customer_id": rng.choice(10**6, 200, replace=False),
        "text": [f"c{i}" for i in ids],
    }
    edges = "1000 1001"
    assert not read(nodes_csv=table(id=ids, label=y, **honest), edges_csv=edges).warnings
    graph = read(nodes_csv=table(id=ids, label=y, **honest, **leaks), edges_csv=edges)
    dropped, label, node_id = graph.warnings
    assert "'text'" in dropped
    assert "'recoded', 'worded=p', 'worded=q', 'worded=r', 'mostly'." in label
    assert ": 'again', 'row', 'customer_id'." in node_id
