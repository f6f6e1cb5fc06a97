"""How much an audit of a link predictor tries. Budgets are queries for each node."""

from dataclasses import replace

from graphward.auditing.planning.scope import Named, Scope, guard, inversions, marks, private
from graphward.tracks.inversion.run import DEFAULT, QUICK

_FROM_LISTS = (
    *inversions("attributes", "popularity", "embeddings"),
    Named("inversion", "pair-scores", (("answers", "lists"),)),
)
_LIST_THIEF = ("distil", "labels")
_LIST_MARK = Named("ownership", "keyed", (("answers", "labels"),))
_QUICK = Scope(
    seeds=1,
    budgets=(8, 32, 80),  # embeddings of width 64 are completed exactly by the last
    further_budgets=(160, 320),
    curves=(("landmarks", "no_data"), _LIST_THIEF),  # short lists can teach more than long ones
    thieves=(("distil", "scores"),),
    inversions=(*_FROM_LISTS, *inversions("pair-scores")),
    inversion_seeds=1,
    limits=QUICK,
    side_limits=QUICK,
    defenses=(guard("top1"), guard("round")),
    marks=marks("keyed"),
    mark_thieves=(("landmarks", "scores"), _LIST_THIEF),
    without_scores={"inversions": _FROM_LISTS, "marks": (_LIST_MARK,)},
)
_STANDARD = replace(
    _QUICK,
    seeds=3,
    inversion_seeds=3,
    limits=DEFAULT,
    side_limits=DEFAULT,
    defenses=(*_QUICK.defenses, guard("noise"), *private("lapgraph", 8)),
)
_THOROUGH = replace(
    _STANDARD,
    seeds=5,
    budgets=(2, 8, 16, 32, 80),
    curves=(*_QUICK.curves, *_QUICK.thieves),
    thieves=(),
    inversion_seeds=5,
    defenses=(*_QUICK.defenses, guard("noise"), *private("lapgraph", 4, 8)),
    defense_seeds=3,
    marks=(*_QUICK.marks, _LIST_MARK, *marks("random-wm")),
)
LINK_EFFORTS = {"quick": _QUICK, "standard": _STANDARD, "thorough": _THOROUGH}
