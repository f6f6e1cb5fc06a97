import json

import graphward


def test_json_is_what_the_function_returns(cli, folder):
    path = folder(edges_csv="a b\nb a\nc c\nc d\na c")
    result = cli("inspect", path, "--json")
    summary = json.loads(result.stdout)
    assert result.exit_code == 0 and summary == graphward.inspect(path)
    assert [summary[key] for key in ("nodes", "edges", "features", "classes")] == [6, 3, 1, 2]
    assert summary["counts"]["self_loops"] == 1 and summary["class_sizes"] == {"x": 3, "y": 3}
    assert summary["homophily"] == 1 / 3


def test_text_shows_notes_and_keeps_escapes_from_the_terminal(cli, folder):
    nodes = "id,kind\na,\x1b[2Jx\nb,y\nc,Y\nd,y\ne,y\nf,y\n"
    result = cli("inspect", folder(nodes_csv=nodes), "--label-column", "KIND")
    assert "symmetrised: 4" in result.stdout and "\x1b" not in result.stdout
    assert "differ only in spelling" in result.stderr


def test_bad_input_exits_with_2(cli, tmp_path):
    result = cli("inspect", tmp_path / "absent.npz", "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "absent.npz does not exist" in result.stderr
