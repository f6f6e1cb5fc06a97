"""A key on a graph that has grown since `protect`."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from graphward.core.errors import InputError
from graphward.core.registry import create
from graphward.core.seeds import stream
from graphward.graph.labelled import Split
from graphward.models.engine.fitting import fit
from graphward.models.recipe import Recipe
from graphward.targets.subject import default_subject
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.claim import Claim
from graphward.tracks.verify.run import run_verify

KEYED = create("ownership", "keyed")


def part_of(graph, nodes):
    """The graph of these nodes, in their order."""
    split = Split(*(np.flatnonzero(np.isin(nodes, part)) for part in vars(graph.split).values()))
    inputs = graph.inputs.subgraph(nodes)
    return replace(graph, inputs=inputs, y=graph.y[nodes], ids=graph.ids[nodes], split=split)


@pytest.fixture(scope="module")
def earlier(demo):
    """A model of 80% of the nodes, which are listed in another order."""
    return default_subject(part_of(demo, stream(0).permutation(demo.inputs.nodes)[:960]))


def on(graph, protection):
    return replace(Claim.of(protection), graph=graph)


def test_a_copy_is_found_on_the_whole_graph_and_after_nodes_have_left(earlier, demo):
    protection, pool = run_protect(earlier, KEYED, 0), earlier.graph.split.pool
    answers = protection.subject.service.lookup(pool)
    copy = fit(Recipe(epochs=100), earlier.graph.inputs, pool, answers, stream(1))
    record = run_verify(on(demo, protection), copy)
    assert record.metrics["p_value"] < 0.001 and "by id: 960 of 960" in record.notes[0]
    later = part_of(demo, np.arange(200, 1200))
    record = run_verify(on(later, protection), copy)
    assert record.metrics["p_value"] < 0.001
    assert record.cost["queries"] == np.isin(earlier.graph.ids, later.ids).sum()


def test_an_innocents_p_value_stays_uniform(earlier, demo, innocent):
    claims = (on(demo, run_protect(earlier, KEYED, seed)) for seed in range(15))
    found = [run_verify(claim, innocent).metrics["p_value"] for claim in claims]
    assert stats.kstest(found, "uniform").pvalue > 0.005


@pytest.mark.parametrize("name", ["random-wm", "backdoor-wm"])
def test_a_watermark_is_found(name, earlier, demo):
    protection = run_protect(earlier, create("ownership", name, {"epochs": 60}), 0)
    assert run_verify(on(demo, protection), protection.subject.model).metrics["detected"]


def test_a_key_without_ids_goes_by_position_and_says_so(demo):
    protection = run_protect(default_subject(part_of(demo, np.arange(960))), KEYED, 0)
    arrays = {name: part for name, part in protection.key.arrays.items() if name != "graph_names"}
    claim = replace(on(demo, protection), key=protection.key.with_arrays(arrays))
    record = run_verify(claim, protection.subject.model)
    assert record.metrics["detected"] and "by position" in record.notes[0]


def test_what_is_not_growth_is_refused(earlier, demo):
    def refused(message, graph, defense=KEYED):
        with pytest.raises(InputError, match=message):
            run_verify(on(graph, run_protect(named, defense, 0)), earlier.model)

    names = tuple(map(str, range(demo.inputs.features)))
    named = replace(earlier, graph=replace(earlier.graph, feature_names=names))
    rescaled = named.graph.inputs.with_features(2 * named.graph.inputs.x)
    refused("other features or edges", replace(named.graph, inputs=rescaled))
    refused("other feature columns", replace(demo, feature_names=names[::-1]))
    renamed = np.array([f"user {node}" for node in demo.ids])
    refused("only 0 of the key's 960 nodes", replace(demo, ids=renamed, feature_names=names))
    refused("other features or edges", demo, create("ownership", "integrity"))
