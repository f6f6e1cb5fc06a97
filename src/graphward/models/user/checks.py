"""Find out by experiment what a user's model allows. No shortcut is taken on trust."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from graphward.core.seeds import stream
from graphward.graph.inputs import GivenEdges, Inputs
from graphward.models.base import Edit
from graphward.models.engine.sparse import array, tensor
from graphward.models.user.feed import Feed
from graphward.models.user.locality import Edits, counted, receptive_field
from graphward.models.user.relaxing import WeightedEdges, listed_weights
from graphward.models.user.runner import ForwardError, Runner

_SAMPLE_NODES = 200


def sample_of(inputs: Inputs) -> Inputs:
    """A small piece of the graph, with fewer nodes than the whole, for the checks to run on."""
    size = max(min(_SAMPLE_NODES, inputs.nodes - 1), 2)
    rng = stream(0, "model checks")
    found: dict[int, None] = {}
    for start in rng.choice(inputs.edges[0], 8):
        if len(found) < size:
            reached = breadth_first_order(inputs.adjacency, start, return_predecessors=False)
            found.update(dict.fromkeys(reached[: size // 2 + 1].tolist()))
    return inputs.subgraph(np.sort(list(found)[:size]))


def agree(one: Tensor, other: Tensor, tolerance: float = 1e-4) -> bool:
    """Equal up to rounding, which grows with the largest score."""
    one, other = one.nan_to_num(0.0, 0.0, 0.0), other.nan_to_num(0.0, 0.0, 0.0)
    return bool((one - other).abs().max() <= tolerance * other.abs().max())


def passes(check: Callable[..., bool], *arguments: Any) -> bool:
    try:
        return check(*arguments)
    except ForwardError:
        return False


def leaves_inputs_alone(runner: Runner, feed: Feed) -> bool:
    given, runner.writes_to_inputs = feed.cloned(), False
    try:
        runner.scores(given)
    finally:
        runner.writes_to_inputs = True
    return all(map(torch.equal, given.dense_tensors(), feed.dense_tensors()))


def is_repeatable(runner: Runner, feed: Feed) -> bool:
    return agree(runner.scores(feed, seed=1), runner.scores(feed))


def reads_edges(runner: Runner, inputs: Inputs) -> bool:
    with_edges = runner.scores(runner.convention.feed(inputs))
    try:
        return not agree(runner.scores(runner.convention.feed(inputs.without_edges())), with_edges)
    except ForwardError:
        return True


def brings_own_edges(runner: Runner, inputs: Inputs) -> bool:
    """Whether messages pass between different nodes even when the model is given no edge."""
    found = []

    def look(_: Any, arguments: tuple[Any, ...]) -> None:
        edges = arguments[0]
        is_list = isinstance(edges, Tensor) and edges.layout == torch.strided
        if isinstance(edges, Tensor) and not is_list:
            edges, is_list = edges.to_sparse_coo().coalesce().indices(), True
        found.append(not is_list or bool((edges[0] != edges[1]).any()))

    with ExitStack() as hooks:
        for part in runner.module.modules():
            if isinstance(part, MessagePassing):
                hooks.enter_context(part.register_propagate_forward_pre_hook(look))
        runner.scores(runner.convention.feed(inputs.without_edges()))
    return any(found)


def knows_real_edges(runner: Runner, inputs: Inputs) -> bool:
    """Whether a node's features reach its real neighbours when it is given only self-loops."""
    nodes, found = tensor(np.arange(inputs.nodes)), []
    feed = runner.convention.feed(inputs).rearranged(nodes, nodes.repeat(2, 1), 0 * nodes)
    before, rng = runner.scores(feed), stream(0, "model checks")
    for node in rng.choice(inputs.edges[0], 4):
        x = feed.x.clone()
        x[node] = feed.x[int((feed.x - feed.x[node]).abs().sum(dim=1).argmax())]
        moved = array((runner.scores(feed._replace(x=x)) - before).abs().sum(dim=1))
        neighbours = inputs.adjacency[[node]].indices
        found += list(moved[neighbours] > 10 * np.median(moved) + 1e-5 * moved[node])
    return bool(np.mean(found) > 0.3)  # of a directed graph's neighbours, only some are reached


def ignores_numbering(runner: Runner, feed: Feed) -> bool:
    """False for a model with something of its own for each node, such as an embedding."""
    last = len(feed.x) - 1
    backwards = feed.rearranged(
        tensor(np.arange(last, -1, -1)), last - feed.edge_index, slice(None)
    )
    return agree(runner.scores(backwards).flip(0), runner.scores(feed), 1e-3)


def rounds_of_messages(runner: Runner, feed: Feed) -> int:
    rounds = []

    def count(layer: nn.Module, forward: Any, *arguments: Any, **keywords: Any) -> Any:
        out, own = counted(layer, forward, *arguments, **keywords)
        rounds.append(own)
        return out

    runner.scores(feed, intercept=count)
    return sum(rounds)


def reaches_only(runner: Runner, feed: Feed, hops: int) -> bool:
    """Whether receptive fields answer as the whole does, beside a second, unlike component."""
    count = len(feed.x)
    edge_index = torch.cat([feed.edge_index, feed.edge_index + count], dim=1)
    nodes, edges = (tensor(np.tile(np.arange(n), 2)) for n in (count, feed.edge_index.shape[1]))
    doubled = feed.rearranged(nodes, edge_index, edges)
    doubled = doubled._replace(x=torch.cat([feed.x, 3 * feed.x + 1]))
    whole = runner.scores(doubled)[:count]
    answers = whole.clone()
    for node in stream(0, "model checks").choice(array(feed.edge_index[1]), 4):
        part = receptive_field(doubled, tensor(np.array([node])), hops)
        answers[node] = runner.scores(part.feed(doubled))[part.position[node]]
    return agree(answers, whole)


def has_local_layers(runner: Runner, feed: Feed) -> bool:
    """Whether layers run on parts of the graph give what they give on the whole."""
    rng, size = stream(0, "model checks"), 1 + float(feed.x.abs().max())
    nodes = rng.choice(array(feed.edge_index[0]), 3)
    rows = (size * rng.random((3, 1, feed.x.shape[1]))).astype(np.float32)
    edits = [Edit(np.array([node]), row) for node, row in zip(nodes, rows, strict=True)]
    for edit, quick in zip(edits, Edits(runner, feed, small=0).scores(edits), strict=True):
        x = feed.x.index_copy(0, tensor(edit.nodes, np.int64), tensor(edit.rows))
        if not agree(quick, runner.scores(feed._replace(x=x)), 1e-5):
            return False
    return True


def edge_gradients(runner: Runner, inputs: Inputs) -> tuple[bool, bool]:
    """Whether edge weights reach the answers, and whether 0/1 weights give the real subgraph."""
    inputs = replace(inputs, given=inputs.given or GivenEdges(inputs.edge_index))
    assert inputs.given is not None
    kept = stream(0, "model checks").random(inputs.edges.shape[1]) < 0.6
    feed = runner.convention.feed(inputs)
    try:
        with torch.enable_grad():
            weight = tensor(kept, np.float32).requires_grad_()
            listed = listed_weights(inputs, weight)
            with WeightedEdges(feed.edge_index, listed, inputs.nodes).applied_to(runner.module):
                relaxed = runner.scores(feed)
            torch.autograd.grad(relaxed.sum(), weight)
    except RuntimeError:  # the model failed, or the weights play no part in its answers
        return False, False
    subgraph = replace(
        inputs, edges=inputs.edges[:, kept], given=inputs.given.select(array(listed) > 0)
    )
    return True, passes(
        lambda: agree(relaxed.detach(), runner.scores(runner.convention.feed(subgraph)))
    )
