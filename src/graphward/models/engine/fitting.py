"""Fit built-in models to answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from graphward.core.arrays import Array, distinct
from graphward.core.predicts import Predicts
from graphward.graph.inputs import Inputs
from graphward.models.engine.head import Head
from graphward.models.engine.network import Network
from graphward.models.engine.pooled import PooledNetwork, fit_pooled
from graphward.models.engine.pooled_stack import PooledRecipe
from graphward.models.engine.positions import has_only_structure, on_one_hot_rows, positioned
from graphward.models.engine.sparse import tensor
from graphward.models.engine.trainer import Trainer
from graphward.models.engine.typed import TypedNetwork, TypedRecipe
from graphward.models.recipe import Recipe

# Past this many activations a batch leaves the cache, and is no quicker than smaller ones.
_BATCH_ACTIVATIONS = 2**23


class Supervision(NamedTuple):
    """What one model is trained on. `answers` is (nodes, classes): probabilities, or `one_hot`.

    For classes, a row's sum is its weight in the loss. Otherwise, NaN marks a missing entry.
    """

    nodes: Array
    answers: Array
    rng: Generator


def loss_weights(answers: Array) -> Tensor:
    """(nodes, models, classes) answers in the form that `cross_entropy` takes."""
    shares = answers / np.maximum(answers.sum(axis=(0, 2), keepdims=True), 1e-30)
    return tensor(-shares.transpose(1, 2, 0), np.float32).flatten()


def cross_entropy(logits: Tensor, weights: Tensor) -> Tensor:
    """The sum over models of each one's mean loss, from (nodes, models, classes) logits."""
    # Softmax vectorises along nodes, and is several times slower along a handful of classes.
    return torch.dot(logits.permute(1, 2, 0).contiguous().log_softmax(1).flatten(), weights)


def objective(
    nodes: Array, supervisions: Sequence[Supervision], heads: Sequence[Head]
) -> Callable[[Tensor], Tensor]:
    """The sum over models of each one's mean loss, from what their last layers give.

    That is (nodes, models, width), for the sorted `nodes` that any of them is trained on.
    """
    rows = [np.searchsorted(nodes, examples.nodes) for examples in supervisions]
    if heads[0].predicts == "classes":
        answers = np.zeros((len(nodes), len(supervisions), supervisions[0].answers.shape[1]))
        for model, examples in enumerate(supervisions):
            np.add.at(answers[:, model], rows[model], examples.answers)
        weights = loss_weights(answers)
        return lambda logits: cross_entropy(logits, weights)
    parts = [
        (head, tensor(own), tensor(examples.answers, np.float32))
        for head, own, examples in zip(heads, rows, supervisions, strict=True)
    ]
    return lambda logits: torch.stack(
        [
            head.loss(last.index_select(0, own), answers).mean()
            for last, (head, own, answers) in zip(logits.unbind(1), parts, strict=True)
        ]
    ).sum()


def _fit_batch(
    recipe: Recipe,
    inputs: Inputs,
    supervisions: Sequence[Supervision],
    heads: Sequence[Head],
    start: Sequence[Network] | None,
) -> list[Network]:
    nodes = np.unique(np.concatenate([examples.nodes for examples in supervisions]))
    classes = supervisions[0].answers.shape[1]
    with torch.inference_mode(False), torch.enable_grad():
        loss = objective(nodes, supervisions, heads)
        rngs = [examples.rng for examples in supervisions]
        trainer = Trainer(recipe, inputs, nodes, classes, rngs, start=start)
        for _ in range(recipe.epochs):
            trainer.step(loss(trainer.logits()))
    return [model.with_head(head) for model, head in zip(trainer.models(), heads, strict=True)]


def _fit_typed(
    recipe: Recipe, inputs: Inputs, examples: Supervision, head: Head, start: Network | None
) -> Network:
    rows, rng = np.arange(len(examples.nodes)), examples.rng
    with torch.inference_mode(False), torch.enable_grad():
        loss = objective(rows, [examples._replace(nodes=rows)], [head])
        start = start or TypedNetwork.untrained(recipe, inputs, examples.answers.shape[1], rng)
        training = start.with_head(Head()).training(inputs, examples.nodes, rng, fresh=False)
        for _ in range(recipe.epochs):
            training.step(loss(training.forward().logits.unsqueeze(1)))
    return start.with_weights(training.model().weights()).with_head(head)


def _fit_graphs(
    recipe: PooledRecipe,
    inputs: Inputs,
    supervisions: Sequence[Supervision],
    heads: Sequence[Head],
    start: Sequence[Any] | None,
) -> list[Network]:
    start = start or [
        PooledNetwork.untrained(recipe, inputs, answers.shape[1], rng).with_head(head)
        for (_, answers, rng), head in zip(supervisions, heads, strict=True)
    ]
    return [*fit_pooled(recipe, inputs, start, supervisions)]


def _own_subgraph(inputs: Inputs, examples: Supervision) -> tuple[Inputs, Supervision]:
    """The subgraph of the training nodes, and of any types of node that have no labels."""
    unlabelled = np.flatnonzero(~inputs.kinds.is_answered) if inputs.kinds else examples.nodes
    kept = distinct(np.r_[examples.nodes, unlabelled])
    return inputs.subgraph(kept), examples._replace(nodes=np.searchsorted(kept, examples.nodes))


def _fit_alone(
    recipe: Recipe, inputs: Inputs, examples: Supervision, head: Head, start: Network | None
) -> Network:
    if recipe.inductive:
        inputs, examples = _own_subgraph(inputs, examples)
    if isinstance(recipe, TypedRecipe):
        return _fit_typed(recipe, inputs, examples, head, start)
    return _fit_batch(recipe, inputs, [examples], [head], [start] if start else None)[0]


def default_recipe(inputs: Inputs) -> Recipe:
    """For the graphs of a collection, or the nodes of a graph."""
    if inputs.is_collection:
        return PooledRecipe()
    return Recipe() if inputs.kinds is None else TypedRecipe()


def fit_many(
    recipe: Recipe,
    inputs: Inputs,
    supervisions: Sequence[Supervision],
    *,
    start: Sequence[Network] | None = None,
    predicts: Predicts = "classes",
) -> list[Network]:
    """One model per `Supervision`, trained side by side: those that `fit` gives, up to rounding."""
    heads = [model.head for model in start or ()] or [
        Head.fit(predicts, examples.answers) for examples in supervisions
    ]
    if inputs.is_collection:
        return _fit_graphs(PooledRecipe.of(recipe), inputs, supervisions, heads, start)
    if isinstance(recipe, TypedRecipe) or recipe.inductive:
        return [
            _fit_alone(recipe, inputs, examples, heads[at], start[at] if start else None)
            for at, examples in enumerate(supervisions)
        ]
    # Classes keep the free table, as in the papers that their results are compared with.
    if predicts != "classes" and not start and has_only_structure(inputs):
        models = fit_many(recipe, positioned(inputs), supervisions, predicts=predicts)
        return [on_one_hot_rows(model, inputs) for model in models]
    size = int(np.clip(_BATCH_ACTIVATIONS // (inputs.nodes * recipe.hidden), 1, 32))
    models = []
    for first in range(0, len(supervisions), size):
        part = slice(first, first + size)
        starts = start[part] if start else None
        models += _fit_batch(recipe, inputs, supervisions[part], heads[part], starts)
    return models


def fit(
    recipe: Recipe,
    inputs: Inputs,
    nodes: Array,
    answers: Array,
    rng: Generator,
    *,
    start: Network | None = None,
    predicts: Predicts = "classes",
) -> Network:
    """Train a built-in model to give some answers.

    Args:
        recipe: The architecture, and how to train it.
        inputs: The graph to train on. On a collection the model is a GIN with pooling.
        nodes: The nodes, or the graphs of a collection, that have answers.
        answers: (nodes, classes) probabilities or one-hot rows. A row's sum is its weight.
            For several labels or values, a column for each, with NaN where one is missing.
        rng: The source of the initial weights and of dropout.
        start: A model to go on from, in place of random weights.
        predicts: "classes", "multilabel" or "values", as `Endpoint.predicts` gives it.

    Returns:
        The trained model.

    Example:
        >>> import numpy as np
        >>> from graphward.plugin import Inputs, Recipe, fit
        >>> inputs = Inputs(np.eye(4, dtype=np.float32), np.array([[0, 2], [1, 3]]))
        >>> rng = np.random.default_rng(0)
        >>> model = fit(Recipe(epochs=50), inputs, np.array([0, 2]), np.eye(2), rng)
        >>> model.probabilities(inputs).argmax(axis=1).tolist()
        [0, 0, 1, 1]
    """
    supervisions = [Supervision(nodes, answers, rng)]
    starts = [start] if start else None
    return fit_many(recipe, inputs, supervisions, start=starts, predicts=predicts)[0]
