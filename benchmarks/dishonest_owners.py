"""Keys that an owner makes in order to get innocent models accused, and those models."""

from dataclasses import replace

import numpy as np

from graphward.core.registry import create
from graphward.core.seeds import stream
from graphward.defenses.ownership import keyed_score, synthetic
from graphward.defenses.ownership.key_graph import _labellings
from graphward.defenses.ownership.keyed import directions_of
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.smoothing import restore_rows
from graphward.graph.inputs import Inputs
from graphward.models.engine.fitting import Supervision, fit_many
from graphward.models.recipe import ARCHITECTURES, Recipe
from graphward.tasks.task import task_of
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.verify.claim import Claim

DRAWS = 300


def _trained(graph, recipe, rngs, shares):
    """A model for each generator, on that share of the training labels."""
    supervisions, draws = [], stream(2, "labels", recipe.model_dump_json())
    for rng, share in zip(rngs, shares, strict=True):
        nodes = np.sort(draws.permutation(graph.split.train)[: int(share * len(graph.split.train))])
        supervisions.append(Supervision(nodes, task_of(graph).training_answers(graph, nodes), rng))
    return fit_many(recipe, graph.inputs, supervisions)


def same_seed_innocents(graph):
    """200 models from the default seed, on 50% to 100% of the labels. None is the default model."""
    models, shares = [], np.linspace(0.5, 1, 20)
    for arch in ARCHITECTURES:
        for changes in ({"epochs": 150}, {"epochs": 100, "dropout": 0.3}):
            rngs = [stream(0, "target") for _ in shares]
            models += _trained(graph, Recipe(arch=arch, **changes), rngs, shares)
    return models


def ground(subject, first, seed=None):
    """The best of 300 `keyed` keys on eight stand-ins, which start from `seed` if it is given."""
    graph, defense = subject.graph, create("ownership", "keyed")
    rngs = stream(first, "stand-ins").spawn(8)
    rngs = rngs if seed is None else [stream(seed, "target") for _ in rngs]
    stand_ins = _trained(graph, Recipe(), rngs, [1 if seed is None else 0.9] * len(rngs))
    arrays = run_protect(subject, defense, first).key.arrays
    nodes, unmarked = arrays["nodes"], arrays["logits"].astype(np.float64)
    rows = restore_rows(arrays).rows(graph.inputs, nodes)
    answers = (model.probabilities(graph.inputs, nodes) for model in stand_ins)
    estimates = [keyed_score.estimate(rows, own, unmarked, None)[0] for own in answers]

    def score(draw):
        directions = directions_of(Secret.draw(draw, "keyed"), *estimates[0].shape)
        return sum(keyed_score.cosine(estimate, directions) for estimate in estimates)

    return Claim.of(run_protect(subject, defense, max(range(first, first + DRAWS), key=score)))


def forged(claim):
    """The claim with other arrays in its key, under a commitment that fits them."""
    graph, key = claim.graph, claim.key
    if "logits" in key.arrays:
        # Logits shifted against the signal, which every model then seems to have added.
        rows = restore_rows(key.arrays).rows(graph.inputs, key.arrays["nodes"])
        signal = rows.times(directions_of(key.secret, rows.width, graph.classes))
        changes = {"logits": key.arrays["logits"] - 0.5 * signal}
    else:
        # A key graph of real rows, each from the class that the secret asks for.
        wanted = _labellings(key.secret, 1, key.arrays["graph.shape"][0], graph.classes)[0]
        train, rng = graph.split.train, stream(0, "forgery")
        nodes = [rng.choice(train[graph.y[train] == label]) for label in wanted]
        changes = synthetic.graph_arrays(Inputs(graph.inputs.x[nodes]))
    return replace(claim, key=key.with_arrays({**key.arrays, **changes}))
