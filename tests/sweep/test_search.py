import numpy as np
import pytest

import graphward
from graphward.execution import worker
from graphward.graph.loading import load_graph
from graphward.sweep import stand_ins

pytestmark = pytest.mark.usefixtures("in_process")


def search(out, graph, section="extraction", **axes):
    spec = {section: {"datasets": graph, "seeds": [0, 1], **axes}}
    return graphward.bench(spec, out=out, report=False)


def test_the_best_on_validation_is_replayed_on_test(tmp_path, tiny, methods, stored, monkeypatch):
    trained, real = [], worker.train_target
    monkeypatch.setattr(worker, "train_target", lambda *a: trained.append(a) or real(*a))
    axes = {
        "attacks": f"{methods}:Quick",
        "budgets": 1,
        "search": {"Quick": {"epochs": [0, 40, 1]}},
    }
    sweep = search(tmp_path / "out", tiny, **axes)
    assert (sweep.cells, sweep.trials, len(trained)) == (2, 6, 2)

    fidelities = {}
    for trial in stored(tmp_path / "out/search"):
        epochs = trial["params"]["settings"]["epochs"]
        fidelities.setdefault(epochs, []).append(trial["metrics"]["fidelity"])
    for record in sweep.records:
        assert record.params["settings"]["epochs"] == 40
        assert record.cell["search"][0]["score"] == pytest.approx(
            max(map(np.mean, fidelities.values()))
        )

    replay = graphward.bench(
        tmp_path / "out/search/best.toml", out=tmp_path / "again", report=False
    )
    assert replay.trials == 0
    assert [(r.id, r.metrics) for r in replay.records] == [(r.id, r.metrics) for r in sweep.records]
    assert search(tmp_path / "out", tiny, **axes).reused == 2

    # Another grid has another winner, which takes the old one's place.
    search(tmp_path / "out", tiny, **axes | {"search": {"Quick": {"epochs": [0, 30]}}})
    assert [line["params"]["settings"]["epochs"] for line in stored(tmp_path / "out")] == [30, 30]


def shuffle_test_labels(arrays):
    arrays["y"][arrays["test_mask"]] = np.roll(arrays["y"][arrays["test_mask"]], 1)


def rewire(arrays):
    arrays["edge_index"][1] = np.roll(arrays["edge_index"][1], 1)


@pytest.mark.parametrize(
    ("stand_in", "change"),
    [
        (stand_ins.validation, shuffle_test_labels),
        (stand_ins.drawn_edges, shuffle_test_labels),
        (stand_ins.drawn_edges, rewire),
    ],
)
def test_trials_cannot_depend_on_what_they_must_not_see(tmp_path, write_graph, stand_in, change):
    graph = load_graph(write_graph(tmp_path / "a.npz"))
    other = load_graph(write_graph(tmp_path / "b.npz", change=change))
    assert graph.fingerprint != other.fingerprint
    assert stand_in(graph).fingerprint == stand_in(other).fingerprint


def test_trials_are_scored_on_the_validation_nodes(tiny):
    assert list(stand_ins.validation(load_graph(tiny)).split.test) == list(range(30, 60))


@pytest.mark.parametrize(
    ("section", "axes", "method", "setting", "values", "best"),
    [
        ("inversion", {"attacks": "prior"}, "prior", "label_fraction", [0.05, 1.0], 1.0),
        ("ownership", {"defenses": "keyed"}, "target", "epochs", [0, 50], 50),
        # With no noise the copy is closer to the target than the target is to the truth.
        ("guards", {"guards": "noise"}, "noise", "sigma", [0.0, 50.0], 50.0),
        ("privacy", {"mechanisms": "lapgraph"}, "lapgraph", "epsilon", [0.1, 50.0], 50.0),
    ],
)
def test_every_kind_of_method_can_be_searched(
    tmp_path, tiny, section, axes, method, setting, values, best
):
    sweep = search(tmp_path, tiny, section, **axes, search={method: {setting: values}})
    assert not sweep.failed
    ((fact,), _) = (record.cell["search"] for record in sweep.records)
    assert fact["score"] is not None
    assert fact["settings"][setting] == best
    replay = graphward.bench(tmp_path / "search/best.toml", out=tmp_path / "again", report=False)
    assert [r.id for r in replay.records] == [r.id for r in sweep.records]
