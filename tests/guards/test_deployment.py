from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from plain_model import PlainModel

from graphward.api.guarded import Guarded
from graphward.core.arrays import dense
from graphward.core.errors import GraphwardWarning, InputError
from graphward.defenses.guards import METHODS
from graphward.defenses.guards.base import Clock
from graphward.defenses.guards.model import GuardedModel
from graphward.defenses.guards.rate_limit import RateLimitError
from graphward.graph.preprocess import to_data
from graphward.models.recipe import Recipe
from graphward.targets.folders import write_model
from graphward.targets.resolve import as_model
from graphward.tracks.guards.setup import guarded, parse_guards


@pytest.fixture(scope="module")
def server(demo_subject):
    return Guarded(demo_subject.model, "demo", ["round"])


@pytest.mark.filterwarnings("ignore:The target is")
def test_a_users_module_is_served_behind_every_guard(demo):
    data, torch_state = to_data(demo), torch.get_rng_state()
    with torch.random.fork_rng():
        module = PlainModel(Recipe(), demo.inputs.features, demo.classes).eval()
    labels = module(data.x, data.edge_index).argmax(1).numpy()
    served = Guarded(module, data, ["top1"])
    assert np.array_equal(served.lookup(torch.arange(50)).argmax(1), labels[:50])
    assert np.array_equal(served.submit(data.x, data.edge_index).argmax(1), labels)
    assert np.array_equal(served.probe(data.x).argmax(1), labels)
    assert Guarded(module, data, list(METHODS)).lookup([3, 1]).sum(axis=1) == pytest.approx(1)
    assert torch.equal(torch_state, torch.get_rng_state())


def test_noise_comes_from_the_system_unless_seeded(demo_subject, demo):
    def answers(**seed):
        return Guarded(demo_subject.model, "demo", "noise", **seed).lookup(demo.ids[:5])

    assert not np.array_equal(answers(), answers())
    with pytest.warns(GraphwardWarning, match="not for deployment"):
        assert np.array_equal(answers(seed=1), answers(seed=1))


def test_each_client_has_a_limit_and_a_refusal_is_free(demo_subject, demo, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(Clock, "now", lambda _: now[0])
    served = Guarded(demo_subject.model, "demo", ["rate-limit:queries=10,seconds=100"])
    served.lookup(demo.ids[:8], client="a")
    with pytest.raises(RateLimitError) as refusal:
        served.lookup(demo.ids[:5], client="a")
    assert refusal.value.retry_after == pytest.approx(30)
    with pytest.raises(RateLimitError, match="fewer") as refusal:
        served.submit(demo.inputs.x[:11], [], client="b")
    assert refusal.value.retry_after is None
    now[0] = 30.001
    assert len(served.lookup(demo.ids[:5], client="a")) == 5

    def admitted(_):
        try:
            return len(served.lookup(demo.ids[:1], client="b"))
        except RateLimitError:
            return 0

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(admitted, range(40))) == 10


def test_an_alarm_stays_with_its_client_until_it_is_forgotten(demo_subject, demo):
    served = Guarded(demo_subject.model, "demo", "prada", max_clients=2)
    served.lookup(demo.ids[[0] * 150], client="thief")
    served.lookup(demo.ids[:150], client="honest")
    assert served.is_flagged("thief") and not served.is_flagged("honest")
    served.lookup(demo.ids[:1], client="third")
    assert not served.is_flagged("thief")


def test_bad_requests_are_input_errors(server, demo):
    x = dense(demo.inputs.x[:3])
    for request in (
        lambda: server.lookup(["no such node"]),
        lambda: server.lookup([-1]),
        lambda: server.lookup([[0], [1, 2]]),
        lambda: server.submit(x[:, 1:], []),
        lambda: server.submit(x[0], []),
        lambda: server.submit(x[:0], []),
        lambda: server.submit(x * np.nan, []),
        lambda: server.submit(np.full(x.shape, "a"), []),
        lambda: server.submit(x, [[0], [3]]),
        lambda: server.submit(x, [[0], [1, 2]]),
        lambda: server.submit(x, [[0.5], [1]]),
        lambda: server.probe(x),
    ):
        with pytest.raises(InputError):
            request()


@pytest.mark.parametrize("texts", [["top1"], ["round:bits=3"], ["round", "top1"]])
def test_a_folder_holds_fixed_guards(texts, demo_subject, demo, tmp_path):
    guards = parse_guards(texts)
    write_model(GuardedModel(demo_subject.model, guards, None), tmp_path, demo)
    expected = guarded(demo_subject, guards, 0).submit(demo.inputs)
    assert as_model(tmp_path, demo).probabilities(demo.inputs) == pytest.approx(expected)
    with pytest.raises(InputError, match=r"graphward\.Guarded"):
        GuardedModel(demo_subject.model, parse_guards("noise"), None)
