"""GraphMI's studies (Zhang et al., IJCAI 2021): one record for each point of a curve.

A record has the track "study" and the method "graphmi". `params.study` names the study,
`params.varied` what lies along its axis, and `params.value` the point.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphward.attacks.inversion.controls import Prior
from graphward.attacks.inversion.graphmi.attack import GraphMi
from graphward.core import registry
from graphward.core.cost import measure
from graphward.core.errors import InputError, NotApplicableError, unknown
from graphward.core.records import Record, heading_of
from graphward.core.seeds import stream
from graphward.models.engine.network import Network
from graphward.targets.subject import Subject
from graphward.tracks.inversion.run import attack_scores, quick_auc
from graphward.tracks.privacy.run import private_subject
from graphward.tracks.studies.influence import edge_influence, influence_groups, recovered
from graphward.tracks.target.run import target_scores

LABEL_SHARES = (0.1, 0.3, 0.5, 0.7, 1.0)
STEPS = (0, 5, 10, 25, 50, 100)
ALPHAS = (0.0, 0.01, 0.1, 1.0, 10.0)
BETAS = (0.0, 1e-4, 1e-3, 1e-2, 1e-1)
EPSILONS = (1.0, 5.0, 10.0)
INFLUENCE_EDGES = 10_000


class Point(NamedTuple):
    varied: str
    value: Any
    attack: GraphMi
    fields: dict[str, Any]  # of its record


def _attacked(subject: Subject, attack: GraphMi, seed: int) -> dict[str, Any]:
    with measure() as cost:
        scores = attack_scores(subject, attack, seed)
    prior = attack_scores(subject, Prior(label_fraction=attack.label_fraction), seed)
    if scores.sources is not None:
        prior.covering(scores.sources, scores.targets)
    return {
        "metrics": {"auc": quick_auc(scores, subject.graph, seed)},
        "controls": {"prior": quick_auc(prior, subject.graph, seed)},
        "cost": cost,
        "details": dict(scores.details),
        "notes": [*subject.notes, *scores.notes],
    }


def _varying(
    setting: str, values: tuple[float, ...], subject: Subject, base: GraphMi, seed: int
) -> Iterator[Point]:
    for value in values:
        attack = base.changed({setting: value})
        yield Point(setting, value, attack, _attacked(subject, attack, seed))


def _alpha_and_beta(subject: Subject, base: GraphMi, seed: int) -> Iterator[Point]:
    yield from _varying("alpha", ALPHAS, subject, base, seed)
    yield from _varying("beta", BETAS, subject, base, seed)


def _edge_influence(subject: Subject, attack: GraphMi, seed: int) -> Iterator[Point]:
    graph, rng = subject.graph, stream(seed, "study", "influence")
    with measure() as cost:
        scores = attack_scores(subject, attack, seed)
        edges, notes = graph.inputs.edges, [*scores.notes]
        if scores.sources is not None:
            edges = edges[:, np.isin(edges, scores.sources).all(axis=0)]
        if not edges.size:
            raise NotApplicableError("The attacked nodes hold no edge.")
        if (count := edges.shape[1]) > INFLUENCE_EDGES:
            edges = edges[:, rng.choice(count, INFLUENCE_EDGES, replace=False)]
            notes.append(f"Influence is measured on {INFLUENCE_EDGES:,} of {count:,} edges.")
        influence = edge_influence(subject, edges)
    prior = attack_scores(subject, Prior(label_fraction=attack.label_fraction), seed)
    found, guessed = (
        recovered(own, graph, edges, scores.sources, stream(seed, "study", "non-edges"))
        for own in (scores, prior)
    )
    for name, members in influence_groups(influence):
        fields = {
            "metrics": {key: values[members].mean() for key, values in found.items()},
            "controls": {
                "prior": guessed["auc"][members].mean(),
                "prior_recall": guessed["recall"][members].mean(),
            },
            "cost": cost,
            "details": {"edges": members.sum(), "influence": influence[members].mean()},
            "notes": notes,
        }
        yield Point("influence", name, attack, fields)


def _gradient_noise(subject: Subject, attack: GraphMi, seed: int) -> Iterator[Point]:
    if not isinstance(subject.model, Network):
        raise NotApplicableError("Gradient noise retrains the target, so it needs a built-in one.")
    for epsilon in EPSILONS:
        try:
            mechanism = registry.create("privacy", "gradient-noise", {"epsilon": epsilon})
            private = private_subject(subject.graph, mechanism, subject.recipe, seed)
        except InputError as error:
            raise NotApplicableError(str(error)) from error
        fields = _attacked(private, attack, seed)
        fields["metrics"]["accuracy"] = target_scores(private)["accuracy"]
        yield Point("epsilon", epsilon, attack, fields)


STUDIES: dict[str, Callable[[Subject, GraphMi, int], Iterator[Point]]] = {
    "label-share": partial(_varying, "label_fraction", LABEL_SHARES),
    "convergence": partial(_varying, "steps", STEPS),
    "alpha-beta": _alpha_and_beta,
    "edge-influence": _edge_influence,
    "gradient-noise": _gradient_noise,
}


def run_study(
    subject: Subject, name: str, seed: int, attack: GraphMi | None = None
) -> list[Record]:
    """The points of one study, around the settings of `attack`."""
    if name not in STUDIES:
        raise unknown("study", name, STUDIES)
    base = attack or GraphMi()

    def record(attack: GraphMi, point: dict[str, Any], **fields: Any) -> Record:
        params = {**subject.params, "study": name, **point, "settings": attack.flat()}
        deciding = (subject.fingerprint, registry.identity(attack), params, seed)
        heading = heading_of("study", subject.graph.name, attack, seed, params, deciding)
        return Record(**heading, **fields)

    try:
        return [
            record(point.attack, {"varied": point.varied, "value": point.value}, **point.fields)
            for point in STUDIES[name](subject, base, seed)
        ]
    except NotApplicableError as error:
        return [record(base, {}, status="not_applicable", reason=str(error))]
