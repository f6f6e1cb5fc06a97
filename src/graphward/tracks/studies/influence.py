"""How much each edge matters to the target's accuracy, and whether an attack finds it."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.random import Generator
from scipy import sparse
from torch import Tensor

from graphward.attacks.inversion.scores import PairScores, random_pairs
from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.core.progress import report
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import UNLABELLED, Graph
from graphward.models.base import as_probabilities
from graphward.models.engine.network import Network
from graphward.models.engine.plan import Block, Rows, plan_for
from graphward.models.engine.sparse import SparseMatrix, array, tensor
from graphward.models.engine.stack import Stack
from graphward.targets.subject import Subject

RECALL_AT_FPR = 0.1
_NON_EDGES = 200_000
_BATCH_MESSAGES = 2**20


def _messages(inputs: Inputs, arch: str, edges: Array, copy: Array, node: Array) -> Array:
    """What each `node` receives once edge number `copy` is gone: rows, senders and weights."""
    links = inputs.adjacency[node].tocoo()
    row, sender = links.row, links.col
    if arch != "sage":
        row, sender = np.append(row, np.arange(len(node))), np.append(sender, node)
    receiver, ends = node[row], edges[:, copy[row]]
    receiver_is_end, sender_is_end = (ends == receiver).any(0), (ends == sender).any(0)
    own, other = inputs.degrees[receiver] - receiver_is_end, inputs.degrees[sender] - sender_is_end
    weights = np.ones(len(row))
    if arch == "gcn":
        weights = ((own + 1.0) * (other + 1.0)) ** -0.5
    elif arch == "sage":
        weights = 1 / np.maximum(own, 1)
    kept = ~(receiver_is_end & sender_is_end & (receiver != sender))
    return np.stack([row, sender, weights])[:, kept]


def _logits_without(
    model: Network, stack: Stack, inputs: Inputs, hidden: list[Tensor], edges: Array
) -> tuple[Array, Array, Array]:
    """Each edge's number, the nodes that its removal reaches, and their logits without it.

    Layer k runs only on copies of the nodes within k hops of an edge. They read the copies of the
    layer before where there are any, and the whole graph's `hidden` states elsewhere.
    """
    numbers = np.tile(np.arange(edges.shape[1]), 2)
    shape = (edges.shape[1], inputs.nodes)
    reached = sparse.csr_array((np.ones(len(numbers), np.float32), (numbers, edges.ravel())), shape)
    before, out = np.zeros(0, np.int64), torch.zeros(0)
    for depth, weights in enumerate(stack.by_layer):
        reached = (reached + reached @ inputs.adjacency).sorted_indices().sign()
        copy, node = (part.astype(np.int64) for part in reached.tocoo().coords)
        row, sender, values = _messages(inputs, model.recipe.arch, edges, copy, node)
        row, sender = row.astype(np.int64), sender.astype(np.int64)
        # A layer's first input rows are those of its outputs.
        read = np.append(node, sender)
        plain, source = np.unique(read, return_inverse=True)
        h: Rows | Tensor
        if depth:
            codes = np.append(copy, copy[row]) * inputs.nodes + read
            at = np.searchsorted(before, codes).clip(max=len(before) - 1)
            source = np.where(before[at] == codes, len(plain) + at, source)
            table = torch.cat([hidden[depth - 1][tensor(plain)], out.relu()])
            h, width = torch.cat([table[tensor(source[: len(node)])], table]), len(table)
        else:
            h, width = Rows(model.scaling(inputs.x[np.append(node, plain)])), len(plain)
        entries = (values, (row, len(node) + source[len(node) :]))
        matrix = SparseMatrix(sparse.csr_array(entries, (len(node), len(node) + width), np.float32))
        out, before = stack.layer(h, Block(len(node), matrix), weights), copy * inputs.nodes + node
    return copy, node, array(out.squeeze(1))


def edge_influence(subject: Subject, edges: Array) -> Array:
    """For each of `edges`, the accuracy on all labelled nodes less the accuracy without it."""
    model, graph, output = subject.model, subject.graph, subject.task.output
    if not isinstance(model, Network):
        raise NotApplicableError("Edge influence is measured layer by layer, on built-in models.")
    inputs, stack = graph.inputs, Stack(model.recipe, [model.weights()])
    states = stack.forward(plan_for(model.recipe, inputs, None, model.scaling))
    correct = output.decide(as_probabilities(array(states.logits.squeeze(1)))) == graph.y
    lost, start, size = np.zeros(edges.shape[1]), 0, 8
    while start < len(lost) and model.hops:
        report("Measuring edge influence", start, len(lost))
        part = edges[:, start : start + size]
        copy, node, logits = _logits_without(model, stack, inputs, states.hidden, part)
        still = output.decide(as_probabilities(logits)) == graph.y[node]
        lost[start : start + size] = np.bincount(copy, 1.0 * correct[node] - still, part.shape[1])
        start += size
        size = int(np.clip(size * _BATCH_MESSAGES // inputs.degrees[node].sum(), 1, 2 * size))
    return lost / np.count_nonzero(graph.y != UNLABELLED)


def influence_groups(influence: Array) -> Iterator[tuple[str, Array]]:
    """Edges that cost accuracy, that change nothing (most do), and that bring accuracy."""
    for name, sign in (("negative", -1), ("zero", 0), ("positive", 1)):
        if (members := np.sign(influence) == sign).any():
            yield name, members


def recovered(
    scores: PairScores, graph: Graph, edges: Array, among: Array | None, rng: Generator
) -> dict[str, Array]:
    """Each edge's share of non-edges that it outranks, and whether it outranks 90% of them.

    Their means are an AUC and a recall. Ties count at their expected value.
    """
    nodes = np.arange(scores.nodes) if among is None else among
    others = nodes[random_pairs(len(nodes), _NON_EDGES, rng)]
    others = others[:, graph.inputs.adjacency[others[0], others[1]] == 0]
    if not others.size:
        raise NotApplicableError("Every pair of nodes is an edge, so there is nothing to find.")
    ranked = np.sort(scores.pairs(*others).astype(np.float32))
    own = scores.pairs(*edges).astype(np.float32)
    low, high = (np.searchsorted(ranked, own, side) / len(ranked) for side in ("left", "right"))
    recall = np.clip((high - (1 - RECALL_AT_FPR)) / np.maximum(high - low, 1e-12), 0, 1)
    return {"auc": (low + high) / 2, "recall": recall}
