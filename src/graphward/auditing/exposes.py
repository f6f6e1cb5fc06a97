"""What a deployment offers its callers, and so which attackers an audit has to count."""

from collections.abc import Collection, Mapping

from graphward.access.service import Query
from graphward.core.errors import InputError, unknown
from graphward.reporting.audit.words import listed
from graphward.targets.subject import Subject

# Each exposure, as the end of "if callers could ...".
MEANINGS = {
    "labels": "ask for the predicted class of your nodes",
    "scores": "read the scores",
    "embeddings": "read embeddings",
    "submit": "send graphs of their own",
    "probe": "change features over the hidden edges",
    "weights": "get the model's file",
}
# The exposure that opens each kind of thief, and each attacker of edges.
OPENED_BY = {
    "scores": "scores",
    "labels": "labels",
    "features_only": "labels",
    "no_data": "submit",
    "weights": "weights",
    "outputs": "labels",
    "probes": "probe",
    "embeddings": "embeddings",
}
Exposes = frozenset[str]
DEFAULT: Exposes = frozenset(MEANINGS) - {"embeddings"}


def read_exposes(given: str | Collection[str] | None) -> Exposes | None:
    """The named exposures, with those that they imply. Callers who send anything get scores."""
    if given is None:
        return None
    names = ",".join([given] if isinstance(given, str) else given).split(",")
    chosen = {name.strip().lower() for name in names} - {""}
    for name in sorted(chosen - MEANINGS.keys()):
        raise unknown("exposure", name, MEANINGS)
    if not chosen:
        raise InputError(f"--exposes is empty. Choose from: {', '.join(MEANINGS)}.")
    if chosen & {"submit", "probe"} and "labels" not in chosen:
        chosen.add("scores")
    return frozenset(chosen | ({"labels"} if "scores" in chosen else set()))


def default_exposes(subject: Subject) -> Exposes:
    """All that the model or the server can offer, but embeddings."""
    service = subject.service
    if subject.model is not None:
        lacking = {"scores": service.gives_scores, "weights": subject.model.white_box()}
        lacking |= {query: query in service.offers for query in ("submit", "probe")}
        return DEFAULT - {name for name, is_there in lacking.items() if not is_there}
    return frozenset({"labels", *(service.offers & DEFAULT), *["scores"] * service.gives_scores})


def as_deployed(subject: Subject, exposes: Exposes) -> Subject:
    """The subject behind a service that offers attackers no more than `exposes`."""
    queries: list[Query] = ["submit", "probe"]
    closed = frozenset(query for query in queries if query not in exposes)
    return subject.offering(subject.service.offers - closed, "scores" in exposes)


def why_closed(attacker: str, exposes: Exposes) -> str | None:
    """None for an attacker whom the deployment allows."""
    needed = OPENED_BY[attacker]
    if needed in exposes:
        return None
    return f"Not exposed. It would be if callers could {MEANINGS[needed]} (--exposes {needed})."


def not_exposed(attackers: Mapping[str, str]) -> list[str]:
    """A sentence on the attackers that are shut out, each under its description."""
    parts = (f"{who} (opened by {OPENED_BY[attacker]})" for attacker, who in attackers.items())
    return [f"Not exposed, and so not tried: {listed(parts)}. See --exposes."] if attackers else []
