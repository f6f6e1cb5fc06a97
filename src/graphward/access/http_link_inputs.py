"""Which of a link predictor's inputs take the ends of pairs, and which the length of a list."""

import re
from collections.abc import Mapping, Sequence

from graphward.access.http_inputs import Roles, as_integers
from graphward.access.http_tensors import Declared
from graphward.core.arrays import Array

_NAMES = {
    "k": r"(top_?)?[kn]|limit|count|num_\w+",
    "pairs": r"(\w+_)?pairs?|edge_label_index",
    "source": r"(source|src|user|customer|from|head)s?",
    "destination": r"(destination|dest|dst|target|item|product|movie|candidate|to|tail)s?",
}
ROLES = tuple(_NAMES)
_SUFFIX = r"(_?(node_?)?(ids?|index|idx|nodes?))?(__\d+)?"
_TAKEN = {"pairs": ("source", "destination", "pairs"), "sources": ("source", "k")}


def scores_pairs(roles: Roles) -> bool:
    return "pairs" in roles or {"source", "destination"} <= roles.keys()


def gives_lists(roles: Roles) -> bool:
    return "source" in roles and ("k" in roles or not scores_pairs(roles))


def names_links(declared: Sequence[Declared]) -> bool:
    """Whether these can only be the inputs of a link predictor."""
    roles = matched(declared, {}, None, ())
    return scores_pairs(roles) or len(roles) > 1


def assumed(named: Mapping[str, str], takes: str | None, ids: Array) -> Roles:
    """The inputs of a model that declares none. By default it scores pairs."""
    usual = ("source", "k") if takes == "sources" else ("source", "destination")
    datatype = "BYTES" if as_integers(ids) is None else "INT64"
    return {
        role: Declared(name=named.get(role, role), datatype="INT64" if role == "k" else datatype)
        for role in named or usual
    }


def matched(
    declared: Sequence[Declared], named: Mapping[str, str], takes: str | None, kinds: Sequence[str]
) -> Roles:
    """Roles by `--input`, by the two kinds' names, then by usual names. Empty if in doubt."""
    rest = {item.name: item for item in declared}
    if not set(named.values()) <= rest.keys():
        return {}
    roles = {role: rest.pop(name) for role, name in named.items()}
    own = zip(("source", "destination"), (re.escape(kind) + "s?" for kind in kinds), strict=False)
    for role, pattern in (*own, *_NAMES.items()):
        fitting = [name for name in rest if re.fullmatch(f"({pattern}){_SUFFIX}", name, re.I)]
        if role not in roles and len(fitting) == 1:
            roles[role] = rest.pop(fitting[0])
    if takes == "sources" and "source" not in roles and len(rest) == 1:
        roles["source"] = rest.popitem()[1]
    if takes in _TAKEN:
        roles = {role: item for role, item in roles.items() if role in _TAKEN[takes]}
    is_usable = scores_pairs(roles) or (takes != "pairs" and gives_lists(roles))
    return roles if is_usable and (named or not rest) else {}
