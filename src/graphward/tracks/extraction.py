"""Run one extraction attack against a subject, and score the copy."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphward.access.endpoint import Endpoint
from graphward.access.regimes import extraction_view, screen_for
from graphward.access.service import Service, decide
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.core.arrays import Array
from graphward.core.cost import measure
from graphward.core.errors import NotApplicableError, RunError
from graphward.core.records import Record, record_id
from graphward.core.seeds import stream
from graphward.graph.labelled import UNLABELLED
from graphward.models.base import Model
from graphward.models.fitting import balanced, fit
from graphward.tracks import agreement, registry
from graphward.tracks.resolve import as_model
from graphward.tracks.subject import Subject
from graphward.tracks.threat import Threat


@dataclass(frozen=True, eq=False)
class Theft:
    """A record, and what the attack made. Without a surrogate, the attack did not apply."""

    record: Record
    surrogate: Model | None = None
    looked_up: Array | None = None
    predictions: Array | None = None  # the surrogate's, on test nodes


def access_for(
    subject: Subject, threat: Threat, seed: int, service: Service | None = None
) -> tuple[ExtractionView, Endpoint]:
    graph = subject.graph
    view = extraction_view(graph.inputs, graph.split.pool, graph.classes, *threat.ratios, seed)
    endpoint = Endpoint(
        service or subject.service,
        budget=threat.allowance(len(graph.split.test)),
        answers=threat.answers,
        offers=frozenset({"lookup", "submit"}),
        pool=graph.split.pool,
        screen=screen_for(view, graph.split.test),
    )
    return view, endpoint


def _independent_predictions(subject: Subject, labels: int, seed: int) -> Array | None:
    """Test predictions of a model that had this many true labels, and never met the target."""
    graph, key = subject.graph, ("independent", labels, seed)
    if key not in subject.shared:
        rng = stream(seed, "control")
        # Where the pool has too few labels, the control draws on all that are not test nodes'.
        split = graph.split
        nodes = np.concatenate([*map(rng.permutation, (split.pool, split.validation, split.train))])
        nodes = nodes[graph.y[nodes] != UNLABELLED][:labels]
        subject.shared[key] = None
        if len(nodes):
            answers = balanced(graph.y[nodes], graph.classes)
            model = fit(subject.recipe, graph.inputs, nodes, answers, rng)
            subject.shared[key] = model.logits(graph.inputs, split.test).argmax(axis=1)
    return subject.shared[key]


def _controls(subject: Subject, queries: int, seed: int, independent: bool) -> dict[str, float]:
    target = subject.test_predictions
    controls = {"majority": np.bincount(target).max() / len(target)}
    predictions = _independent_predictions(subject, queries, seed) if independent else None
    if predictions is not None:
        scores = agreement.copy_scores(target, predictions, subject.graph.classes)
        controls |= {"independent": scores["fidelity"], "independent_kappa": scores["kappa"]}
    return controls


def _timed_answers(model: Model, subject: Subject) -> tuple[Array, float]:
    started = time.perf_counter()
    answers = model.probabilities(subject.graph.inputs, subject.graph.split.test)
    return answers, time.perf_counter() - started


def _latencies(subject: Subject, surrogate_seconds: float) -> dict[str, float]:
    latencies = {"surrogate_latency_seconds": surrogate_seconds}
    if subject.model is not None:
        if "latency" not in subject.shared:
            subject.shared["latency"] = _timed_answers(subject.model, subject)[1]
        latencies["target_latency_seconds"] = subject.shared["latency"]
    return latencies


def run_extraction(
    subject: Subject,
    attack: ExtractionAttack,
    threat: Threat,
    seed: int,
    *,
    service: Service | None = None,
    params: Mapping[str, Any] | None = None,
    independent: bool = True,
) -> Theft:
    """Steal the subject, and score the copy against its undefended answers.

    `service` is a defended service to attack in place of the subject's own, and `params` must then
    describe it. `independent=False` leaves out that control, which costs a training.
    """
    graph, test = subject.graph, subject.graph.split.test
    described = {**threat.params(len(test)), **subject.params, **(params or {})}
    heading: dict[str, Any] = {
        "id": record_id(
            "extraction", subject.fingerprint, registry.identity(attack), described, seed
        ),
        "track": "extraction",
        "dataset": graph.name,
        "method": registry.name_of(attack),
        "seed": seed,
        "params": {**described, "settings": attack.flat()},
    }
    target = subject.test_predictions
    view, endpoint = access_for(subject, threat, seed, service)
    heading["params"]["answers"] = endpoint.answers
    try:
        with measure() as cost:
            if not endpoint.remaining:
                raise NotApplicableError("The service allows no more queries.")
            made = attack.run(view, endpoint, stream(seed, "attack"))
    except NotApplicableError as error:
        spent = {"queries": endpoint.spent}
        return Theft(Record(**heading, status="not_applicable", reason=str(error), cost=spent))

    surrogate = as_model(made, graph)
    answers, latency = _timed_answers(surrogate, subject)
    if answers.shape != (len(test), graph.classes) or not np.isfinite(answers).all():
        raise RunError(f"The surrogate of {heading['method']} does not give finite class scores.")
    # A copy of the scores needs the owner's decision rule. A copy of the labels has it built in.
    copies_scores = attack.reads_scores and endpoint.answers == "scores"
    copy = decide(answers, subject.service.threshold if copies_scores else None)
    doubt = agreement.why_inconclusive(graph.y[test], target, graph.classes)
    record = Record(
        **heading,
        metrics={
            **agreement.copy_scores(target, copy, graph.classes),
            **agreement.task_scores(graph.y[test], copy, graph.classes),
        },
        controls=_controls(subject, endpoint.spent, seed, independent),
        cost={
            "queries": endpoint.spent,
            **cost,
            "query_seconds": endpoint.seconds,
            "train_seconds": max(cost["seconds"] - endpoint.seconds, 0),
            **_latencies(subject, latency),
        },
        details={
            "class_names": graph.class_names,
            "agreement_by_class": agreement.agreement_by_class(target, copy, graph.classes),
            "target_accuracy": (target == graph.y[test]).mean(),
        },
        notes=[*subject.notes, *([doubt] if doubt else [])],
    )
    looked_up = np.concatenate([np.zeros(0, np.int64), *endpoint.looked_up])
    return Theft(record, surrogate, looked_up, copy)
