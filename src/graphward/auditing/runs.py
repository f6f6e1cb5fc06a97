"""One step of an audit, as plain data, and what it gives."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from graphward.access.threat import Threat
from graphward.core.arrays import Array
from graphward.core.records import Record, record_id
from graphward.tracks.inversion.run import Limits

Task = Literal["score", "steal", "invert", "defend", "accuse", "acquit"]
# A thief's access: the answers that it gets, and how much of the graph it knows.
ROUTES: dict[str, tuple[Literal["scores", "labels"], str]] = {
    "scores": ("scores", "both"),
    "labels": ("labels", "both"),
    "no_data": ("scores", "data_free"),
}
# Who runs each inversion attack. The controls need no model, and belong to nobody.
ATTACKERS = {
    "weights": ("weights", "graphmi", "map", "mcgra"),
    "outputs": ("link-stealing",),
    "probes": ("linkteller", "probe"),
}


def attacker_of(method: str) -> str | None:
    return next((name for name, methods in ATTACKERS.items() if method in methods), None)


@dataclass(frozen=True)
class Defense:
    kind: Literal["guards", "privacy", "ownership"]
    method: str
    settings: tuple[tuple[str, Any], ...] = ()

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.settings)
        return f"{self.method} ({settings})" if settings else self.method


@dataclass(frozen=True)
class Run:
    """`defend` measures a defense's cost; `accuse` and `acquit` test a copy and an innocent."""

    question: str
    task: Task
    method: str
    seed: int
    route: str | None = None
    budget: float | None = None  # a thief's, as a multiple of the test size
    defense: Defense | None = None
    settings: tuple[tuple[str, Any], ...] = ()  # of an inversion attack
    edge_free: bool = False  # whether an inversion attack is given that control
    limits: Limits | None = None  # where an inversion attack starts to sample, and its queries

    def __str__(self) -> str:
        if self.task in ("defend", "acquit"):
            return f"{self.defense}{' on an innocent model' if self.task == 'acquit' else ''}"
        name = self.method
        if self.route:
            name += f" ({self.route.replace('_', ' ')}, budget {self.budget:.3g})"
        return f"{name} against {self.defense}" if self.defense else name

    @property
    def threat(self) -> Threat:
        answers, regime = ROUTES[self.route or "scores"]
        return Threat(budget=self.budget, answers=answers, regime=regime)

    @property
    def batch(self) -> Hashable:
        """Neighbours of one batch share a trained model, so one worker does them all."""
        if self.defense:
            return self.defense, self.seed
        return (self.budget, self.seed) if self.task == "steal" else self

    def key(self, context: Any) -> str:
        """Names this run among those of every audit. `context` is all else that decides it."""
        return record_id("audit", context, asdict(self))


@dataclass(frozen=True, eq=False)
class Outcome:
    run: Run
    record: Record
    # True edges among an inversion attack's top guesses: rows of (node, node, rank).
    found: Array | None = None
    cost: dict[str, float] = field(default_factory=dict)  # of the whole run, controls included

    @property
    def ok(self) -> bool:
        return self.record.status == "ok"
