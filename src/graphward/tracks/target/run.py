"""Train the target without privacy, and score it."""

from collections.abc import Mapping

from graphward.core.cost import measure
from graphward.core.records import Record, record_id
from graphward.graph.labelled import Graph
from graphward.models.recipe import Recipe
from graphward.targets.subject import Subject, default_subject
from graphward.tasks.agreement import kappa, task_scores, why_inconclusive


def target_scores(subject: Subject) -> dict[str, float]:
    """How well the target does its own task, on test nodes."""
    graph, predicted = subject.graph, subject.test_predictions
    truth = graph.y[graph.split.test]
    scores = task_scores(truth, predicted, graph.classes)
    return {**scores, "kappa": kappa(truth, predicted, graph.classes)}


def training_record(subject: Subject, seed: int, cost: Mapping[str, float]) -> Record:
    graph, recipe = subject.graph, subject.recipe
    truth = graph.y[graph.split.test]
    doubt = why_inconclusive(truth, subject.test_predictions, graph.classes)
    return Record(
        id=record_id("train", graph.fingerprint, recipe.flat(), seed),
        track="train",
        dataset=graph.name,
        method=recipe.arch,
        seed=seed,
        params={"settings": recipe.flat()},
        metrics=target_scores(subject),
        controls={"majority": max((truth == label).mean() for label in range(graph.classes))},
        cost=dict(cost),
        notes=[doubt] if doubt else [],
    )


def run_training(graph: Graph, recipe: Recipe, seed: int) -> tuple[Record, Subject]:
    with measure() as cost:
        subject = default_subject(graph, recipe, seed)
    return training_record(subject, seed, cost), subject
