"""How much an audit tries, by the effort asked for and the size of the graph."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from graphward.attacks.inversion.influence import DEFAULT_QUERIES
from graphward.core.errors import unknown
from graphward.core.methods import work_of
from graphward.graph.inputs import Inputs
from graphward.tracks.experiment import Choice
from graphward.tracks.inversion.run import DEFAULT, QUICK, Limits


class Named(NamedTuple):
    """A method by name, so that only those that an audit uses are loaded."""

    kind: str
    name: str
    settings: tuple[tuple[str, Any], ...] = ()

    def choice(self) -> Choice:
        return Choice.of(self.kind, self.name, dict(self.settings))


Thief = tuple[str, str]  # an extraction attack, and its route


@dataclass(frozen=True, kw_only=True)
class Scope:
    seeds: int
    budgets: tuple[int, ...]  # queries
    curves: tuple[Thief, ...]  # tried at every budget
    thieves: tuple[Thief, ...]  # tried at the largest only
    inversions: tuple[Named, ...]
    inversion_seeds: int
    slow_inversions: tuple[Named, ...] = ()  # with one seed, and against no defense
    limits: Limits = DEFAULT
    side_limits: Limits = DEFAULT  # for every attack against a defense
    side_inversions: tuple[Named, ...] = ()  # which have those limits against no defense too
    defenses: tuple[Named, ...]
    defense_seeds: int = 1
    marks: tuple[Named, ...]


def _guard(method: str, **settings: float) -> Named:
    return Named("guards", method, tuple(settings.items()))


def _private(method: str, *epsilons: float) -> tuple[Named, ...]:
    return tuple(Named("privacy", method, (("epsilon", epsilon),)) for epsilon in epsilons)


def _inversions(*methods: str) -> tuple[Named, ...]:
    return tuple(Named("inversion", method) for method in methods)


def _marks(*methods: str) -> tuple[Named, ...]:
    return tuple(Named("ownership", method) for method in methods)


EVERY_BUDGET = (50, 100, 250, 500, 1000)
_QUICK = Scope(
    seeds=1,
    budgets=(50, 250, 1000),
    curves=(("kernel", "scores"), ("kernel", "labels")),
    thieves=(("mea0", "labels"), ("kernel", "features_only"), ("kernel", "no_data")),
    inversions=(
        *_inversions("attributes", "prior", "weights"),
        # The control knows the features, so the attacker who is compared with it does too.
        Named("inversion", "link-stealing", (("features", True),)),
        *_inversions("probe", "embeddings"),
    ),
    inversion_seeds=1,
    slow_inversions=_inversions("mcgra"),
    limits=QUICK,
    side_limits=QUICK,
    defenses=(_guard("top1"), _guard("round"), _guard("clip")),
    marks=(*_marks("keyed"), Named("ownership", "keyed", (("answers", "labels"),))),
)
_STANDARD = Scope(
    seeds=3,
    budgets=EVERY_BUDGET,
    curves=(*_QUICK.curves, ("mea0", "labels")),
    thieves=_QUICK.thieves[1:],
    inversions=_QUICK.inversions,
    inversion_seeds=3,
    slow_inversions=_inversions("linkteller", "graphmi", "mcgra"),
    side_inversions=_inversions("linkteller"),
    defenses=(
        *_QUICK.defenses,
        _guard("noise"),
        _guard("misinformation"),
        *_private("noisy-aggregation", 4),
        *_private("lapgraph", 8),
    ),
    marks=_QUICK.marks,
)
_THOROUGH = Scope(
    seeds=5,
    budgets=_STANDARD.budgets,
    curves=(*_STANDARD.curves, ("cega", "labels")),
    thieves=(
        *((attack, "labels") for attack in ("mea1", "mea2", "mea4", "realistic")),
        ("kernel", "features_only"),
        *((attack, "no_data") for attack in ("kernel", "dfea1", "dfea2", "dfea3")),
    ),
    inversions=(*_STANDARD.inversions, *_inversions("linkteller", "graphmi")),
    inversion_seeds=5,
    slow_inversions=_inversions("map", "mcgra"),
    defenses=(
        *(defense for defense in _STANDARD.defenses if defense.kind == "guards"),
        _guard("redirection"),
        *_private("noisy-aggregation", 1, 4, 8),
        *_private("lapgraph", 4, 8),
    ),
    defense_seeds=3,
    marks=(*_STANDARD.marks, *_marks("random-wm", "backdoor-wm", "survive-wm", "imperceptible-wm")),
)
EFFORTS = {"quick": _QUICK, "standard": _STANDARD, "thorough": _THOROUGH}
# In units of `load`. Cora is 1, a graph of 20 thousand nodes about 20, a million nodes 1,000.
_MEDIUM, LARGE = 8, 80
_SIDE_PROBES = 400
_QUICK_MESSAGES = 300_000_000  # through a user's module, in one attack: about 20 seconds
_FEW_PROBES = (
    "On a graph of this size, someone who probes through a guard gets few probes here. A guard "
    "may therefore look better than it would against a more patient attacker."
)


def check_effort(effort: str) -> None:
    if effort not in EFFORTS:
        raise unknown("effort", effort, EFFORTS)


def messages(inputs: Inputs) -> int:
    """In one layer: along each edge both ways, and from each node to itself."""
    return 2 * inputs.edges.shape[1] + inputs.nodes


def load(inputs: Inputs) -> float:
    """The arithmetic in one pass of a small GCN, against that of a graph of Cora's size."""
    return (16 * messages(inputs) + inputs.x.size) / 260_000


def _with_fewer_probes(scope: Scope, inputs: Inputs) -> Scope:
    """For a user's module, where a probe of a dense graph costs a pass over every edge."""
    probes = max(_QUICK_MESSAGES // messages(inputs), _SIDE_PROBES)
    limits = replace(QUICK, queries=min(probes * inputs.nodes, QUICK.queries or DEFAULT_QUERIES))
    return replace(scope, limits=limits, side_limits=limits)


def _reads_all_pairs(defense: Named) -> bool:
    return work_of(defense.choice().create(), 0).pair_readings > 0


def scope_for(effort: str, inputs: Inputs, *, is_module: bool = False) -> tuple[Scope, list[str]]:
    """What to try, and what the graph's size took from it. A thorough audit gives up nothing."""
    scope, size = EFFORTS[effort], load(inputs)
    if effort == "quick" and size >= _MEDIUM:
        scope = replace(scope, slow_inversions=())
        return _with_fewer_probes(scope, inputs) if is_module else scope, [_FEW_PROBES]
    if effort != "standard" or size < _MEDIUM:
        return scope, []
    fewer: dict[str, Any] = {
        "curves": _QUICK.curves,
        "thieves": _QUICK.thieves,
        "budgets": _QUICK.budgets,
    }
    sampling = replace(QUICK, queries=min(_SIDE_PROBES * inputs.nodes, DEFAULT_QUERIES))
    scope = replace(scope, **fewer, inversion_seeds=1, side_limits=sampling)
    cuts = [
        "The graph is large, so thieves have three budgets, and the edge attacks on defenses work "
        "on samples with fewer queries, as do the undefended figures beside them.",
        _FEW_PROBES,
    ]
    if size >= LARGE:
        quick = tuple(each for each in scope.defenses if not _reads_all_pairs(each))
        scope = replace(scope, slow_inversions=(), defenses=quick)
    return scope, cuts
