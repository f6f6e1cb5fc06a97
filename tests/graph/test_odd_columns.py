"""An odd column never blocks the graph, and no guess about one is silent."""

import numpy as np
import pytest

from graphward.core.arrays import dense
from graphward.core.errors import InputError

N = 24
RING = "source,target\n" + "".join(f"n{i:02},n{(i + 1) % N:02}\n" for i in range(N))
AMOUNTS = [round(97.31 * i * i + 0.25, 2) for i in range(N)]
WHOLE = [431 * i + 17 for i in range(N)]


def nodes(separator=",", label="xyy", **columns):
    columns = {"id": [f"n{i:02}" for i in range(N)], **columns, "label": list(label)}
    rows = [[cells[i % len(cells)] for cells in columns.values()] for i in range(N)]
    quoted = [[f'"{c}"' if separator in str(c) else str(c) for c in row] for row in rows]
    text = "\n".join(map(separator.join, [columns, *quoted]))
    return {"nodes_csv": text, "edges_csv": RING}


def column(graph, name="v"):
    return dense(graph.inputs.x)[:, graph.feature_names.index(name)].tolist()


def warned(graph, *words):
    return any(all(word in warning for word in words) for warning in graph.warnings)


@pytest.mark.parametrize("form", ["${:,.2f}", "{:.2f} €", "{} kg", "£ {}", "{}%"])
def test_one_unit_is_removed(read, form):
    graph = read(**nodes(v=[form.format(amount) for amount in AMOUNTS]))
    assert column(graph) == pytest.approx(AMOUNTS)


def test_debts_in_a_currency(read):
    graph = read(**nodes(v=["-$1.50", "($2.00)", "$-3", "$4", "$5", "$1,006.25"]))
    assert column(graph)[:6] == [-1.5, -2, -3, 4, 5, 1006.25]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{i + 1:02} Mar" for i in range(N)],
        [f"{i} {'kg' if i % 2 else 'lb'}" for i in range(N)],
        ["word " * 40_000, *(f"text {i}" for i in range(N))],
        ["9" * 200_000 + "x", *(f"text {i}" for i in range(N))],
    ],
    ids=["days", "two units", "long text", "long digits"],
)
def test_what_cannot_be_numbers_is_left_out(read, cells):
    graph = read(**nodes(v=cells, u=WHOLE))
    assert graph.feature_names == ("u",) and warned(graph, "'v'", "left out")


def test_numbers_with_words_are_categories(read):
    cells = ["1 month", *(f"{i} months" for i in range(2, 9))]
    graph = read(**nodes(v=cells))
    assert graph.feature_names == tuple(f"v={cell}" for cell in cells)


@pytest.mark.parametrize("stray", ["1O", "1_0", "-inf", "1e39", "#DIV/0!", "unknown"])
def test_a_stray_cell_counts_as_empty(read, stray):
    graph = read(**nodes(v=[stray, *WHOLE[1:]]))
    assert column(graph) == [np.median(WHOLE[1:]), *WHOLE[1:]]
    assert warned(graph, "line 2", stray, "--drop-column") and graph.counts["filled_cells"] == 1


def test_mostly_unknown_is_one_number(read):
    graph = read(**nodes(v=[*AMOUNTS[:7], *["Unknown"] * 17]))
    assert column(graph) == pytest.approx([*AMOUNTS[:7], *[AMOUNTS[3]] * 17])
    assert graph.counts["filled_cells"] == 17


@pytest.mark.parametrize("mark", ["TRUE", "yes", "1"])
def test_true_or_blank(read, mark):
    assert column(read(**nodes(v=[mark, ""]))) == [1, 0] * (N // 2)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(("groups", "decimal"), [".,", ",."])
def test_thousands_warn_until_the_mark_is_named(read, separator, groups, decimal):
    files = nodes(separator, v=[f"{n:,}".replace(",", groups) for n in WHOLE])
    assert warned(read(**files), "line 5", "1310", "1.310", "--decimal")
    settled = read(**files, decimal=decimal)
    assert column(settled) == WHOLE and not settled.warnings
    assert column(read(**files, decimal=groups))[3] == pytest.approx(1.31)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("lists", [["1,2", "7", "3,8"], ["9,2,4", "7", "3,1"]])
@pytest.mark.parametrize("score", [["4.125", "2.375"], ["0.5", "2.375"]])
def test_lists_are_no_numbers_and_settle_no_mark(read, separator, lists, score):
    graph = read(**nodes(separator, v=score, groups=lists))
    assert column(graph)[:2] == list(map(float, score))
    assert graph.feature_names[1:] == tuple(f"groups={cell}" for cell in sorted(lists))


@pytest.mark.parametrize("codes", [["2.1", "2.10", "2.2"], ["01", "1", "2"]])
def test_labels_that_are_codes(read, codes):
    graph = read(**nodes(label=codes))
    assert graph.class_names == tuple(codes) and graph.y[:3].tolist() == [0, 1, 2]


def test_dropped_columns(read):
    files = nodes(u=WHOLE, Leak=[0, 1, 1]) | {"edges_csv": "src,dst,time\nn00,n01,5\n"}
    graph = read(**files, drop_column=["leak", "time"])
    assert graph.feature_names == ("u",) and graph.inputs.given.attributes is None
    wide = "id,p,q\n" + "".join(f"n{i:02},{i % 5},7\n" for i in range(N))
    assert read(**files, features_csv=wide, drop_column="q").feature_names == ("p",)
    with pytest.raises(InputError, match=r"--drop-column.*Did you mean 'Leak'"):
        read(**files, drop_column="Leek")


def test_a_stray_edge_value_counts_as_empty(read):
    graph = read(edges_csv="src,dst,amount\na,b,2\nb,c,oops\nc,d,4\n")
    assert graph.inputs.given.attributes.ravel().tolist() == [2, 0, 4] and warned(graph, "oops")
