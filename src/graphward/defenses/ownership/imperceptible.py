"""A watermark whose trigger nodes are generated to look like the real nodes they hang from."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from graphward.core.arrays import Array, dense
from graphward.defenses.ownership import synthetic
from graphward.defenses.ownership.base import (
    Evidence,
    Independents,
    Marked,
    Null,
    Owner,
    OwnershipDefense,
    null_width,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.retraining import Loss, Task, unit_length
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.suspect import Suspect
from graphward.defenses.ownership.synthetic import Columns
from graphward.graph.inputs import Inputs, undirected
from graphward.graph.labelled import Graph
from graphward.models.adam import Adam
from graphward.models.plan import plan_for
from graphward.models.recipe import Recipe
from graphward.models.scaling import Scaling
from graphward.models.sparse import array, tensor
from graphward.models.stack import Stack, initial_weights

_OWNER_CODE = (0.1, 0.3, 0.5, 0.7, 0.9)
_GENERATOR = Recipe(hidden=64, dropout=0)
_MODEL_STEPS = 5


class _TriggerGenerator:
    """A GCN on the clean graph, whose outputs on some nodes are the triggers' features."""

    def __init__(self, inputs: Inputs, count: int, rng: Generator) -> None:
        sources = np.sort(rng.choice(inputs.nodes, count, replace=False))
        self.plan = plan_for(_GENERATOR, inputs, sources, Scaling.fit(inputs.x))
        weights = initial_weights(_GENERATOR, inputs.features, inputs.features, rng)
        self.stack = Stack(_GENERATOR, [weights])
        parameters = [values.requires_grad_() for values in self.stack.tensors.values()]
        self.optimiser = Adam(parameters, _GENERATOR.lr)
        columns = Columns.of(inputs)
        self.centre = tensor(columns.centre, np.float32)
        # An output of 0 to 1 spans a continuous column on both sides of its mean.
        self.low = tensor(-columns.unit * columns.is_continuous, np.float32)
        self.span = tensor(columns.unit * (1 + columns.is_continuous), np.float32)

    def outputs(self) -> Tensor:
        return self.stack.forward(self.plan).logits.squeeze(1).sigmoid()

    def rows(self, outputs: Tensor) -> Tensor:
        return self.centre + self.low + self.span * outputs

    def directions(self, rows: Tensor) -> Tensor:
        return unit_length((rows - self.centre) / self.span)


def _anchors(owner: Owner) -> Array:
    """For each class, the training node that the model is most sure of."""
    train = owner.graph.split.train
    return np.unique(train[owner.model.probabilities(owner.graph.inputs, train).argmax(axis=0)])


def _key_graph(anchor_rows: Array, trigger_rows: Array) -> Inputs:
    anchors, nodes = len(anchor_rows), len(anchor_rows) + len(trigger_rows)
    pairs = np.stack(np.meshgrid(np.arange(anchors), np.arange(anchors, nodes))).reshape(2, -1)
    return Inputs(np.concatenate([anchor_rows, trigger_rows]), undirected(pairs, nodes))


class ImperceptibleWm(OwnershipDefense):
    """Zhang, Xue, Zhang, Zhang and Liu (2024). The key graph is the anchors and the triggers.

    The triggers are fitted to the data and the model, so no decoy is like them, and the nulls
    are trained models. They get the class that the unmarked model expects least.
    """

    null: ClassVar[Null | None] = "independently trained models"
    retrains: ClassVar[bool] = True
    trainings: ClassVar[float] = 12.0

    share: float = Field(default=0.1, gt=0, le=1)
    max_nodes: int = Field(default=128, ge=1, le=2000)
    rounds: int = Field(default=100, ge=1)

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        graph, inputs, rng = owner.graph, owner.graph.inputs, secret.rng("training")
        count = int(np.clip(self.share * inputs.nodes, 1, self.max_nodes))
        anchor_rows = dense(inputs.x[_anchors(owner)])
        empty = _key_graph(anchor_rows, np.zeros((count, inputs.features), np.float32))
        triggers = inputs.nodes + len(anchor_rows) + np.arange(count)
        typical = _key_graph(anchor_rows, np.tile(anchor_rows.mean(axis=0), (count, 1)))
        label = owner.model.logits(typical)[-count:].mean(axis=0).argmin()
        task, mark = Task(owner, rng), Loss.of_labels(np.full(count, label), graph.classes)
        training = task.training(rng, empty)

        generator = _TriggerGenerator(inputs, count, rng)
        anchors = generator.directions(tensor(anchor_rows)).mean(dim=0)
        code = tensor(np.tile(_OWNER_CODE[-inputs.features :], (count, 1)), np.float32)
        for round_ in range(self.rounds):
            outputs = generator.outputs()
            rows = generator.rows(outputs)
            for _ in range(_MODEL_STEPS):
                logits = training.forward(added=(triggers, rows.detach())).logits
                training.step(task.loss(logits) + mark(logits[-count:]))
            # The key is the last triggers that the model was trained on.
            if round_ < self.rounds - 1:
                logits = training.forward(dropout=False, added=(triggers, rows)).logits
                likeness = (generator.directions(rows) @ anchors).mean()
                coding = binary_cross_entropy(outputs[:, -code.shape[1] :], code)
                generator.optimiser.step(0.4 * (mark(logits[-count:]) - likeness) + 0.2 * coding)
        facts = np.array([label, count, null_width(owner)])
        key_graph = _key_graph(anchor_rows, array(rows))
        return Marked(training.model(), {**synthetic.graph_arrays(key_graph), "facts": facts})

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        key_graph, (label, count, width) = synthetic.restore_graph(key.arrays), key.arrays["facts"]

        def share(answers: Array) -> float:
            return (answers[-count:].argmax(axis=1) == label).mean()

        suspect.require_real_rows()
        score = share(suspect.submit(key_graph))
        nulls = independents(int(width), lambda model: share(model.logits(key_graph)))
        return Evidence(score, score, nulls)
