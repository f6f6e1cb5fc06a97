"""Headers from the environment, and a private certificate authority."""

import json
import ssl
from urllib.parse import quote

import numpy as np
import pytest
import torch
import trustme
import user_zoo
from serving.triton_mock import RefusalError, Triton, triton

import graphward
from graphward import InputError, RunError
from graphward.access import http_client
from graphward.graph.loading import load_graph
from graphward.targets.resolve import open_service

pytestmark = pytest.mark.filterwarnings("ignore::graphward.core.errors.GraphwardWarning")
KEY = 'Basic s3cret/"Key"+='
DATA = user_zoo.small_data()
SCORES = 0.1 + 0.7 * np.eye(3)[DATA.y]
HEADER = {"header": ["X-Api-Key=MY_KEY"]}


def serving(tls=None):
    tensors = {"ids": ("INT64", [-1])}, {"p": ("FP64", [-1, 3])}
    return triton(*tensors, lambda ids: [SCORES[ids]], tls=tls)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY + "\n")
    with serving() as running:
        yield running


@pytest.fixture(scope="module")
def graph():
    return load_graph(DATA)


def test_a_header_is_sent_and_appears_in_no_output(server, cli, tmp_path):
    torch.save(DATA, tmp_path / "graph.pt")
    flags = ["--model", server.url, "--header", "X-Api-Key=MY_KEY", "--out", tmp_path / "out"]
    done = cli("audit", tmp_path / "graph.pt", *flags, "--effort=quick", "--questions=leakage")
    assert done.exit_code == 0, done.stderr
    assert {headers["X-Api-Key"] for headers in server.headers} == {KEY}
    written = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert written and not any(b"s3cret" in content for content in written)
    assert "s3cret" not in done.output + done.stderr


@pytest.mark.parametrize(
    "echo", [str, str.upper, quote, lambda key: key.split()[1], lambda key: "." * 150 + key]
)
def test_an_echoed_header_is_removed(server, graph, echo):
    def refusing(_):
        raise RefusalError(echo(KEY))

    server.model = refusing
    with pytest.raises(RunError, match="hidden") as caught:
        open_service(graph, server.url, HEADER).lookup(np.arange(2))
    assert "s3c" not in str(caught.value).lower()


@pytest.mark.parametrize(
    "header",
    [
        "X-Api-Key=s3cret",
        "X-Api-Key: s3cret",
        "Authorization: Basic s3cret=a",
        "s3cret=",
        {"X-Api-Key": "Bearer s3cret"},
        ["X-Api-Key=MY_KEY", "X-Api-Key=s3cret"],
        "Content-Length=MY_KEY",
        "X-Api-Key=TWO_LINES",
    ],
)
def test_a_mistyped_header_is_refused_and_not_repeated(server, graph, monkeypatch, header):
    monkeypatch.setenv("TWO_LINES", "s3cret\nX-Other: 1")
    with pytest.raises(InputError) as caught:
        open_service(graph, server.url, {"header": header})
    assert "s3cret" not in str(caught.value) and not server.headers


def test_a_header_follows_no_redirect(server, graph, monkeypatch):
    with serving() as other:
        service = open_service(graph, server.url, HEADER)
        monkeypatch.setattr(
            Triton, "respond", lambda s, *_: s.reply(307, b"", {"Location": other.url})
        )
        with pytest.raises(RunError, match="final URL"):
            service.lookup(np.arange(2))
    assert not other.headers


def test_only_the_host_header_may_travel_unencrypted(server, graph, monkeypatch):
    monkeypatch.setattr(http_client, "is_loopback", lambda url: False)
    monkeypatch.setenv("no_proxy", "*")
    with pytest.raises(InputError, match="unencrypted"):
        open_service(graph, server.url, HEADER)
    assert not server.headers
    monkeypatch.setenv("SERVICE", "fraud.example")
    open_service(graph, server.url, {"header": {"Host": "SERVICE"}})
    assert server.headers[0]["Host"] == "fraud.example"


def test_verify_sends_a_suspect_only_what_it_is_given(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHWARD_TOKEN", "s3cret")
    monkeypatch.setenv("THEIR_KEY", "a customer's key")
    graphward.protect(DATA, defense="keyed", out=tmp_path / "owner", seed=0)
    graphward.verify(DATA, owner=tmp_path / "owner", suspect=server.url, header="X-Key=THEIR_KEY")
    assert server.requests and {each["X-Key"] for each in server.headers} == {"a customer's key"}
    assert "s3cret" not in json.dumps([dict(each) for each in server.headers])


def test_a_private_authority_is_trusted_only_when_named(graph, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ours.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    (tmp_path / "text.pem").write_text("no certificate")
    with serving(tls) as server:
        for name in ("other.pem", "text.pem", "missing.pem"):
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
            with pytest.raises(InputError, match="SSL_CERT_FILE"):
                open_service(graph, server.url, {})
        assert not server.headers
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
        answers = open_service(graph, server.url, {}).lookup(np.arange(5))
    np.testing.assert_allclose(answers, SCORES[:5])
