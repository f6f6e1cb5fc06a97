"""The nodes and relations that an attack can measure, where only one type is answered for."""

from typing import TypeVar

import numpy as np
from numpy.random import Generator

from graphward.access.view import InversionView
from graphward.attacks.inversion.scores import PairScores
from graphward.core.arrays import Array, Features
from graphward.core.errors import NotApplicableError
from graphward.graph.kinds import Kinds

Scores = TypeVar("Scores", bound=PairScores)


def comparable_features(x: Features, kinds: Kinds | None) -> Features:
    """Types of equal width share their columns, or no two types could ever look alike."""
    return x if kinds is None else kinds.left_aligned(x, by_width=True)


def lookup_order(view: InversionView, rng: Generator) -> Array:
    """The nodes that can be looked up, in random order."""
    if (kinds := view.kinds) is None:
        return rng.permutation(view.nodes)
    if not any(r.key[0] == r.key[2] == kinds.labelled for r in kinds.relations):
        raise NotApplicableError(
            f"The method compares the answers at both ends of an edge, and no relation joins two "
            f"nodes of the type {kinds.labelled!r}, the only one that is answered for."
        )
    return rng.permutation(np.flatnonzero(kinds.is_answered))


def probe_order(view: InversionView, rng: Generator) -> Array:
    """The nodes whose features can be pushed, and that may neighbour an answered one.

    Other types come first: an edge to one of them shows only when that end is probed.
    """
    if (kinds := view.kinds) is None:
        return rng.permutation(view.nodes)
    is_near = kinds.joined()[kinds.names.index(str(kinds.labelled))]
    can_move = np.array([bool(kind.columns) and not kind.is_integer for kind in kinds.types])
    nodes = rng.permutation(np.flatnonzero((is_near & can_move)[kinds.type_of]))
    if not len(nodes):
        raise NotApplicableError(
            f"The method changes the features of a neighbour of the type {kinds.labelled!r}, and "
            "none has features that can be changed."
        )
    return nodes[np.argsort(kinds.is_answered[nodes], kind="stable")]


def reaching(scores: Scores, kinds: Kinds | None, nodes: Array) -> Scores:
    """Claim only the relations that join the labelled type to a type among `nodes`."""
    if kinds is not None:
        ends = [{kinds.labelled, kinds.names[at]} for at in np.unique(kinds.type_of[nodes])]
        scores.relations = tuple(r.key for r in kinds.relations if set(r.key[::2]) in ends)
    return scores
