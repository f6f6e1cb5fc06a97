"""A watermark whose trigger nodes are generated to look like the real nodes they hang from."""

from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from graphward.core.arrays import Array, dense
from graphward.defenses.ownership import synthetic
from graphward.defenses.ownership.base import (
    NO_SIGN,
    Evidence,
    Independents,
    Marked,
    Null,
    Owner,
    OwnershipDefense,
    null_width,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.retraining import Loss, MainTask, unit_length
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.suspect import Suspect
from graphward.defenses.ownership.synthetic import Columns
from graphward.graph.inputs import Inputs, undirected
from graphward.graph.labelled import Graph
from graphward.models.engine.adam import Adam
from graphward.models.engine.plan import plan_for
from graphward.models.engine.scaling import Scaling
from graphward.models.engine.sparse import array, tensor
from graphward.models.engine.stack import Stack, initial_weights
from graphward.models.recipe import Recipe

_OWNER_CODE = (0.1, 0.3, 0.5, 0.7, 0.9)
_GENERATOR = Recipe(hidden=64, dropout=0)
_MODEL_STEPS = 5
_GENERATING_SHARE = 0.75


class _TriggerGenerator:
    """A GCN on the clean graph, whose outputs on some nodes are the triggers' features."""

    def __init__(self, inputs: Inputs, count: int, start: Array, rng: Generator) -> None:
        """Its first outputs are near the row `start`, and near the code where that is carried."""
        columns = Columns.of(inputs)
        # An output of 0 to 1 spans a continuous column on both sides of its mean.
        low = columns.centre - columns.unit * columns.is_continuous
        span = columns.unit * (1 + columns.is_continuous)
        self.low, self.span = tensor(low, np.float32), tensor(span, np.float32)
        self.centre = tensor(columns.centre, np.float32)
        coded = rng.permutation(inputs.features)[: len(_OWNER_CODE)]
        self.coded = tensor(coded)
        self.code = tensor(np.tile(_OWNER_CODE[-len(coded) :], (count, 1)), np.float32)
        first = np.clip((start - low) / span, 1e-3, 1 - 1e-3)
        first[coded] = _OWNER_CODE[-len(coded) :]

        sources = np.sort(rng.choice(inputs.nodes, count, replace=False))
        self.plan = plan_for(_GENERATOR, inputs, sources, Scaling.fit(inputs.x))
        weights = initial_weights(_GENERATOR, inputs.features, inputs.features, rng)
        weights["convs.1.bias"] = logit(first)
        self.stack = Stack(_GENERATOR, [weights])
        parameters = [values.requires_grad_() for values in self.stack.tensors.values()]
        self.optimiser = Adam(parameters, _GENERATOR.lr)

    def outputs(self) -> Tensor:
        return self.stack.forward(self.plan).logits.squeeze(1).sigmoid()

    def rows(self, outputs: Tensor) -> Tensor:
        """The triggers, and then their twins."""
        return self.low + self.span * torch.cat([outputs, outputs.index_fill(1, self.coded, 0)])

    def directions(self, rows: Tensor) -> Tensor:
        return unit_length((rows - self.centre) / self.span)


def _anchors(owner: Owner) -> Array:
    """For each class, the training node that the model is most sure of."""
    train = owner.graph.split.train
    return np.unique(train[owner.model.probabilities(owner.graph.inputs, train).argmax(axis=0)])


def _key_graph(anchor_rows: Array, generated_rows: Array) -> Inputs:
    """The anchors twice; the triggers, linked to the first set; their twins, to the second."""
    anchors, count = len(anchor_rows), len(generated_rows) // 2
    pairs = np.stack(np.meshgrid(np.arange(anchors), 2 * anchors + np.arange(count))).reshape(2, -1)
    pairs = np.concatenate([pairs, pairs + np.array([[anchors], [count]])], axis=1)
    x = np.concatenate([anchor_rows, anchor_rows, generated_rows])
    return Inputs(x, undirected(pairs, len(x)))


class ImperceptibleWm(OwnershipDefense):
    """Trains the model on trigger nodes that are made to look like the real nodes they hang from.

    Zhang, Xue, Zhang, Zhang and Liu (2024). The key graph is the anchors and the triggers.

    The triggers are fitted to the data and the model, so no decoy is like them, and the nulls are
    trained models. They are also so alike that a model gives all of them one class, which an
    innocent does too often. So a twin of the key graph, without the owner code, is trained to
    another class, and a suspect is scored by how it tells the two apart.

    Attributes:
        share: The triggers, as a share of the graph's nodes.
        max_nodes: The most triggers.
        rounds: Rounds of training. The triggers' generator learns too in the earlier ones.
    """

    null: ClassVar[Null | None] = "independently trained models"
    retrains: ClassVar[bool] = True
    trainings: ClassVar[float] = 15.0
    node_arrays: ClassVar[tuple[str, ...] | None] = ()

    share: float = Field(default=0.1, gt=0, le=1)
    max_nodes: int = Field(default=64, ge=1, le=2000)
    rounds: int = Field(default=100, ge=1)

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        graph, inputs, rng = owner.graph, owner.graph.inputs, secret.rng("training")
        count = int(np.clip(self.share * inputs.nodes, 1, self.max_nodes))
        task, anchor_rows = MainTask(owner, rng), dense(inputs.x[_anchors(owner)])
        typical = _key_graph(anchor_rows, np.tile(anchor_rows.mean(axis=0), (2 * count, 1)))
        # The triggers get the class that the unmarked model expects least, the twins the most.
        expected = np.argsort(owner.model.logits(typical)[-count:].mean(axis=0))
        mark = Loss.of_labels(np.repeat(expected[[0, -1]], count), graph.classes)
        empty = _key_graph(anchor_rows, np.zeros((2 * count, inputs.features), np.float32))
        training, unmarked = task.training(rng, empty), task.training(rng, empty)
        unmoved = Loss.of_labels(np.full(2 * count, expected[-1]), graph.classes)
        generated = inputs.nodes + np.arange(empty.nodes)[-2 * count :]

        generator = _TriggerGenerator(inputs, count, anchor_rows.mean(axis=0), rng)
        anchors = generator.directions(tensor(anchor_rows)).mean(dim=0)
        for round_ in range(self.rounds):
            outputs = generator.outputs()
            rows = generator.rows(outputs)
            for _ in range(_MODEL_STEPS):
                logits = training.forward(added=(generated, rows.detach())).logits
                training.step(task.loss(logits) + mark(logits[-2 * count :]))
            # The triggers are frozen for the last rounds, so that the model catches up with them.
            if round_ + 1 < _GENERATING_SHARE * self.rounds:
                logits = training.forward(dropout=False, added=(generated, rows)).logits
                likeness = (generator.directions(rows[:count]) @ anchors).mean()
                coding = binary_cross_entropy(outputs[:, generator.coded], generator.code)
                # Triggers that moved the unmarked model would move innocent ones too.
                before = unmarked.forward(dropout=False, added=(generated, rows)).logits
                classes = mark(logits[-2 * count :]) + unmoved(before[-2 * count :])
                loss = 0.4 * classes - 0.4 * likeness + 0.2 * coding
                generator.optimiser.step(loss)
        facts = np.array([expected[0], count, null_width(owner)])
        key_graph = _key_graph(anchor_rows, array(rows))
        return Marked(training.model(), {**synthetic.graph_arrays(key_graph), "facts": facts})

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        key_graph, (label, count, width) = synthetic.restore_graph(key.arrays), key.arrays["facts"]

        def shares(answers: Array) -> Array:
            """Of the triggers and of their twins, the share that gets the triggers' class."""
            return (answers[-2 * count :].argmax(axis=1) == label).reshape(2, count).mean(axis=1)

        def contrast(answers: Array) -> float:
            return max(np.subtract(*shares(answers)), NO_SIGN)

        suspect.require_real_rows()
        answers = suspect.submit(key_graph)
        nulls = independents(int(width), lambda model: contrast(model.logits(key_graph)))
        return Evidence(shares(answers)[0], contrast(answers), nulls)
