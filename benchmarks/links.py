"""Print the figures of docs/links.md, as means over three seeds.

python benchmarks/links.py [ROW ...]
"""

import functools
import itertools
import sys
from dataclasses import replace

import pandas as pd
from common import one_thread

from graphward.access.threat import Threat
from graphward.attacks.extraction.landmarks import Landmarks
from graphward.defenses.ownership.key_graph import RandomWm
from graphward.defenses.ownership.keyed import Keyed
from graphward.defenses.ownership.secret import Secret
from graphward.graph.loading import load_graph
from graphward.graph.options import ReadOptions
from graphward.targets.defaults import defaults_for
from graphward.targets.subject import default_subject
from graphward.tracks.joint.run import run_joint
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.claim import Claim
from graphward.tracks.verify.run import run_verify


@functools.cache
def links_named(name):
    return load_graph(name, ReadOptions(task="link"))


@functools.cache
def predictor_named(name, seed):
    graph = links_named(name)
    return default_subject(graph, defaults_for(graph).recipe({}), seed)


def _joint_runs(name, defense, keys):
    """For each seed and key, the protection and the record of its theft by `landmarks`."""
    threat = Threat(queries=links_named(name).inputs.nodes * (80 if name == "MovieLens" else 8))
    for seed, key in itertools.product(range(3), range(keys)):
        protection = run_protect(predictor_named(name, seed), defense, seed, key)
        yield protection, run_joint(protection, Landmarks(), threat, seed, removals=())


def _innocents_accused(name, protections):
    """Of 200 tests, each with a new secret, of a model trained from another of the three seeds."""
    accused = 0
    for test in range(200):
        protection = protections[test % len(protections)]
        key, seed = protection.key, (protection.record.seed + 1 + test % 2) % 3
        about = key.about.model_copy(update={"secret": Secret.draw(test, name).value.hex()})
        claim = replace(Claim.of(protection), key=replace(key, about=about))
        accused += run_verify(claim, predictor_named(name, seed).service).metrics["detected"]
    return accused


def marks(defense, keys):
    for name in ("Cora", "CiteSeer", "MovieLens"):
        protections, thefts = zip(*_joint_runs(name, defense, keys), strict=True)
        costs = pd.DataFrame([own.record.metrics | own.record.controls for own in protections])
        found = pd.DataFrame([theft.metrics for theft in thefts])
        shifts = costs["recall_at_20"] / costs["undefended_recall_at_20"] - 1
        print(
            f"{name}: caught {found['detected'].sum():.0f} of {len(found)} (largest p "
            f"{found['p_value'].max():.4f}, least margin {found['margin'].min():.1f}), recall@20 "
            f"{shifts.mean():+.1%} (from {shifts.min():+.1%} to {shifts.max():+.1%}), top 10 "
            f"changed {costs['changed_decisions'].mean():.1%}, innocents accused "
            f"{_innocents_accused(name, protections):.0f} of 200",
            flush=True,
        )


ROWS = {"keyed": lambda: marks(Keyed(), 4), "random-wm": lambda: marks(RandomWm(), 1)}

if __name__ == "__main__":
    one_thread()
    for row in sys.argv[1:] or ROWS:
        ROWS[row]()
