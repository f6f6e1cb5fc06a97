"""The content of `summary.json`, which the report, the terminal and the gates all read.

Shares are fractions, and means over seeds. `spread` holds their sample deviations, and is empty
after one seed. A figure that was not measured is null, never zero.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

SCHEMA = 1
QUESTIONS = ("theft", "leakage", "defenses", "ownership")
# "unknown" stands wherever the evidence allows neither an alarm nor an all-clear.
Level = Literal["high", "moderate", "low", "unknown", "info"]


class SummaryModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True)


class GraphFacts(SummaryModel):
    name: str
    nodes: int
    edges: int
    features: int
    classes: int
    class_names: list[str]
    test_nodes: int


class Target(SummaryModel):
    description: str
    accuracy: float
    macro_f1: float
    kappa: float
    majority: float  # the accuracy of always giving the commonest true class
    spread: dict[str, float] = {}
    flagged_class: str | None = None  # of two classes, the one that the target gives less often
    flagged_nodes: int | None = None
    inconclusive: str | None = None  # why nothing can be concluded from this target


class Copy(SummaryModel):
    """One attack at one budget. `queries` is the budget."""

    attack: str | None = None
    route: str | None = None
    queries: int | None = None
    fidelity: float | None = None
    kappa: float | None = None
    flagged_overlap: float | None = None
    working_copy: bool | None = None
    majority: float | None = None
    independent: float | None = None
    independent_kappa: float | None = None
    agreement_by_class: list[float | None] = []
    spread: dict[str, float] = {}
    seeds: int | None = None


class Route(Copy):
    """The best attack at the largest budget, for one kind of access."""

    queries_to_copy: int | None = None  # the smallest budget tried that gave a working copy
    reason: str | None = None  # why there are no figures


class Theft(Route):
    scores: Route
    labels: Route
    no_data: Route
    points: list[Copy] = []


class PairFigures(SummaryModel):
    auc: float | None = None
    precision_at_edges: float | None = None
    tpr_at_fpr_001: float | None = None


class Exposure(PairFigures):
    """What one attack recovers, beside what the same pairs yield without the private edges."""

    attack: str | None = None
    attacker: str | None = None
    guesses: int | None = None  # how many top pairs `precision_at_edges` is over
    queries: int | None = None
    sampled: bool | None = None
    no_model: PairFigures = PairFigures()
    edge_free: PairFigures = PairFigures()
    auc_gain: float | None = None  # gains are over the stronger of the two controls
    precision_gain: float | None = None
    level: Level = "unknown"
    spread: dict[str, float] = {}
    intervals: dict[str, tuple[float, float]] = {}  # 95%, of the first seed's sampled figures
    seeds: int | None = None
    reason: str | None = None


class Leakage(PairFigures):
    """Each figure here is the highest of any attack that meets the model."""

    auc_gain: float | None = None
    precision_gain: float | None = None
    weights: Exposure
    outputs: Exposure
    probes: Exposure
    attacks: list[Exposure] = []
    exposed_edges: int | None = None
    shown_edges: list[tuple[str, str]] | None = None  # only with --show-edges


class Option(SummaryModel):
    """One defense: its cost, and what the best attack against it still achieves."""

    name: str
    kind: str
    description: str
    accuracy_drop: float | None = None
    macro_f1_drop: float | None = None
    theft_kappa: float | None = None
    weights: PairFigures = PairFigures()
    outputs: PairFigures = PairFigures()
    probes: PairFigures = PairFigures()
    intervals: dict[str, tuple[float, float]] = {}  # 95%, of each attacker's sampled precision
    blocks: list[str] = []  # attackers whose attacks cannot run at all against it
    removed: dict[str, float] = {}  # for each risk that was found, the share of it that goes
    benefit: float | None = None  # the mean of `removed`, in which a high risk counts twice
    affordable: bool | None = None
    command: str | None = None
    reason: str | None = None


class Defenses(SummaryModel):
    max_accuracy_drop: float
    undefended: Option
    options: list[Option] = []
    recommended: Option | None = None


class Proof(SummaryModel):
    """One ownership method against copies made from scores and from labels."""

    name: str
    accuracy_drop: float | None = None
    affordable: bool | None = None
    queries: int | None = None  # the thief's budget
    scores_p_value: float | None = None
    labels_p_value: float | None = None
    independent_p_value: float | None = None  # the control: a model that copied nothing
    null: str | None = None
    command: str | None = None
    reason: str | None = None


class Ownership(SummaryModel):
    provable: bool | None = None
    p_value: float | None = None
    best: Proof | None = None
    methods: list[Proof] = []


class Finding(SummaryModel):
    question: str
    level: Level
    headline: str
    sentences: list[str] = []
    command: str | None = None


class Unfinished(SummaryModel):
    question: str
    run: str
    reason: str


class GateResult(SummaryModel):
    condition: str
    failed: bool
    value: bool | int | float | None
    reason: str


class Summary(SummaryModel):
    schema_version: int = Field(default=SCHEMA, alias="schema")
    status: Literal["complete", "incomplete", "inconclusive"]
    effort: str
    seeds: list[int]
    graph: GraphFacts
    target: Target
    theft: Theft | None = None
    leakage: Leakage | None = None
    defenses: Defenses | None = None
    ownership: Ownership | None = None
    findings: list[Finding] = []
    gates: list[GateResult] = []
    failed: list[Unfinished] = []
    not_applicable: list[Unfinished] = []
    left_out: list[str] = []
    warnings: list[str] = []
    notes: list[str] = []
    cost: dict[str, float] = {}
    environment: dict[str, Any] = {}

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)
