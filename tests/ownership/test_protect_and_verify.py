import hashlib
import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch

import graphward
from graphward.api.guarded import Guarded
from graphward.core.arrays import dense
from graphward.core.errors import InputError
from graphward.defenses.ownership import METHODS
from graphward.graph.inputs import Inputs, undirected
from graphward.targets.folders import write_model
from graphward.tracks.ownership.folder import read_key, write_owner
from graphward.tracks.verify.run import run_verify


@pytest.fixture
def written(protected, tmp_path):
    def write(name, seed=0, folder="owner", **how):
        protection = protected(name, seed)
        write_owner(tmp_path / folder, protection.subject, protection.record, protection.key, **how)
        return tmp_path / folder

    return write


@pytest.mark.parametrize("name", METHODS)
def test_a_folder_gives_the_result_that_memory_gives(name, written, protected, demo):
    owner, protection = written(name), protected(name)
    record = graphward.verify(demo, owner=owner, suspect=owner / "model")
    assert record.metrics == pytest.approx(run_verify(protection, protection.subject.model).metrics)


def test_the_commands_keep_the_key_secret_and_commit_to_it(cli, tmp_path):
    state = torch.random.get_rng_state(), np.random.get_state()[1].copy()
    runs = [
        cli("protect", "demo", "--defense", "keyed", "--out", tmp_path / n, "--json") for n in "ab"
    ]
    first, second = (json.loads(run.stdout) for run in runs)
    owner, commitment = tmp_path / "a", first["details"]["commitment"]
    assert first["seed"] is None and commitment != second["details"]["commitment"]
    assert commitment == hashlib.sha256((owner / "key/key.json").read_bytes()).hexdigest()
    assert commitment in runs[0].stderr and "ot for deployment" not in runs[0].stderr
    secrets = [owner / "key", *(owner / "key").iterdir(), owner / "model/weights.safetensors"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in secrets)

    verify = ("verify", "demo", "--owner", owner, "--commitment", commitment, "--suspect")
    own, other = (cli(*verify, tmp_path / name / "model") for name in "ab")
    assert "Verdict: derived" in own.stdout and "9,999 decoy keys" in other.stdout
    key = json.loads((owner / "key/key.json").read_text())
    public = [run.stdout + run.stderr for run in (*runs, own)] + [repr(read_key(owner))]
    public += [(owner / name).read_text() for name in ("record.json", "model/model.json")]
    assert not any(key[part][:12] in text for part in ("secret", "salt") for text in public)
    assert torch.equal(state[0], torch.random.get_rng_state())
    assert (state[1] == np.random.get_state()[1]).all()


def test_a_seeded_key_is_marked_as_not_for_deployment(cli, tmp_path):
    run = cli("protect", "demo", "--defense", "Integrity", "--seed", 0, "--out", tmp_path)
    assert "Not for deployment" in run.stderr
    assert not json.loads((tmp_path / "model/model.json").read_text())["about"]["for_deployment"]
    checked = cli("verify", "demo", "--owner", tmp_path, "--suspect", tmp_path / "model")
    assert "no alteration found" in checked.stdout and "p_value" not in checked.stdout


def test_protect_builds_a_guard_into_a_model(demo, demo_subject, tmp_path):
    graphward.protect(demo, demo_subject.model, defense="top1", out=tmp_path)
    assert Guarded(tmp_path / "model", demo, []).lookup(["4"]).max() == pytest.approx(1)
    assert not (tmp_path / "key").exists()


def test_a_keyed_folder_serves_marked_answers(written, protected, demo):
    served = Guarded(written("keyed") / "model", demo, [])
    expected = protected("keyed").subject.service.lookup(np.array([5, 9]))
    np.testing.assert_allclose(served.lookup(demo.ids[[5, 9]]), expected)


def test_overwriting_keeps_the_earlier_key(written, protected):
    written("keyed")
    owner = written("keyed", 1, overwrite=True)
    assert read_key(owner).commitment == protected("keyed", 1).key.commitment
    assert read_key(owner / "earlier-key-1").commitment == protected("keyed").key.commitment
    assert (owner / "earlier-key-1").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("key.json", lambda text: text[:-40], "damaged"),
        ("key.json", lambda text: b"[]", "damaged"),
        ("key.json", lambda text: text.replace(b'"strength": 0.5', b'"strength": 1'), "not match"),
        ("key.json", lambda text: text.replace(b'"format": 2', b'"format": 3'), "Upgrade"),
        ("key.safetensors", lambda text: text[:-1] + bytes([text[-1] ^ 1]), "damaged"),
        ("commitment.txt", lambda text: b"\xff", "damaged"),
        ("key.safetensors", None, "key.safetensors cannot be read"),
    ],
)
def test_a_damaged_key_gets_a_clear_error(file, change, message, written, cli):
    owner = written("keyed")
    path = owner / "key" / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    run = cli("verify", "demo", "--owner", owner, "--suspect", owner / "model")
    assert run.exit_code == 2 and message in run.stderr


def test_a_key_survives_windows_line_endings(written, protected):
    owner = written("keyed")
    for path in (owner / "key/key.json", owner / "key/commitment.txt"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_key(owner).commitment == protected("keyed").key.commitment


def test_a_wrong_key_graph_or_suspect_gets_a_clear_error(written, demo, dense_subject, tmp_path):
    owner, other = written("keyed"), written("keyed", 1, "other")
    write_model(dense_subject.model, tmp_path / "narrow", dense_subject.graph)

    def refused(message, graph=demo, **changes):
        with pytest.raises(InputError, match=message):
            graphward.verify(graph, **{"owner": owner, "suspect": owner / "model", **changes})

    refused("made for the graph demo", dense_subject.graph)
    refused("takes 128 features", suspect=tmp_path / "narrow")
    refused("takes 128 features", suspect=dense_subject.model)
    refused("not the one committed to", commitment=read_key(other).commitment)
    refused("holds no key", owner=owner / "model")
    refused("made by keyed", defense="grove")
    shutil.copytree(other / "key", owner / "key", dirs_exist_ok=True)
    refused("belongs to another model")


@contextmanager
def serving(model, graph, takes):
    """A suspect's server on loopback. Yields its URL and the tensors that it is sent."""
    declared = {"nodes": {"node_ids": "INT64"}, "graph": {"x": "FP32", "edge_index": "INT64"}}
    received = []

    class Handler(BaseHTTPRequestHandler):
        def reply(self, message):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(message).encode())

        def do_GET(self):
            self.reply({"inputs": [{"name": n, "datatype": t} for n, t in declared[takes].items()]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            sent = {one["name"]: np.reshape(one["data"], one["shape"]) for one in body["inputs"]}
            received.append(sent)
            if takes == "nodes":
                answers = model.probabilities(graph.inputs, sent["node_ids"])
            else:
                edges = undirected(sent["edge_index"], len(sent["x"]))
                answers = model.probabilities(Inputs(sent["x"].astype(np.float32), edges))
            output = {"name": "probabilities", "datatype": "FP64", "shape": answers.shape}
            self.reply({"outputs": [{**output, "data": answers.ravel().tolist()}]})

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v2/models/suspect", received
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["keyed", "random-wm", "backdoor-wm", "survive-wm", "integrity"])
def test_a_server_that_takes_graphs_sees_no_real_row(name, written, protected, demo):
    with serving(protected(name).subject.model, demo, "graph") as (url, received):
        record = graphward.verify(demo, owner=written(name), suspect=url)
    sent = np.concatenate([request["x"] for request in received])
    real = dense(demo.inputs.x)
    # Neither a real row, nor one with a pattern stamped on it.
    assert ((sent == 1).astype("f") @ real.T < 0.8 * real.sum(1)).all()
    assert record.cost["queries"] == len(sent)
    assert record.details["verdict"] in ("derived from the protected model", "no alteration found")


def test_real_rows_go_out_only_by_consent(written, protected, demo):
    owner = written("imperceptible-wm")
    with serving(protected("imperceptible-wm").subject.model, demo, "graph") as (url, received):
        with pytest.raises(InputError, match="--send-real-rows"):
            graphward.verify(demo, owner=owner, suspect=url)
        assert not received
        record = graphward.verify(demo, owner=owner, suspect=url, send_real_rows=True)
    assert record.metrics["verification"] == 1


def test_a_server_that_takes_ids_gets_fingerprints_among_decoys(written, protected, demo):
    with serving(protected("keyed").subject.model, demo, "nodes") as (url, received):
        checked = graphward.verify(demo, owner=written("integrity"), suspect=url)
        asked = received[0]["node_ids"]
        keyed = graphward.verify(demo, owner=written("keyed", 0, "k"), suspect=url, max_queries=300)
        marked = graphward.verify(demo, owner=written("random-wm", 0, "r"), suspect=url)
    stored = protected("integrity").key.arrays["nodes"]
    places = np.flatnonzero(np.isin(asked, stored))
    assert len(places) == len(stored) < len(asked) / 3 and np.ptp(places) > len(asked) / 2
    assert not checked.metrics["altered"] and marked.status == "not_applicable"
    assert keyed.cost["queries"] == 300 and keyed.metrics["p_value"] < 0.01
