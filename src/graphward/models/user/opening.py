"""Turn a module, or a factory and its weights, into a checked `UserModel`."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.parameter import is_lazy

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.inputs import Inputs
from graphward.graph.notes import Notes, listing
from graphward.models.engine.sparse import array
from graphward.models.outputs import OutputKind, detect_kind
from graphward.models.user import checks, code
from graphward.models.user.caches import empty_caches
from graphward.models.user.calling import Feed, Role, convention_of
from graphward.models.user.model import Traits, UserModel
from graphward.models.user.runner import ForwardError, Runner
from graphward.models.user.weights import load_state, read_state

_EDGE_VALUES: dict[Role, str] = {"weight": "weights", "attributes": "attributes"}


def open_user_model(
    source: Any, weights: str | Path | None, inputs: Inputs, classes: int, notes: Notes
) -> UserModel:
    """`source` is a FILE.py:FACTORY, a factory or a module. It is copied, and never run itself."""
    with torch.inference_mode(False), torch.no_grad():
        module, origin = code.build(source)
        if weights is not None:
            load_state(module, read_state(Path(weights), module, notes), weights)
        elif not isinstance(source, nn.Module):
            notes.say("No --weights were given, so the model is used as its factory returns it.")
        if any(map(is_lazy, module.parameters())):
            raise InputError("The model has lazy layers with no weights yet. Give its --weights.")
        runner = Runner(module, convention_of(module, inputs.given), classes)
        try:
            traits, seconds = _examine(runner, inputs, notes)
        except ForwardError as error:
            raise InputError(
                f"{error} Check that the graph has the columns and classes that the model was "
                "trained on; --label-column and --preprocess can make them so."
            ) from error
    code.remember(module)
    model = UserModel(module, traits, origin)
    model.forward_seconds = seconds
    return model


def _output_kind(runner: Runner, scores: Array, feed: Feed, notes: Notes) -> OutputKind:
    if broken := int(np.isnan(scores).any(axis=1).sum()):
        told = f"The model answers NaN for {broken:,} of {len(scores):,} nodes"
        fix = "Look for a division by a degree or a row sum of zero, and check --preprocess."
        if 2 * broken > len(scores):
            raise InputError(f"{told}. {fix}")
        notes.warn(f"{told}, which count as uniform answers. {fix}")
    kind = detect_kind(scores)
    if kind == "a single probability":
        # A timid logit can lie in [0, 1] too, but does not stay there on extreme features.
        for factor in (1e3, -1e3):
            extreme = array(runner.scores(feed._replace(x=feed.x * factor)))
            if detect_kind(extreme) != kind:
                return "a single logit"
    return kind


def _timed_scores(runner: Runner, feed: Feed) -> tuple[Array, float]:
    started = time.perf_counter()
    return array(runner.scores(feed)), time.perf_counter() - started


def _examine(runner: Runner, inputs: Inputs, notes: Notes) -> tuple[Traits, float]:
    emptied, needed = empty_caches(runner, inputs)
    convention, sample = runner.convention, checks.sample_of(inputs)
    whole, feed = convention.feed(inputs), convention.feed(sample)
    # The real graph goes first, so that a cache outside the module never holds the sample.
    scores, seconds = _timed_scores(runner, whole)
    try:
        is_repeatable = checks.is_repeatable(runner, feed)
        is_free = not is_repeatable or checks.ignores_numbering(runner, feed)
    except ForwardError:
        is_free = False
    if not is_free:
        sample, feed = inputs, whole
        is_repeatable = checks.is_repeatable(runner, feed)
    runner.writes_to_inputs = not checks.leaves_inputs_alone(runner, feed)
    if seconds < 1:  # then warming up was much of it
        seconds = min(seconds, _timed_scores(runner, whole)[1])

    hops, reads_edges = checks.rounds_of_messages(runner, feed), checks.reads_edges(runner, sample)
    holds_graph = not reads_edges and (
        bool(needed and not is_free) or checks.brings_own_edges(runner, sample)
    )
    is_free &= not holds_graph
    has_gradients, is_exact = not holds_graph, not holds_graph
    if reads_edges:
        has_gradients, is_exact = checks.edge_gradients(runner, sample)
    is_local = is_free and is_repeatable and checks.passes(checks.reaches_only, runner, feed, hops)
    traits = Traits(
        classes=runner.classes,
        features=inputs.features,
        convention=convention,
        output=_output_kind(runner, scores, feed, notes),
        emptied=emptied,
        nodes=None if is_free else inputs.nodes,
        hops=hops if is_local else None,
        writes_to_inputs=runner.writes_to_inputs,
        has_local_layers=is_repeatable and checks.passes(checks.has_local_layers, runner, feed),
        has_edge_gradients=has_gradients,
        has_exact_edge_gradients=is_exact,
        holds_graph=holds_graph,
    )
    describe(traits, inputs, notes)
    if not is_repeatable:
        notes.warn(
            "The model's answers are random even in eval mode, so one fixed draw is used. The "
            "usual cause is F.dropout without training=self.training."
        )
    if needed and not is_free:
        notes.warn(
            f"The model needs the graph-sized data that it keeps in {listing(needed)}. Whoever "
            "gets the model can read that directly, and no attack here measures it."
        )
    return traits, seconds


def describe(traits: Traits, inputs: Inputs, notes: Notes) -> None:
    """Say how the model is read, and what it does not allow."""
    notes.say(f"The model's output is read as {traits.output}.")
    given = inputs.given
    names = {role: name for name, role in traits.convention.keywords.items()}
    for role, what in _EDGE_VALUES.items():
        if given is not None and getattr(given, role) is not None:
            if role in names:
                notes.say(
                    f"The model receives the edge {what} as given, in {names[role]}. Edges that "
                    "an attacker makes up get their median."
                )
            else:
                notes.say(f"The graph has edge {what}, which the model's forward does not take.")
    if traits.nodes is not None:
        notes.say(
            "The model knows its nodes by number, so methods that run it on another graph do not "
            "apply."
        )
    if traits.holds_graph:
        notes.warn(
            "The model ignores the edges that it is given and uses a graph of its own, so "
            "white-box attacks do not apply. Make forward read edge_index."
        )
    elif not traits.has_edge_gradients:
        notes.warn(
            "The model cannot be differentiated with respect to its edges, so attacks that need "
            "that gradient do not apply. Have it pass edge_index to its layers as it is."
        )
    elif not traits.has_exact_edge_gradients:
        notes.say(
            "The gradient with respect to edges is approximate: on this model, weights of 0 and 1 "
            "do not reproduce the real subgraph."
        )
