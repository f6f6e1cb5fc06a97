"""Watermarks that train the model to repeat random labels on a secret synthetic graph."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from graphward.core.arrays import Array
from graphward.defenses.ownership import key_pairs, synthetic
from graphward.defenses.ownership.base import (
    Evidence,
    Independents,
    Marked,
    Owner,
    OwnershipDefense,
    is_classes_or_links,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.retraining import Loss, MainTask, unit_length
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.suspect import Suspect
from graphward.defenses.ownership.synthetic import Columns
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.engine.sparse import tensor
from graphward.models.engine.stack import States
from graphward.tasks.task import Task

_DECOY_KEYS = 1999
_DECOY_GRAPHS = 2
_ENTANGLED_TASK_NODES = 128


def _labellings(secret: Secret, count: int, nodes: int, classes: int) -> Array:
    """The key's labels in the first row, and decoys drawn in the same way in the others."""
    return (secret.uniform("labels", count, nodes) * classes).astype(np.int64)


class KeyGraph(OwnershipDefense):
    """Trains the model to repeat random labels on a secret synthetic graph.

    The labels are independent of the data, the model and the key graph. So other labellings of the
    same graph are exact decoys, and cost no query.

    Attributes:
        epochs: Steps of training.
        key_weight: The weight of the mark's loss beside the task's.
    """

    retrains: ClassVar[bool] = True
    trainings: ClassVar[float] = 2.0
    node_arrays: ClassVar[tuple[str, ...] | None] = ()

    epochs: int = Field(default=200, ge=1)
    key_weight: float = Field(default=1.0, gt=0)

    @abstractmethod
    def draw_graph(self, columns: Columns, graph_nodes: int, rng: Generator) -> Inputs: ...

    def penalty(self, states: States, task_nodes: int, rng: Generator) -> Tensor | float:
        return 0.0

    def _arrays(self, inputs: Inputs, secret: Secret) -> dict[str, Array]:
        columns = Columns.of(inputs)
        key_graph = self.draw_graph(columns, inputs.nodes, secret.rng("graph"))
        return {**synthetic.graph_arrays(key_graph), **columns.arrays()}

    def rebuild(self, key: Key, arbiter: Owner) -> Mapping[str, Array]:
        return self._arrays(arbiter.graph.inputs, key.secret)

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        graph, rng = owner.graph, secret.rng("training")
        arrays = self._arrays(graph.inputs, secret)
        key_graph = synthetic.restore_graph(arrays)
        labels = _labellings(secret, 1, key_graph.nodes, graph.classes)[0]
        task, mark = MainTask(owner, rng), Loss.of_labels(labels, graph.classes)
        training, split = task.training(rng, key_graph), len(task.nodes)
        for _ in range(self.epochs):
            states = training.forward()
            loss = task.loss(states.logits) + self.key_weight * mark(states.logits[split:])
            training.step(loss + self.penalty(states, split, rng))
        return Marked(training.model(), arrays)

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        key_graph, rng = synthetic.restore_graph(key.arrays), key.secret.rng("decoy graphs")
        columns = Columns.restore(key.arrays)
        decoys = [self.draw_graph(columns, graph.inputs.nodes, rng) for _ in range(_DECOY_GRAPHS)]
        answers = suspect.submit_among(key_graph, decoys, rng)
        labels = _labellings(key.secret, 1 + _DECOY_KEYS, key_graph.nodes, graph.classes)
        scores = answers[np.arange(key_graph.nodes), labels].mean(axis=1)
        return Evidence((answers.argmax(axis=1) == labels[0]).mean(), scores[0], scores[1:])


class RandomWm(KeyGraph):
    """Trains the model to repeat random labels on a random graph with Bernoulli features.

    Zhao, Wu and Zhang (ISDFS 2021). For links, as in GENIE (Bachina et al.), the key graph lies on
    secret nodes of the real one. Each of its pairs is trained a little up or down at random.

    Attributes:
        nodes: The size of the key graph. For links, its sources, and as many destinations.
        edge_probability: The chance that a pair of its nodes is linked.
        feature_probability: The chance that a feature is set.
        largest_row_sum: Features are scaled down until a row's expected sum is at most this.
    """

    nodes: int = Field(default=50, ge=5, le=2000)
    edge_probability: float = Field(default=0.1, ge=0, le=1)
    feature_probability: float = Field(default=0.1, gt=0, lt=1)
    largest_row_sum: float = Field(default=48.0, gt=0)

    def supports_task(self, task: Task) -> bool:
        return is_classes_or_links(task)

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        if not (links := owner.graph.links):
            return super().protect(owner, secret)
        rng = secret.rng("graph")
        chosen = key_pairs.draw_pairs(links.pairs, self.nodes, self.edge_probability, rng)
        return key_pairs.protect(owner, secret, chosen, self.epochs, self.key_weight)

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        if graph.links:
            return key_pairs.verify(key, suspect)
        return super().verify(key, suspect, graph, independents)

    def draw_graph(self, columns: Columns, graph_nodes: int, rng: Generator) -> Inputs:
        features = len(columns.centre)
        # Rows of a narrow table would otherwise be mostly empty, and so alike.
        probability = max(self.feature_probability, min(0.5, 8 / features))
        # Far longer rows than the task's push every ReLU below zero within a few steps.
        height = min(1.0, self.largest_row_sum / (probability * features))
        x = columns.in_units(height * (rng.random((self.nodes, features)) < probability))
        return Inputs(x, synthetic.random_edges(self.nodes, self.edge_probability, rng))


def soft_nearest_neighbour_loss(points: Tensor, first_group: int, temperature: float) -> Tensor:
    """Low when the first `first_group` points lie apart from the others, and high when mixed."""
    unit = unit_length(points)
    # For vectors of length one, the squared distance is 2 - 2 cos.
    closeness = ((unit @ unit.T - 1) * (2 / temperature)).exp()
    own = closeness.diagonal()
    to_first, to_second = closeness[:, :first_group].sum(1), closeness[:, first_group:].sum(1)
    to_own_group = torch.cat([to_first[:first_group], to_second[first_group:]]) - own
    return -(to_own_group.clamp(min=1e-12) / (to_first + to_second - own)).log().mean()


class SurviveWm(KeyGraph):
    """Trains the model on a key graph whose hidden states are mixed in among the task's.

    Wang, Zhang, Chen and He (2023). The key graph has a fixed mean degree. With the paper's edge
    probability of 0.3, two rounds of averaging leave its nodes so alike that a GCN on Cora learns
    only half of their labels.

    Attributes:
        share: The size of the key graph, as a share of the graph's nodes.
        max_nodes: The most nodes in the key graph.
        mean_degree: Of the key graph.
        spread: The scale of its random features, raised where there are few features.
        entanglement: The weight of the soft nearest-neighbour loss, which mixes the states.
        temperature: Of that loss.
    """

    trainings: ClassVar[float] = 5.0

    share: float = Field(default=0.1, gt=0, le=1)
    max_nodes: int = Field(default=128, ge=5, le=2000)
    mean_degree: float = Field(default=2.0, ge=0)
    spread: float = Field(default=0.1, gt=0)
    entanglement: float = Field(default=0.1, ge=0)
    temperature: float = Field(default=0.5, ge=0.25)

    def draw_graph(self, columns: Columns, graph_nodes: int, rng: Generator) -> Inputs:
        nodes = int(np.clip(self.share * graph_nodes, 5, self.max_nodes))
        features = len(columns.centre)
        # Rows of a narrow table would otherwise be too short to tell apart.
        spread = max(self.spread, 2 / np.sqrt(features))
        x = columns.in_units(spread * rng.standard_normal((nodes, features)))
        return Inputs(x, synthetic.random_edges(nodes, self.mean_degree / (nodes - 1), rng))

    def penalty(self, states: States, task_nodes: int, rng: Generator) -> Tensor | float:
        points = states.hidden[-1] if states.hidden else states.logits
        if task_nodes > _ENTANGLED_TASK_NODES:
            chosen = tensor(rng.choice(task_nodes, _ENTANGLED_TASK_NODES, replace=False))
            points, task_nodes = torch.cat([points[chosen], points[task_nodes:]]), len(chosen)
        mixing = soft_nearest_neighbour_loss(points, task_nodes, self.temperature)
        return -self.entanglement * mixing
