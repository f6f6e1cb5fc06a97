"""Run extraction attacks against a subject, and score the copies."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import torch

from graphward.access.endpoint import Endpoint
from graphward.access.graph_service import graph_screen, public_graphs, require_graphs
from graphward.access.regimes import extraction_view, screen_for
from graphward.access.service import Service
from graphward.access.threat import Threat
from graphward.access.view import ExtractionView
from graphward.attacks.extraction.base import ExtractionAttack
from graphward.attacks.extraction.steps import TrainedAttack, TrainingSet
from graphward.core import registry
from graphward.core.arrays import Array
from graphward.core.cache import Cached
from graphward.core.cost import measure
from graphward.core.errors import NotApplicableError, RunError
from graphward.core.records import Record, heading_of
from graphward.core.seeds import draw_seed, stream
from graphward.graph.inputs import Inputs
from graphward.models.base import Model
from graphward.models.engine.fitting import Supervision, fit_many
from graphward.models.recipe import Recipe
from graphward.targets.resolve import as_model
from graphward.targets.subject import Subject
from graphward.tasks.output import Output
from graphward.tasks.task import task_of
from graphward.tracks.extraction.attributes import attributes_taken
from graphward.tracks.extraction.controls import controls

_LATENCY = Cached[float]("latency", is_portable=True)
_FEWEST_SCORED = 20  # test examples that must be left unasked, where any were asked


@dataclass(frozen=True, eq=False)
class ExtractionResult:
    """A record, and what the attack made. Without a surrogate, the attack did not apply."""

    record: Record
    surrogate: Model | None = None
    looked_up: Array | None = None
    predictions: Array | None = None  # the surrogate's, on test nodes
    inputs: Inputs | None = None  # what the surrogate is run on


def access_for(
    subject: Subject, threat: Threat, seed: int, service: Service | None = None
) -> tuple[ExtractionView, Endpoint]:
    graph, threat = subject.graph, threat.or_regime(subject.task.level.default_regime)
    pool, numbering = graph.split.pool, None
    if graph.inputs.is_collection:
        view, numbering = public_graphs(graph.inputs, pool, graph.classes, *threat.ratios, seed)
        pool, screen = view.pool, graph_screen(view)
    else:
        view = extraction_view(graph.inputs, pool, graph.classes, *threat.ratios, seed)
        screen = screen_for(view, graph.split.test)
    endpoint = Endpoint(
        service or subject.service,
        budget=threat.allowance(len(graph.split.test)),
        answers=threat.answers,
        offers=frozenset({"lookup", "submit"}),
        pool=pool,
        screen=screen,
        numbering=numbering,
    )
    return replace(
        view, pairs=subject.service.pairs, attributes=attributes_taken(subject)
    ), endpoint


def output_of_copy(subject: Subject, attack: ExtractionAttack, answers: str) -> Output:
    """A copy of the scores needs the owner's decision rule. A copy of labels has it built in."""
    copies_scores = attack.reads_scores and answers == "scores"
    return (subject.task if copies_scores else task_of(subject.graph)).output


def _timed_answers(model: Model, subject: Subject, inputs: Inputs) -> tuple[Array, float]:
    started = time.perf_counter()
    answers = model.probabilities(inputs, subject.test_examples)
    return answers, time.perf_counter() - started


def _latencies(subject: Subject, surrogate_seconds: float) -> dict[str, float]:
    latencies = {"surrogate_latency_seconds": surrogate_seconds}
    if (model := subject.model) is not None:
        latencies["target_latency_seconds"] = _LATENCY.get(
            subject.cache, (), lambda: _timed_answers(model, subject, subject.graph.inputs)[1]
        )
    return latencies


class _Copy(NamedTuple):
    surrogate: Model
    cost: dict[str, float]
    lookups: list[Array] | None  # of nodes, in their order, if nothing else was asked


_FROM_LABELS = Cached[_Copy]("copy from labels")


class Attempt:
    """One attack under one threat, from its access to its record."""

    def __init__(
        self,
        subject: Subject,
        attack: ExtractionAttack,
        threat: Threat,
        seed: int,
        service: Service | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.subject, self.attack, self.seed = subject, attack, seed
        threat = threat.or_regime(subject.task.level.default_regime)
        # Asked for first, so that an attack cannot spend the scorer's share of a capped service.
        self.target, self.rankings = subject.test_predictions, subject.rankings
        self.scoring_queries = getattr(subject.service, "answered", 0)
        self.view, self.endpoint = access_for(subject, threat, seed, service)
        self.rng = stream(seed, "attack")
        described = {**threat.params(len(self.target)), **subject.params, **(params or {})}
        if self.view.graph.is_collection:  # a report must not set it beside the data set's nodes
            described["task"] = subject.task.level.name
        identity = (subject.fingerprint, registry.identity(attack), described, seed)
        stated = {**described, "answers": self.endpoint.answers}
        self.heading = heading_of("extraction", subject.graph.name, attack, seed, stated, identity)

    def _queries(self) -> dict[str, int]:
        """A live service is billed for the scorer's lookups too, so there all answers count."""
        spent = self.endpoint.spent
        if self.subject.model is not None:
            return {"queries": spent}
        answered = getattr(self.subject.service, "answered", spent)
        return {
            "queries": answered,
            "attack_queries": spent,
            "scoring_queries": self.scoring_queries,
        }

    def copy(self) -> _Copy:
        endpoint = self.endpoint
        # Outsiders' attacks draw on torch's own generator, which is the caller's too.
        with measure() as cost, torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(draw_seed(stream(self.seed, "attack", "torch")))
            made = self.attack.run(self.view, endpoint, self.rng)
        only_looks_up = endpoint.spent == sum(map(len, endpoint.looked_up))
        lookups = endpoint.looked_up if only_looks_up and endpoint.pairs is None else None
        return _Copy(as_model(made, self.subject.graph), cost, lookups)

    def shared_copy(self, threat: Threat) -> _Copy:
        """An earlier attempt's copy, whose lookups are made again so that guards count them."""
        access = replace(threat, answers="labels"), self.endpoint.remaining, self.endpoint.offers
        key = repr(registry.identity(self.attack)), *access, self.seed
        made = _FROM_LABELS.get(self.subject.cache, key, self.copy)
        if self.endpoint.spent:
            return made
        if made.lookups is None or self.view.graph.is_collection:
            return self.copy()
        for nodes in made.lookups:
            self.endpoint.lookup(nodes)
        return made

    def not_applicable(self, error: NotApplicableError) -> ExtractionResult:
        record = Record(
            **self.heading, status="not_applicable", reason=str(error), cost=self._queries()
        )
        return ExtractionResult(record)

    def scored(
        self, surrogate: Model, cost: Mapping[str, float], independent: bool
    ) -> ExtractionResult:
        subject, endpoint, level = self.subject, self.endpoint, self.subject.task.level
        looked_up = np.concatenate([np.zeros(0, np.int64), *endpoint.looked_up])
        scored = level.unasked(subject.graph, looked_up)
        if scored.sum() < min(_FEWEST_SCORED, len(scored)):
            reason = "The attack asked about too many test examples to be scored. Lower its budget."
            return self.not_applicable(NotApplicableError(reason))
        output, truth, target = subject.task.output, subject.test_truth[scored], self.target[scored]
        inputs = level.inputs_of_copy(subject.graph, self.view.graph)
        answers, latency = _timed_answers(surrogate, subject, inputs)
        if not output.accepts(answers, len(scored)):
            raise RunError(f"The surrogate of {self.heading['method']} gives no finite scores.")
        predictions = output_of_copy(subject, self.attack, endpoint.answers).decide(answers)
        copy, rankings = predictions[scored], subject.rankings_of(surrogate, inputs)
        agreement = output.agreement(target, copy) | self.rankings.agreement(rankings)
        details = output.agreement_details(target, copy) | output.target_details(truth, target)
        details["intervals"] |= self.rankings.intervals(rankings)
        record = Record(
            **self.heading,
            metrics=agreement | output.quality(truth, copy) | rankings.quality(),
            controls=controls(subject, endpoint.spent, self.seed, independent, scored),
            cost={
                **self._queries(),
                **cost,
                "query_seconds": endpoint.seconds,
                "train_seconds": max(cost["seconds"] - endpoint.seconds, 0),
                **_latencies(subject, latency),
            },
            details=details,
            notes=[*subject.notes, *subject.doubts],
        )
        return ExtractionResult(record, surrogate, looked_up, predictions, inputs)


_Gathered = tuple[Attempt, TrainingSet, dict[str, float]]  # with the cost of gathering


def run_extraction(
    subject: Subject,
    attack: ExtractionAttack,
    threat: Threat,
    seed: int,
    *,
    service: Service | None = None,
    params: Mapping[str, Any] | None = None,
    independent: bool = True,
    keeps_labels: bool = False,
) -> ExtractionResult:
    """Steal the subject, and score the copy against its undefended answers.

    `service` is a defended service to attack in place of the subject's own, and `params` must then
    describe it. `independent=False` leaves out that control, which costs a training. All services
    that `keeps_labels` give a lookup the subject's own label, and so share one copy from labels.
    """
    attempt = Attempt(subject, attack, threat, seed, service, params)
    try:
        subject.task.require(attack)
        require_graphs(attempt.view)
        if not attempt.endpoint.remaining:
            raise NotApplicableError("The service allows no more queries.")
        is_shared = keeps_labels and attempt.endpoint.answers == "labels"
        made = attempt.shared_copy(threat) if is_shared else attempt.copy()
    except NotApplicableError as error:
        return attempt.not_applicable(error)
    return attempt.scored(made.surrogate, made.cost, independent)


def is_batched(attack: ExtractionAttack) -> TypeGuard[TrainedAttack]:
    """Whether the attack ends in one plain fit, which can share a pass with others."""
    return isinstance(attack, TrainedAttack) and type(attack).run is TrainedAttack.run


def run_extractions(
    subject: Subject, attacks: Iterable[tuple[ExtractionAttack, Threat, int]]
) -> Iterator[ExtractionResult]:
    """The results that `run_extraction` gives, in the same order, at less cost.

    Surrogates that share a graph and a recipe train as one batch, whose time they split evenly.
    """
    attacks = list(attacks)
    results: dict[int, ExtractionResult] = {}
    batches: dict[Any, dict[int, _Gathered]] = defaultdict(dict)
    for position, (attack, threat, seed) in enumerate(attacks):
        if is_batched(attack) and subject.task.admits(attack):
            attempt = Attempt(subject, attack, threat, seed)
            try:
                require_graphs(attempt.view)
                with measure() as cost:
                    data = attack.gather(attempt.view, attempt.endpoint, attempt.rng)
            except NotApplicableError as error:
                results[position] = attempt.not_applicable(error)
            else:
                batches[attack.recipe, data.inputs.fingerprint][position] = (attempt, data, cost)
    batch_of = {position: key for key, batch in batches.items() for position in batch}
    for position, (attack, threat, seed) in enumerate(attacks):
        if position in batch_of and position not in results:
            results |= _train_batch(batch_of[position][0], batches.pop(batch_of[position]))
        if position not in results:
            results[position] = run_extraction(subject, attack, threat, seed)
        yield results.pop(position)


def _train_batch(recipe: Recipe, batch: Mapping[int, _Gathered]) -> dict[int, ExtractionResult]:
    supervisions = [
        Supervision(data.nodes, data.answers, attempt.rng) for attempt, data, _ in batch.values()
    ]
    with measure() as shared:
        networks = fit_many(recipe, next(iter(batch.values()))[1].inputs, supervisions)
    results = {}
    for (position, (attempt, data, cost)), network in zip(batch.items(), networks, strict=True):
        for name, value in shared.items():
            is_peak = name.startswith("peak")
            cost[name] = max(cost[name], value) if is_peak else cost[name] + value / len(batch)
        results[position] = attempt.scored(
            data.finish(network), {**cost, "batch": len(batch)}, True
        )
    return results
