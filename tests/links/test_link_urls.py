"""Link predictors behind a URL, against a server of plain NumPy."""

import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from serving.loopback import Replying, thread_serving

import graphward
from graphward.auditing.planning.remote import Remembering
from graphward.core.errors import GraphwardWarning, InputError, NotApplicableError, RunError
from graphward.graph.loading import load_graph
from graphward.models.links.base import Factors
from graphward.targets.defaults import defaults_for
from graphward.targets.resolve import open_service, open_subject
from graphward.targets.subject import default_subject
from graphward.tracks.target.run import target_scores


@pytest.fixture(scope="module")
def local():
    graph = load_graph("demo-recommender")
    return default_subject(graph, defaults_for(graph).recipe({"epochs": 12, "width": 8}))


@contextmanager
def serving(local, inputs, *, longest=None, filters=False, spoil=lambda ids: ids):
    z, ids = local.service.embed(None), local.graph.ids
    number, seen = {text: at for at, text in enumerate(ids)}, local.graph.inputs.adjacency.toarray()

    class Handler(Replying):
        def do_GET(self):
            declared = [
                {"name": name, "datatype": "INT64" if name == "k" else "BYTES", "shape": shape}
                for name, shape in inputs.items()
            ]
            self.reply(200, {"inputs": declared})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            sent = {
                item["name"]: np.reshape(item["data"], item["shape"]) for item in body["inputs"]
            }
            k = min(sent.pop("k", [999])[0], longest or 999)
            ends = np.vectorize(number.get)(np.vstack(list(sent.values())))
            if len(ends) == 2:
                values, kind = expit((z[ends[0]] * z[ends[1]]).sum(axis=1, dtype=float)), "FP64"
            else:
                scores = np.where(filters * seen[ends[0]], -np.inf, z[ends[0]] @ z.T)[:, 300:]
                values, kind = spoil(ids[300 + np.argsort(-scores)[:, :k]]), "BYTES"
            self.server.answered += values.size
            output = {"name": "out", "datatype": kind, "shape": values.shape}
            self.reply(200, {"outputs": [output | {"data": values.ravel().tolist()}]})

    with thread_serving(Handler) as server:
        server.answered = 0
        yield server


@pytest.mark.parametrize("inputs", [{"user_id": [-1], "item_id": [-1]}, {"pairs": [2, -1]}])
def test_a_url_scores_pairs_and_lists_take_a_stated_share_of_its_queries(local, inputs):
    with serving(local, inputs) as server:
        subject = open_subject(local.graph, server.url, {"max_queries": 40_000})
        np.testing.assert_allclose(subject.test_predictions, local.test_predictions, atol=1e-3)
        narrowed = subject.offering(frozenset({"lookup"}), True)
        assert narrowed.rankings.agreement(local.rankings)["top10_overlap"] > 0.99
        assert "recall_at_20" not in target_scores(narrowed)
        listing = server.answered - len(local.test_examples)
        assert 0 < listing <= 10_000
        assert f"{listing:,} queries" in " ".join(subject.notes)
        assert subject.service.answered == server.answered
        with pytest.raises(NotApplicableError, match="only scores pairs"):
            subject.service.recommend(np.arange(2), 3)


def test_lists_that_cost_too_much_are_not_asked_for(local):
    with serving(local, {"source": [-1], "destination": [-1]}) as server:
        with pytest.warns(GraphwardWarning, match="--max-queries"):
            subject = open_subject(local.graph, server.url, {"max_queries": 5000})
        assert subject.rankings.agreement(local.rankings) == {}
        assert server.answered == len(local.test_examples)


@pytest.mark.parametrize("filters", [False, True])
def test_a_url_of_lists_has_the_recall_of_its_model(local, filters):
    with serving(local, {"user": [-1], "k": [1]}, filters=filters) as server:
        subject = open_subject(local.graph, server.url, {})
        assert subject.service.filters_seen == filters
        assert target_scores(subject) == pytest.approx(local.rankings.quality(), abs=2e-3)
        copy = subject.rankings_of(Factors(local.service.embed(None)), local.graph.inputs)
        assert subject.rankings.agreement(copy)["top10_overlap"] > 0.99
        assert subject.service.answered == server.answered


def test_short_lists_give_no_recall(local):
    with serving(local, {"user": [-1]}, longest=15) as server:
        subject = open_subject(local.graph, server.url, {})
        assert target_scores(subject) == {}
        assert subject.service.answered == server.answered == 300 * 15
        assert (subject.service.recommend(np.arange(2), 17)[:, 15:] == -1).all()


def test_a_url_is_stolen_as_its_model_is(local):
    with serving(local, {"source": [-1], "destination": [-1], "k": [1]}) as server:
        found = [
            graphward.extract(local.graph, model, attack="landmarks", queries=9000).metrics
            for model in (server.url, local.model)
        ]
    assert {"spearman", "top10_overlap", "recall_at_20"} <= found[0].keys()
    assert found[0] == pytest.approx(found[1], abs=5e-3)


def test_wrong_ids_inputs_and_tasks_are_named(local):
    with serving(local, {"a": [-1], "k": [1]}, spoil=np.char.upper) as server:
        with pytest.raises(InputError, match="--input ROLE=NAME"):
            open_service(local.graph, server.url, {})
        with pytest.raises(RunError, match="which the graph lacks"):
            open_subject(local.graph, server.url, {"input": ["source=a"]})
    with serving(local, {"user": [-1], "item": [-1]}) as server:
        with pytest.raises(InputError, match="--task link"):
            open_service(load_graph("demo"), server.url, {})
        assert server.answered == 0


@pytest.mark.parametrize("written", [lambda scores: scores, expit])
def test_expect_takes_log_odds_or_probabilities(local, written, tmp_path):
    z, path = local.service.embed(None), tmp_path / "expected.csv"
    users, items = np.arange(40), 300 + np.arange(40)
    table = pd.DataFrame({"item_id": local.graph.ids[items], "user_id": local.graph.ids[users]})
    table["score"] = written((z[users] * z[items]).sum(axis=1)).round(3)
    table.to_csv(path)
    assert "all 40 scores" in open_subject(local.graph, local.model, {"expect": path}).notes[-1]
    table.loc[3, "score"] += 0.2
    table.to_csv(path, index=False)
    with pytest.raises(InputError, match=r"1 of 40 pairs.*'u3' and 'i3'"):
        open_subject(local.graph, local.model, {"expect": path})


def test_an_audit_asks_a_server_about_each_pair_and_list_once(local):
    with serving(local, {"source": [-1], "destination": [-1], "k": [1]}) as server:
        service = Remembering(open_subject(local.graph, server.url, {}))
        before, pairs = server.answered, np.array([1305, 310, 1305, local.test_examples[-1]])
        for _ in range(2):
            np.testing.assert_allclose(service.lookup(pairs), local.service.lookup(pairs), 1e-3)
            lists = [each.recommend(np.array([4, 1]), 3) for each in (service, local.service)]
            np.testing.assert_array_equal(*lists)
        assert server.answered - before == 2 + 6


@pytest.mark.filterwarnings("ignore:A source's list")
def test_an_audit_without_lists_leaves_theft_open(local, tmp_path):
    with serving(local, {"user": [-1], "item": [-1]}) as server:
        how = {"effort": "quick", "questions": ["theft"], "max_queries": 9000, "out": tmp_path}
        graphward.audit(local.graph, server.url, **how)
        assert server.answered <= 9000
    assert json.loads((tmp_path / "summary.json").read_text())["theft"]["level"] == "unknown"
    assert "top-10 overlap was not measured" in (tmp_path / "report.html").read_text()
