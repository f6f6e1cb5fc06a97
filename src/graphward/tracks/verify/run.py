"""Test one suspect against one key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphward.access.service import LocalService, Service
from graphward.core.arrays import Array
from graphward.core.cache import Cache, Cached, new_cache
from graphward.core.cost import measure
from graphward.core.errors import InputError, NotApplicableError
from graphward.core.records import Record, heading_of
from graphward.defenses.ownership.base import Evidence, OwnershipDefense
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.suspect import Suspect
from graphward.graph.labelled import Graph
from graphward.models.base import Model
from graphward.tasks.task import task_of
from graphward.tracks.ownership.nulls import independent_models
from graphward.tracks.ownership.protect import LEVEL, SEEDED, Protection

COPY, UNPROVEN = "derived from the protected model", "not enough evidence"
ALTERED, UNALTERED = "altered", "no alteration found"
_NULL_SCORES = Cached[Array]("null scores", is_portable=True)
_HYPOTHESES = {
    "decoy keys": "The suspect was made independently of the key, so the key scores like one of "
    "{count:,} decoy keys.",
    "independently trained models": "The suspect scores like one of {count:,} models of mixed "
    "architectures, trained independently on the same data.",
}


@dataclass(frozen=True, eq=False)
class Claim:
    """What an owner brings to a test."""

    graph: Graph
    defense: OwnershipDefense
    key: Key
    seed: int | None = None
    cache: Cache = field(default_factory=new_cache, repr=False)

    @classmethod
    def of(cls, protection: Protection) -> "Claim":
        if protection.key is None:
            raise NotApplicableError(protection.record.reason)
        subject, seed = protection.undefended, protection.record.seed
        return cls(subject.graph, protection.defense, protection.key, seed, subject.cache)


def _findings(defense: OwnershipDefense, evidence: Evidence) -> dict[str, Any]:
    metrics = {"verification": evidence.verification, **evidence.metrics}
    if defense.null is None:
        is_altered = evidence.verification < 1
        verdict = ALTERED if is_altered else UNALTERED
        return {"metrics": {**metrics, "altered": is_altered}, "details": {"verdict": verdict}}
    nulls, is_copy = evidence.null_scores, evidence.p_value < LEVEL
    return {
        "metrics": {"p_value": evidence.p_value, "detected": is_copy, **metrics},
        "details": {
            "verdict": COPY if is_copy else UNPROVEN,
            "null": defense.null,
            "null_hypothesis": _HYPOTHESES[defense.null].format(count=len(nulls)),
            "nulls": len(nulls),
            "score": float(evidence.score),
            "null_median": float(np.median(nulls)),
            "null_highest": float(nulls.max()),
        },
    }


class _OnDemand(LocalService):
    """Runs the model for the nodes that are asked for, and not for the whole graph."""

    def lookup(self, nodes: Array) -> Array:
        return self.model.probabilities(self.inputs, nodes)


def _suspect_for(service: Service, send_real_rows: bool) -> Suspect:
    if isinstance(service, LocalService):
        return Suspect(service)
    # A service that does not say otherwise is taken to send rows when it takes them.
    sends_rows = getattr(service, "lookups_send_rows", "submit" in service.offers)
    return Suspect(service, sees_real_rows=send_real_rows, lookups_send_rows=sends_rows)


def run_verify(
    owner: Protection | Claim,
    suspect: Service | Model,
    *,
    send_real_rows: bool = False,
    params: Mapping[str, Any] | None = None,
) -> Record:
    """The record of one test. `params` describes the suspect, and so enters the id.

    Every random choice comes from the key, so that asking again cannot give a luckier p-value.
    """
    claim = Claim.of(owner) if isinstance(owner, Protection) else owner
    graph, key, defense = claim.graph, claim.key, claim.defense
    key.check_graph(graph)
    if suspect.classes != graph.classes:
        raise InputError(
            f"The suspect has {suspect.classes} classes, but the key is for {graph.classes}. "
            "Only a model for the same task can be tested."
        )
    service = _OnDemand(suspect, graph.inputs) if isinstance(suspect, Model) else suspect
    weights = service.model.fingerprint if isinstance(service, LocalService) else None
    described = {**(params or {}), "send_real_rows": send_real_rows}
    deciding = (graph.fingerprint, key.commitment, weights, service.threshold, described)
    stated = {**described, "commitment": key.commitment}
    heading = heading_of("verify", graph.name, defense, claim.seed, stated, deciding)
    asked, preparing = _suspect_for(service, send_real_rows), {"seconds": 0.0, "cpu_seconds": 0.0}

    def independents(width: int, score: Callable[[Model], float]) -> Array:
        def scored() -> Array:
            return np.array([score(m) for m in independent_models(graph, width, claim.cache)])

        with measure() as spent:
            scores = _NULL_SCORES.get(
                claim.cache, (graph.fingerprint, key.commitment, width), scored
            )
        preparing.update({name: preparing[name] + spent[name] for name in preparing})
        return scores

    try:
        task_of(graph, key.about.threshold).require(defense)
        with measure() as cost:
            evidence = defense.verify(key, asked, graph, independents)
    except NotApplicableError as error:
        reason = {"status": "not_applicable", "reason": str(error)}
        return Record(**heading | reason, cost={"queries": asked.queries})
    # Trained nulls are a control, and are shared between tests.
    cost |= {name: max(cost[name] - spent, 0) for name, spent in preparing.items()}
    if defense.needs_trained_nulls:
        cost["null_seconds"] = preparing["seconds"]
    return Record(
        **heading,
        **_findings(defense, evidence),
        cost={"queries": asked.queries, **cost},
        notes=[*evidence.notes, *([SEEDED] if key.about.seeded else [])],
    )
