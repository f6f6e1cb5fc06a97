import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from graphward.attacks.inversion.base import InversionAttack, Knowledge
from graphward.attacks.inversion.scores import Listed
from graphward.core.errors import InputError
from graphward.core.registry import create
from graphward.defenses.privacy.noised_graph import EdgeRand
from graphward.models.recipe import Recipe
from graphward.tracks.privacy.canaries import (
    epsilon_bound,
    guess_count,
    right_guesses,
    run_canaries,
)

QUICK = Recipe(epochs=20)


def bound(graph, attack, mechanism, count=500):
    record = run_canaries(graph, create("inversion", attack), mechanism, QUICK, count, 0)
    return record.metrics["epsilon_lower_bound"], record


@pytest.mark.parametrize(("right", "guesses"), [(80, 80), (700, 800), (30, 40)])
def test_the_bound_is_scipys_exact_interval(right, guesses):
    lowest = stats.binomtest(right, guesses, alternative="greater").proportion_ci(0.975).low
    assert epsilon_bound(right, guesses, 0.025) == pytest.approx(logit(lowest))


def test_chance_and_no_guesses_bound_nothing():
    assert (
        epsilon_bound(40, 80, 0.05) == epsilon_bound(0, 80, 0.05) == epsilon_bound(0, 0, 0.05) == 0
    )


@pytest.mark.parametrize("epsilon", [0, 1, 3])
def test_the_bound_seldom_exceeds_a_tight_mechanisms_epsilon(epsilon):
    rng, bounds = np.random.default_rng(epsilon), []
    for _ in range(1000):
        added = rng.random(300) < 0.5
        told = added ^ (rng.random(300) < expit(-epsilon))
        bounds.append(epsilon_bound(right_guesses(1.0 * told, added, rng), guess_count(300), 0.05))
    assert np.mean(np.array(bounds) > epsilon) < 0.07
    assert np.mean(bounds) >= 0.7 * epsilon


def test_linkteller_exposes_a_plain_gcn(demo):
    found, record = bound(demo, "linkteller", None)
    assert found > 3 and list(record.details["guessers"]) == ["linkteller"]


@pytest.mark.parametrize("name", ["edgerand", "lapgraph", "noisy-aggregation"])
def test_the_release_stays_within_epsilon_and_the_check_can_fail(name, demo):
    assert bound(demo, "prior", create("privacy", name, {"epsilon": 3}))[0] <= 3
    found, record = bound(demo, "prior", create("privacy", name, {"epsilon": 1000}))
    release = record.details["guessers"]["release"]
    assert found > 2 and found == epsilon_bound(release["right"], release["guesses"], 0.025)


def test_a_mechanism_that_overclaims_is_caught(demo):
    class Careless(EdgeRand):
        def release(self, edges, pairs, noise):
            return EdgeRand(epsilon=8).release(edges, pairs, noise)

    found, record = bound(demo, "prior", Careless(epsilon=1))
    assert found > 1 and any("contradicts" in note for note in record.notes)


def test_known_edges_hold_no_canary(demo):
    class Recites(InversionAttack):
        def knowledge(self):
            return Knowledge(edges=1)

        def run(self, view, endpoint, rng):
            return Listed(view.nodes, view.known_edges, np.ones(view.known_edges.shape[1]))

    assert bound(demo, Recites(), None)[0] < 0.1


@pytest.mark.parametrize("count", [-1, 0, 9, 10**12])
def test_an_impossible_count_is_refused(demo, count):
    with pytest.raises(InputError, match="canaries"):
        bound(demo, "prior", None, count)
