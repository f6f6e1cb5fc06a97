"""Any spelling of the same graph reads the same."""

import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest

from graphward.core.arrays import dense
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions

ID_STYLES = [
    lambda n: [str(i) for i in range(n)],
    lambda n: [str(3 * i + 100) for i in range(n)],
    lambda n: [f"{i:03d}" for i in range(n)],
    lambda n: [str(9_223_372_036_854_775_800 + i) for i in range(n)],
    lambda n: ["NA", "null", "007", "7", "1e3", "True", "#tag", *(f"n{i}" for i in range(n - 7))],
    lambda n: [f'Zoë {i}, "the; €"' for i in range(n)],
]


def random_tables(rng):
    count = int(rng.integers(20, 40))
    ids = ID_STYLES[rng.integers(len(ID_STYLES))](count)
    classes = [["2", "10", "1"], ["fraud", "not fraud", "Ünknown"]][rng.integers(2)]
    nodes = [
        [
            ids[i],
            float(np.round(rng.normal() * 10.0 ** rng.integers(-1, 5), 2)) + 0.0625,
            ["Oslo", "New York", "Köln"][rng.integers(3) if i > 2 else i],
            int(rng.integers(-5, 5)),
            classes[i % 3] if i % 11 != 10 else "",
        ]
        for i in range(count)
    ]
    ends = rng.integers(count, size=(3 * count, 2))
    edges = [[ids[u], ids[v], int(rng.integers(1, 99)) / 4] for u, v in ends]
    return nodes, edges


def spell(path, header, rows, rng):
    def chance(probability=0.3):
        return rng.random() < probability

    header = [rng.choice([str.upper, str.title, str.lower])(name) for name in header]
    kind = rng.choice(["text", "xlsx", "parquet"], p=[0.8, 0.1, 0.1])
    if kind == "parquet":
        pd.DataFrame(rows, columns=header).to_parquet(path.with_suffix(".parquet"))
        return
    rows = [header, *rows] if chance(0.7) else list(rows)
    if chance():
        rows.insert(int(rng.integers(2, len(rows))), [""] * len(header) if chance() else [])
    if chance():
        padding = [""] * (len(header) - 1) if chance(0.5) else []
        rows = [["Export of 3 May from the warehouse", *padding], *[[]] * chance(0.5), *rows]
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path.with_suffix(".xlsx"))
        return
    separator = str(rng.choice([",", ";", "\t", "|", " "]))
    if separator == " ":  # a list without quotes cannot hold an empty cell
        rows = [row if all(cell != "" for cell in row[:2]) else [] for row in rows]
    if separator in ";\t" and chance(0.6):
        rows = [[str(c).replace(".", ",") if type(c) is float else c for c in row] for row in rows]
    quoting = csv.QUOTE_ALL if separator == " " or chance(0.2) else csv.QUOTE_MINIMAL
    if separator in ",;" and chance():
        rows = [[f" {cell} " for cell in row] for row in rows]
    text = io.StringIO()
    ending = str(rng.choice(["\n", "\r\n", "\r"]))
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
    content, suffix = text.getvalue().encode(encoding), rng.choice([".csv", ".TSV", ".txt"])
    if chance():
        extra, module = [(".gz", gzip), (".bz2", bz2), (".xz", lzma)][rng.integers(3)]
        content, suffix = module.compress(content), suffix + extra
    path.with_name(path.name + suffix).write_bytes(content)


@pytest.mark.parametrize("seed", range(60))
def test_any_spelling_reads_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)
    nodes, edges = random_tables(rng)
    graphs = []
    for name in ("one", "two"):
        (folder := tmp_path / name).mkdir()
        rng.shuffle(nodes)
        rng.shuffle(edges)
        spell(folder / "nodes", ["node_id", "amount", "city", "visits", "label"], nodes, rng)
        spell(folder / "edges", ["source", "target", "weight"], edges, rng)
        graphs.append(load_graph(folder, ReadOptions()))
    assert graphs[0].fingerprint == graphs[1].fingerprint
    for graph in graphs:
        names, given = [*graph.class_names, ""], graph.inputs.given
        found = zip(graph.ids, dense(graph.inputs.x).tolist(), graph.y, strict=True)
        cities = ("Köln", "New York", "Oslo")
        assert {node: (x, names[y]) for node, x, y in found} == {
            node: ([np.float32(amount), *(city == c for c in cities), visits], label)
            for node, amount, city, visits, label in nodes
        }
        listed = zip(*graph.ids[given.index].tolist(), given.weight.tolist(), strict=True)
        assert sorted(map(list, listed)) == sorted(edges)


@pytest.mark.parametrize(
    "edges",
    [
        "0 2\n1\t3\n  2   3  \n",
        "# Directed graph\n# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId\n0\t2\n1\t3\n2\t3\n",
        "% sym unweighted\n0 2\n1 3\n# a remark\n2 3\n",
        "edge list from the warehouse\n0 2\n1 3\n2 3\n",
        "2024 export v2\n0 2\n1 3\n2 3\n",
        "My graph\nsource target\n0 2\n1 3\n2 3\n",
        "0.000000e+00 2.000000e+00\n1.000000e+00 3.000000e+00\n2.000000e+00 3.000000e+00\n",
        "0 2 {}\n1 3 {}\n2 3 {}\n",
        "# source,target\n0,2\n1,3\n2,3\n",
        "source,target\n0,2\nsource,target\n1,3\n2,3\n",
        "Target,Source\n2,0\n3,1\n3,2\n",
        "to_account,from_account\n2,0\n3,1\n3,2\n",
        "id,buyer,seller\n7,0,2\n8,1,3\n9,2,3\n",
        ",0,1\n0,0,2\n1,1,3\n2,2,3\n",
        '"from","to"\n"1",0,2\n"2",1,3\n"3",2,3\n',
        "sep=;\na;b\n0;2\n1;3\n2;3\n;\n",
        "a,b\n0,2,\n1,3,\n2,3,\n",
        "Exported:,2024-05-03\n\nsource,target\n0,2\n1,3\n2,3\n",
        "Export,\n\na,b\n0,2\n1,3\n2,3\nTotal,3\n",
    ],
)
def test_edge_lists(read, edges):
    graph = read(nodes_csv="id,label\n0,a\n1,b\n2,a\n3,b\n", edges_csv=edges)
    given = graph.inputs.given
    assert given.index.T.tolist() == [[0, 2], [1, 3], [2, 3]]
    assert given.weight is None and given.attributes is None


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["1,5", "2", "-0,25"], [1.5, 2, -0.25]),
        (";", ["1.234,5", "1.000", "3"], [1234.5, 1000, 3]),
        (";", ["1\u00a0234,5", "−2", "(3,5)"], [1234.5, -2, -3.5]),
        (";", ["1,234", "0,500", "3"], [1.234, 0.5, 3]),
        (";", ["1.234", "2.500", "3"], [1.234, 2.5, 3]),
        (",", ['"1,234.5"', '"1,000"', "1e2"], [1234.5, 1000, 100]),
        (",", ["TRUE", "false", "True"], [1, 0, 1]),
        (",", ["4", "N/A", "2"], [4, 2, 2]),
    ],
)
def test_numbers(read, separator, cells, values):
    rows = [("id", "v", "label"), *zip("abc", cells, "xyx", strict=True)]
    graph = read(nodes_csv="\n".join(map(separator.join, rows)), edges_csv="a b\nb c")
    assert dense(graph.inputs.x).ravel().tolist() == pytest.approx(values)


def test_decimal_commas_in_a_list_with_spaces(read):
    graph = read(nodes_csv="a 0,5 x\nb 1,5 y\nc 2,25 x\n", edges_csv="a b 0,5\nb c 1,5\n")
    assert graph.inputs.x.ravel().tolist() == [0.5, 1.5, 2.25]
    assert graph.inputs.given.weight.tolist() == [0.5, 1.5]


def test_a_node_may_be_called_sum(read):
    assert read(nodes_csv="id,label\na,x\nb,y\nsum,y\n", edges_csv="a b").inputs.nodes == 3


def test_another_column_settles_the_decimal_mark(read):
    nodes = "id;u;v;label\na;1.234;0,5;x\nb;2.000;1,250;y\nc;7;2;x\n"
    x = read(nodes_csv=nodes, edges_csv="a b\nb c").inputs.x
    assert x.tolist() == [[1234, 0.5], [2000, 1.25], [7, 2]]


@pytest.mark.parametrize("header", ["", "person,kind\n"])
def test_the_other_file_shows_whether_a_row_of_words_is_a_header(read, header):
    nodes = header + "node,red\nbob,green\ncat,blue\nid,green\n"
    graph = read(nodes_csv=nodes, edges_csv=header + "node,bob\ncat,id\n")
    assert graph.ids.tolist() == ["bob", "cat", "id", "node"]
    assert graph.inputs.given.index.T.tolist() == [[1, 2], [3, 0]]
