"""Graphs as other programs export them, and the options that settle a doubt."""

import gzip
import json

import networkx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import graphward
from graphward.core.arrays import dense
from graphward.core.errors import InputError
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions

NODES = pd.DataFrame({"id": range(6), "v": [5.5, 1.5, 4.5, 2.5, 7.5, 3.5], "label": [0, 1] * 3})
PAIRS = [[0, 1], [0, 2], [1, 2], [3, 4], [3, 5], [4, 5]]
EDGES = pd.DataFrame(PAIRS, columns=["source", "target"])
CLEAN = {"nodes_csv": NODES.to_csv(index=False), "edges_csv": EDGES.to_csv(index=False)}
BARE = CLEAN | {"nodes_csv": NODES[["id", "label"]].to_csv(index=False)}


def check(graph, pairs=PAIRS):
    assert sorted(graph.inputs.given.index.T.tolist()) == pairs
    assert dense(graph.inputs.x).ravel().tolist() == NODES.v.tolist()
    assert graph.y.tolist() == NODES.label.tolist()


def edges(header, row):
    return CLEAN | {"edges_csv": "\n".join([header, *(row(i, *p) for i, p in enumerate(PAIRS))])}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("order_id,buyer_id,seller_id", lambda i, s, t: f"{5 - i},{s},{t}"),
        ("serial,one,other", lambda i, s, t: f"{i},{s},{t}"),
        ("day,one,other", lambda i, s, t: f"{20240101 + i // 2},{s},{t}"),
        ("one,amount,other", lambda i, s, t: f"{s},{i}.5,{t}"),
        ("one,other,stars", lambda i, s, t: f"{s},{t},{i % 2}"),
    ],
)
def test_ends_that_are_guessed_name_their_options(read, header, row):
    graph = read(**edges(header, row))
    check(graph)
    assert "--source-column" in graph.warnings[0]


def test_ends_that_are_named(read):
    files = edges("p,q,r", lambda i, s, t: f"{i % 2},{t},{s}")
    graph = read(**files, source_column="r", target_column="q")
    check(graph)
    assert not graph.warnings
    check(read(**edges("q,r", lambda i, s, t: f"{t},{s}"), source_column="r"))


def test_neo4j_headers(read):
    header = "weight:float,:END_ID(User),:TYPE,since:IGNORE,:START_ID(User)"
    files = edges(header, lambda i, s, t: f"{i},{t},PAYS,3,{s}")
    files["nodes_csv"] = NODES.to_csv(index=False, header=["key:ID(User)", "v:float", ":LABEL"])
    graph = read(**files)
    check(graph)
    given = graph.inputs.given
    assert given.weight.tolist() == list(range(6)) and given.attributes is None


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("closing", ['a 5" nail', 'a nail of 5"', "no quote"])
def test_a_stray_quote_swallows_no_row(read, separator, closing):
    notes = ["a", '"So it starts', "b", "c", closing, "d"]
    header = separator.join(["source", "target", "note"])
    graph = read(**edges(header, lambda i, s, t: separator.join([str(s), str(t), notes[i]])))
    check(graph)
    assert "line 3" in graph.warnings[0]


def test_a_quoted_text_may_span_lines(read):
    graph = read(**edges("source,target,note", lambda i, s, t: f'{s},{t},"one\ntwo, three"'))
    check(graph)
    assert not graph.warnings


def parts(write, *frames, ending="csv"):
    def save(folder):
        folder.mkdir()
        (folder / "_SUCCESS").touch()
        (folder / ".part-0.crc").write_bytes(b"\x01")
        (folder / f"part-9.{ending}").touch()
        for number, frame in enumerate(frames):
            write(frame, folder / f"part-{number}-c000.{ending}")

    return save


def as_csv(frame, path):
    frame.to_csv(path, index=False)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("ending", ["csv", "csv.gz"])
def test_spark_folders_of_text(read, header, ending):
    def write(frame, path):
        frame.to_csv(path, index=False, header=header)

    nodes = parts(write, NODES[4:], NODES[:0], NODES[:4], ending=ending) if header else None
    nodes = nodes or parts(write, NODES[4:], NODES[:4], ending=ending)
    check(read(nodes_csv=nodes, edges_csv=None, edges=parts(write, EDGES[:1], EDGES[1:])))


@pytest.mark.parametrize(("write", "ending"), [(as_csv, "csv"), (pd.DataFrame.to_parquet, "pq")])
def test_parts_are_lined_up_by_name(read, write, ending):
    later = NODES[3:].assign(extra=[7, 8, 9]).iloc[:, ::-1].reset_index(drop=True)
    graph = read(**CLEAN | {"nodes_csv": None}, nodes=parts(write, NODES[:3], later, ending=ending))
    assert dense(graph.inputs.x).T.tolist() == [NODES.v.tolist(), [8, 8, 8, 7, 8, 9]]
    assert "'extra'" in graph.warnings[0]
    check(read(**BARE, features=parts(write, NODES[["id", "v"]], ending=ending)))


@pytest.mark.parametrize(("write", "ending"), [(as_csv, "csv"), (pd.DataFrame.to_parquet, "pq")])
def test_a_column_in_the_names_of_folders(read, write, ending):
    def save(folder):
        folder.mkdir()
        for label, rows in NODES.groupby("label"):
            rows = rows[["id", "v"]].reset_index(drop=True)
            parts(write, rows, ending=ending)(folder / f"label={label}")

    check(read(**CLEAN | {"nodes_csv": None}, nodes=save))


@pytest.mark.parametrize(
    "content",
    [
        NODES[["v", "id"]][::-1].to_dict("records"),
        [{"account": f"{i}", "vector": [v]} for i, v in enumerate(NODES.v)][::-1],
        {i: [str(v)] for i, v in enumerate(NODES.v)},
        {i: {"v": str(v)} for i, v in enumerate(NODES.v)},
    ],
)
def test_json_features(read, content):
    check(read(**BARE, features_json=json.dumps(content)))


def test_features_with_a_row_for_each_value(read):
    rows = "".join(f"{i},{i + 0.5},{j}\n" for i in range(6) for j in (i % 3, 4))
    expected = np.zeros((6, 5))
    for i in range(6):
        expected[i, [i % 3, 4]] = i + 0.5
    graph = read(**BARE, features_csv="node_id,value,feature_id\n" + rows)
    assert dense(graph.inputs.x).tolist() == expected.tolist()
    graph = read(**BARE, features_csv="id,word\n0,b\n0,a\n5,b\n5,c\n")
    assert dense(graph.inputs.x)[[0, 5]].tolist() == [[1, 1, 0], [0, 1, 1]] and graph.warnings


def test_files_under_any_name(folder, monkeypatch, tmp_path):
    files = {"people_csv": BARE["nodes_csv"], "calls_txt": CLEAN["edges_csv"]}
    path = folder(**files)  # beside another graph's nodes.csv and edges.csv
    NODES[["id", "v"]].to_csv(tmp_path / "wide.csv", index=False)
    monkeypatch.chdir(tmp_path)
    named = {"nodes_file": "people.csv", "features_file": "wide.csv"}
    check(load_graph(path, ReadOptions(**named, edges_file=path / "calls.txt")))
    check(load_graph(path / "calls.txt", ReadOptions(**named)))
    with pytest.raises(InputError, match=r"absent.csv is neither.*--nodes-file"):
        load_graph(path, ReadOptions(nodes_file="absent.csv"))


def test_a_snap_list(tmp_path):
    text = "# Nodes: 6 Edges: 6\n# FromNodeId\tToNodeId\n" + "".join(
        f"{s}\t{t}\n" for s, t in PAIRS
    )
    (file := tmp_path / "web-Tiny.ungraph.txt.gz").write_bytes(gzip.compress(text.encode()))
    for source in (file, tmp_path):
        graph = load_graph(source, needs_labels=False)
        assert graph.inputs.given.index.T.tolist() == PAIRS
        assert "--nodes-file" in graphward.inspect(source)["warnings"][0]
    NODES.to_csv(tmp_path / "web-Tiny-labels.txt", sep=" ", index=False, header=False)
    check(load_graph(tmp_path))


def test_ogb_raw_files(tmp_path):
    files = {"raw/edge": PAIRS, "raw/node-feat": NODES.v, "raw/node-label": NODES.label}
    files |= {"raw/num-node-list": [6], "split/time/train": [4, 5], "split/time/valid": [3]}
    for name, values in (files | {"split/time/test": [0]}).items():
        (path := tmp_path / f"{name}.csv.gz").parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(values).to_csv(path, index=False, header=False)
    for source in (tmp_path, tmp_path / "raw"):
        check(graph := load_graph(source))
        assert [part.tolist() for part in vars(graph.split).values()] == [[4, 5], [3], [0], [1, 2]]


@pytest.mark.parametrize("kind", [networkx.DiGraph, networkx.Graph])
def test_graphml(tmp_path, kind):
    graph = kind()
    graph.add_nodes_from((row.pop("id"), row) for row in NODES[::-1].to_dict("records"))
    graph.add_weighted_edges_from((s, t, s + t) for s, t in PAIRS)
    networkx.write_graphml(graph, tmp_path / "shop.graphml")
    found = load_graph(tmp_path / "shop.graphml")
    check(found, sorted(map(list, graph.to_directed().edges)))
    assert found.inputs.given.weight.tolist() == found.inputs.given.index.sum(axis=0).tolist()


@pytest.mark.parametrize(
    "names", [("Network", "Attributes", "Label"), ("homo", "features", "label")]
)
def test_matlab(tmp_path, names):
    adjacency = sparse.csc_array((np.ones(6), np.transpose(PAIRS)), shape=(6, 6))
    arrays = adjacency, sparse.csc_array(NODES[["v"]].to_numpy()), NODES.label.to_numpy()
    savemat(tmp_path / "shop.mat", dict(zip(names, arrays, strict=True)))
    check(load_graph(tmp_path / "shop.mat"))


@pytest.mark.parametrize("name", ["broken.mat", "broken.graphml"])
def test_a_damaged_file_gives_a_sentence(tmp_path, name):
    (tmp_path / name).write_text("<graphml" * 40)
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        load_graph(tmp_path / name)


def test_accents_and_symbols_in_utf8_are_no_mojibake(read):
    graph = read(nodes_csv="id,v,label\na,−1,é\nb,2,Ã\nc,3,é\n", edges_csv="a,b")
    assert graph.inputs.x.ravel().tolist() == [-1, 2, 3] and not graph.warnings


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ("Al B Cy,x y\nBo C Di,z\nCy D Ed,z\n", "Al B Cy,Bo C Di\nBo C Di,Cy D Ed\n"),
        ("label\nx y\nz\nz\n", "0 1\n1 2\n"),
        ("0\t1,0,0,1,1\tx y\n1\t1,0,1,1,0\tz\n2\t1,0,0,1,1\tz\n", "0 1\n1 2\n"),
        (f"id,text,label\n0,{'1.' * 200_000},x y\n1,a,z\n2,b,z\n", "0 1\n1 2\n"),
    ],
    ids=["names", "one column", "lists", "long cell"],
)
def test_what_a_cell_holds_is_no_separator(read, nodes, edges):
    graph = read(nodes_csv=nodes, edges_csv=edges)
    assert graph.class_names == ("x y", "z") and graph.inputs.edges.T.tolist() == [[0, 1], [1, 2]]


def test_separator_and_encoding(read):
    files = {
        "nodes_csv": "id:label\nа:да\nб:нет\nв:да\n".encode("cp1251"),
        "edges_csv": "source:target\nа:в\n".encode("cp1251"),
    }
    graph = read(**files, separator=":", encoding="cp1251")
    assert graph.class_names == ("да", "нет") and graph.inputs.edges.T.tolist() == [[0, 2]]
    assert "--encoding" in read(**files, separator=":").warnings[0]


@pytest.mark.parametrize("option", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "hex"}])
def test_an_unusable_option_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        graphward.inspect("demo", **option)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("edges_csv", lambda: b"1," * 200_000, r"line 1 has 200,001 columns.*limit is 20,000"),
        ("edges_csv", lambda: b"a,b\n" + b"x" * 1_100_000, r"line 2 has 1,100,000 characters"),
        ("edges_csv_gz", lambda: gzip.compress(b"a,b\n" * 10**6) * 500, r"unpacks to more than"),
    ],
)
def test_limits(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(**{"edges_csv": None, name: content()})
