"""An audit's experiments, each with the question that it answers, and what they give."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from graphward.access.threat import BY_TASK, Threat
from graphward.core.arrays import Array
from graphward.core.records import Record
from graphward.defenses.guards.service import keep_labels
from graphward.tracks.experiment import Choice, Experiment
from graphward.tracks.inference.access import Access

# A thief's access: the answers that it gets, and how much of the graph it knows. The first two know
# what the task allows: of a link predictor's graph, never the links.
ROUTES: dict[str, tuple[Literal["scores", "labels"], str]] = {
    "scores": ("scores", BY_TASK),
    "labels": ("labels", BY_TASK),
    "features_only": ("scores", "x_only"),
    "no_data": ("scores", "data_free"),
    "few_graphs": ("scores", BY_TASK),
}
ATTACKERS = ("weights", "outputs", "probes", "embeddings")
MEMBER_DEFENSES = "membership defenses"  # a step's question, apart so that its failure is too


def attacker_of(attack: Choice) -> str | None:
    """Who can run an attack on edges, by what it needs. The controls belong to nobody."""
    needs = attack.create().knowledge()
    if needs.model:
        return "weights"
    if needs.answers == "embeddings":
        return "embeddings"
    return "probes" if "probe" in needs.queries else "outputs" if needs.queries else None


def thief(attack: str, route: str, queries: int, handful: float | None = None) -> dict[str, Any]:
    """The fields of a step that steal the model. `handful` is a share of a collection's pool."""
    answers, regime = ROUTES[route]
    held = handful if route == "few_graphs" else None
    threat = Threat(queries=queries, answers=answers, regime=regime, x_ratio=held)
    return {"attack": Choice.of("extraction", attack), "threat": threat}


def behind(remedy: Choice | None) -> dict[str, Any]:
    """The fields of a step that put a defense of any kind in place."""
    return {"guards": (remedy,)} if remedy and remedy.kind == "guards" else {"defense": remedy}


@dataclass(frozen=True, kw_only=True)
class Step(Experiment):
    question: str

    def __str__(self) -> str:
        if self.attack is None and self.remedy:
            return f"{self.remedy}{'' if self.measures_cost else ' on an innocent model'}"
        name = self.variant
        if self.track.name == "inference":
            access, column = self.access, self.track.settings.get("attribute")
            given = ["weights"] * access.holds_weights + access.needs
            name = f"{self.attack}{f' of {column}' if column else ''} with {' and '.join(given)}"
        if self.route:
            name += f" ({self.route.replace('_', ' ')}, {self.queries:,} queries)"
        return f"{name} against {self.remedy}" if self.remedy else name

    @cached_property
    def variant(self) -> str:
        """The method's name, which says so if it reads a link predictor's lists alone."""
        reads_lists = self.attack is not None and self.attack.given.get("answers") == "lists"
        return self.method + " from lists" * reads_lists

    @property
    def remedy(self) -> Choice | None:
        """The guard, private training or mark that is on trial."""
        return self.guards[0] if self.guards else self.defense

    @property
    def measures_cost(self) -> bool:
        """Whether it finds what the remedy costs its owner, on the track of the remedy's kind."""
        return self.remedy is not None and self.track.name == self.remedy.kind

    @property
    def route(self) -> str | None:
        if self.threat and self.threat.x_ratio is not None:
            return "few_graphs"
        access = self.threat and (self.threat.answers, self.threat.regime)
        return next((name for name, own in ROUTES.items() if own == access), None)

    @property
    def queries(self) -> int:
        """A thief's budget, or zero."""
        return (self.threat.queries or 0) if self.threat else 0

    @cached_property
    def attacker(self) -> str | None:
        return attacker_of(self.attack) if self.attack and self.attack.kind == "inversion" else None

    @cached_property
    def access(self) -> Access:
        """How an attack on membership or attributes meets the target."""
        return self.track.create().access

    @property
    def batch(self) -> Hashable:
        """The steps of one batch share a trained model, so one worker does them all."""
        if self.guards and keep_labels(self.create_guards()):  # these share answers and copies
            return self.track.name, self.seed
        if self.remedy:
            return self.remedy, self.seed
        if self.question in ("membership", MEMBER_DEFENSES):
            return self.question
        return (self.queries, self.seed) if self.threat else self


@dataclass(frozen=True)
class PartPlan:
    """The steps of a question that takes its own share of a server's cap."""

    steps: list[Step]
    left_out: list[str]
    reserved: int = 0


@dataclass(frozen=True, eq=False)
class Outcome:
    step: Step
    record: Record
    # For the owner alone: the true edges among an inversion's top guesses, as (node, node, rank),
    # or the candidates of membership, as (example, member, score).
    found: Array | None = None

    @property
    def ok(self) -> bool:
        return self.record.status == "ok"


def why_missing(outcomes: Sequence[Outcome], otherwise: str) -> str:
    """Why these runs gave no figure. A failure comes before a method that did not apply."""
    unusable = sorted((o.record for o in outcomes if not o.ok), key=lambda r: r.status != "failed")
    if not unusable:
        return otherwise
    prefix = "The run failed." if unusable[0].status == "failed" else "Not applicable."
    return f"{prefix} {unusable[0].reason}"
