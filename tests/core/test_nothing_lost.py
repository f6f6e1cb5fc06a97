"""--overwrite replaces only what Graphward wrote, and no way of stopping loses a model or a key."""

import errno
import itertools
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

import graphward
from graphward.auditing.result import Audit
from graphward.core.errors import InputError
from graphward.core.files import check_output
from graphward.core.registry import create
from graphward.graph.loading import load_graph
from graphward.targets.subject import default_subject
from graphward.tracks.ownership.folder import owner_layout, read_key, write_owner
from graphward.tracks.ownership.protect import run_protect

RELEASE = Path(__file__).parents[1] / "formats" / "release-0.2"
GRAPH = RELEASE / "graph"
COMMANDS = {
    "protect": {"defense": "integrity"},
    "train": {"privacy": "lapgraph", "epsilon": 8, "settings": {"epochs": 2}},
    "extract": {"attack": "kernel", "queries": 10},
    "invert": {"attack": "prior"},
    "audit": {"effort": "quick", "questions": "theft", "workers": 1},
}
KILLED = 9

pytestmark = [
    pytest.mark.filterwarnings("ignore::graphward.GraphwardWarning"),
    pytest.mark.skipif(not hasattr(os, "fork"), reason="runs are stopped in forked children"),
]


def run(command, out, graph=GRAPH, **more):
    model = {} if command == "train" else {"model": RELEASE / "models" / "gcn"}
    return getattr(graphward, command)(graph, out=out, **model, **COMMANDS[command], **more)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def start(action):
    """Fork. The child's exit status is 0, or 2 for an InputError, or 1 for anything else."""
    if child := os.fork():
        return child
    status = 1
    try:
        action()
        status = 0
    except InputError:
        status = 2
    finally:
        os._exit(status)


def wait(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def stop(how):
    if how == "kill":
        os._exit(KILLED)
    raise KeyboardInterrupt if how == "interrupt" else OSError(errno.EIO, "Input/output error")


def stop_at(moment, how, calls=("rename", "replace")):
    """From now on, stop before or after one of these calls. An outage fails all later ones too."""
    clock = itertools.count()

    def tick():
        if (now := next(clock)) == moment or (how == "outage" and now > moment):
            stop(how)

    def watched(real):
        return lambda *given, **named: (tick(), real(*given, **named), tick())[1]

    for name in calls:
        setattr(os, name, watched(getattr(os, name)))


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    for command in COMMANDS:
        run(command, folder / command)
    return folder


@pytest.fixture(scope="module")
def protections():
    subject = default_subject(load_graph(GRAPH))
    made = [run_protect(subject, create("ownership", "keyed"), seed) for seed in range(3)]
    return [(each.subject, each.record, each.key) for each in made]


def refuses_before_the_work(command, out, naming):
    before = contents(out)
    with pytest.raises(InputError, match="replaces only") as refusal:
        run(command, out, "a graph that is never opened", overwrite=True)
    assert naming in str(refusal.value)
    assert contents(out) == before


@pytest.mark.parametrize("command", COMMANDS)
def test_our_own_output_is_replaced_and_the_users_other_files_stay(command, outputs, tmp_path):
    out = shutil.copytree(outputs / command, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    run(command, out, overwrite=True, seed=1)
    now = {name: data for name, data in contents(out).items() if "earlier-key" not in name}
    assert now.pop("notes.txt") == b"mine"
    assert now.keys() == contents(outputs / command).keys() and now != contents(outputs / command)


@pytest.mark.parametrize("command", COMMANDS)
def test_whatever_the_user_put_in_place_of_ours_is_refused(command, outputs, tmp_path):
    for number, ours in enumerate((outputs / command).iterdir()):
        for kind in ("file", "folder", "link", "broken link"):
            out = shutil.copytree(outputs / command, tmp_path / f"{number} {kind}")
            moved = (out / ours.name).rename(out / "moved")
            if kind == "file":
                (out / ours.name).write_text('{"format": 1, "id": "mine"}\n')
            elif kind == "folder":
                (out / ours.name).mkdir()
                (out / ours.name / "net.py").write_text("mine")
            else:
                (out / ours.name).symlink_to(moved if kind == "link" else "nowhere")
            # Without a sound model.json, the first file of the model is named.
            refuses_before_the_work(command, out, "" if ours.name == "model.json" else ours.name)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("protect", "model/serve.py"),
        ("protect", "key/notes.txt"),
        ("protect", "model/weights.safetensors"),
        ("protect", "model/backup/model.json"),
        ("train", "network/.hidden"),
        ("audit", ".unfinished/thesis.tex"),
    ],
)
def test_a_users_file_inside_our_folder_is_refused(command, name, outputs, tmp_path):
    out = shutil.copytree(outputs / command, tmp_path / "out")
    (out / name).parent.mkdir(exist_ok=True)
    shutil.copy(RELEASE / "models/gcn/model.json", out / name)
    refuses_before_the_work(command, out, name.split("/")[1])


def test_a_users_table_with_our_header_and_a_sweeps_records_are_refused(tmp_path):
    (tmp_path / "edges.csv").write_bytes(b"source,target,score\r\na,b,1\r\n")
    refuses_before_the_work("invert", tmp_path, "edges.csv")
    shutil.copy(RELEASE / "records.jsonl", tmp_path)
    refuses_before_the_work("audit", tmp_path, "records.jsonl")


@pytest.mark.parametrize(
    ("command", "stored"),
    [("protect", "owners/*"), ("train", "models/*"), ("extract", "models/*"), ("audit", "audit")],
)
def test_what_earlier_releases_wrote_counts_as_ours(command, stored, tmp_path):
    folders = list(RELEASE.parent.glob(f"release-*/{stored}"))
    assert folders
    for number, folder in enumerate(folders):
        with pytest.raises(InputError, match="never opened"):
            out = shutil.copytree(folder, tmp_path / str(number))
            run(command, out, "a graph that is never opened", overwrite=True)


def test_an_earlier_models_parts_go_with_it(outputs, tmp_path):
    out = shutil.copytree(outputs / "train", tmp_path / "out")
    graphward.train(GRAPH, out=out, overwrite=True, settings={"epochs": 1})
    assert set(contents(out)) == {"model.json", "weights.safetensors", "record.json"}


def commitments(folder):
    return {read_key(key).commitment for key in folder.glob("*key*")}


def deployed_commitment(folder):
    return json.loads((folder / "model/model.json").read_text())["about"]["commitment"]


@pytest.mark.parametrize("how", ["interrupt", "kill", "failure", "outage"])
def test_a_model_and_its_key_survive_a_stop_at_every_rename(how, protections, tmp_path):
    old, new, _ = protections
    write_owner(tmp_path / "old", *old)
    before, outcomes = contents(tmp_path / "old"), set()
    for moment in itertools.count():
        out = shutil.copytree(tmp_path / "old", tmp_path / str(moment))

        def overwrite(moment=moment, out=out):

            stop_at(moment, how, ["rename"])
            write_owner(out, *new, overwrite=True)

        if wait(start(overwrite)) == 0:
            break
        assert old[2].commitment in commitments(out)
        if how in ("interrupt", "failure") or (out / "model").exists():
            assert read_key(out).commitment == deployed_commitment(out)
        check_output(out, owner_layout(has_key=True), overwrite=True)
        outcomes.add(deployed := deployed_commitment(out))
        assert read_key(out).commitment == deployed and old[2].commitment in commitments(out)
        assert contents(out) == before or deployed == new[2].commitment
        assert not (out / "graphward-unfinished").exists()
    assert moment == 16 and outcomes == {old[2].commitment, new[2].commitment}


@pytest.mark.parametrize("overwrite", [True, False])
def test_two_runs_at_once_lose_no_key(overwrite, protections, tmp_path):
    if overwrite:
        write_owner(tmp_path, *protections[0])

    def slowly(protection):
        rename = os.rename
        os.rename = lambda *paths: (time.sleep(0.01), rename(*paths))
        write_owner(tmp_path, *protection, overwrite=overwrite)

    children = [start(lambda each=each: slowly(each)) for each in protections[1:]]
    statuses = [0 if overwrite else None, *map(wait, children)]
    assert sorted(statuses[1:]) == [0, 0 if overwrite else 2]
    written = zip(protections, statuses, strict=True)
    assert commitments(tmp_path) == {key.commitment for (*_, key), code in written if code == 0}
    assert read_key(tmp_path).commitment == deployed_commitment(tmp_path)


@pytest.mark.parametrize(
    ("name", "mode", "commands"),
    [
        ("key", 0o500, ["protect"]),
        ("key", 0o000, ["protect", "verify"]),
        ("key/key.json", 0o000, ["protect", "verify"]),
        ("model", 0o000, ["protect", "verify", "invert"]),
        ("model/model.json", 0o000, ["protect", "verify", "invert"]),
        ("model/weights.safetensors", 0o000, ["protect", "verify", "invert"]),
        (".", 0o000, ["protect", "verify", "invert", "train", "extract", "audit"]),
        (".", 0o300, ["protect", "train", "extract", "audit"]),
    ],
)
def test_what_cannot_be_read_or_written_is_refused(name, mode, commands, protections):
    # Not under tmp_path, whose parents only this user may enter.
    with tempfile.TemporaryDirectory() as top:
        out, nobody = Path(top, "out"), 65534
        write_owner(out, *protections[0])
        before, graph = contents(out), protections[0][0].graph
        for path in (top, out, *out.rglob("*")) if os.geteuid() == 0 else ():
            os.chown(path, nobody, nobody)

        def attempt(command):
            function = getattr(graphward, command)
            if os.geteuid() == 0:
                os.setuid(nobody)
            if command == "verify":
                return function(graph, owner=out, suspect=out / "model")
            if command == "invert":
                return function(graph, out / "model", attack="prior")
            with pytest.raises(InputError, match="--out"):
                function("never opened", out=out, overwrite=True, **COMMANDS[command])
            raise InputError

        (out / name).chmod(mode)
        statuses = [wait(start(lambda each=each: attempt(each))) for each in commands]
        (out / name).chmod(0o700)
        assert statuses == [2] * len(commands) and contents(out) == before


def test_an_audit_killed_while_it_writes_resumes_by_the_same_command(
    outputs, tmp_path, monkeypatch
):
    from graphward.api import audit as module

    whole, real = contents(outputs / "audit"), module.reporting
    # The page takes a second to draw, and any will do here.
    monkeypatch.setattr(Audit, "html", whole["report.html"].decode())
    monkeypatch.setattr(module, "reporting", lambda *_, **__: stop("interrupt"))
    with pytest.raises(KeyboardInterrupt):
        run("audit", tmp_path / "runs")
    monkeypatch.setattr(module, "reporting", real)
    for moment in itertools.count(2, 3):
        out = shutil.copytree(tmp_path / "runs", tmp_path / str(moment))

        def killed(moment=moment, out=out):
            def reporting(*given, **named):
                stop_at(moment, "kill", ["rename", "replace", "rmdir"])
                return real(*given, **named)

            module.reporting = reporting
            run("audit", out)

        status = wait(start(killed))
        if status == 0 or not any(out.glob(".unfinished/*")):
            break
        assert status == KILLED and not list(out.glob(".*/**/*exposed_edges*"))
        run("audit", out)
        assert contents(out).keys() == whole.keys()
    assert moment > 20
