"""Graphs of two kinds of node, and the demo among them."""

import numpy as np

from graphward.core.arrays import Array, distinct
from graphward.core.seeds import stream
from graphward.graph.catalogue import DEMO_RECOMMENDER
from graphward.graph.inputs import typed_inputs
from graphward.graph.kinds import RelationKey
from graphward.graph.labelled import UNLABELLED, Graph, Split
from graphward.graph.notes import Notes


def bipartite_graph(
    name: str,
    relation: RelationKey,
    source_ids: Array,
    destination_ids: Array,
    sources: Array,
    destinations: Array,
    notes: Notes,
) -> Graph:
    """A graph without features or labels, from links that are numbered within each kind."""
    links = distinct(sources * len(destination_ids) + destinations)
    notes.count("edges_read", len(sources))
    notes.count("duplicate_edges", len(sources) - len(links), "Repeated edges dropped: {n}.")
    counts = {relation[0]: len(source_ids), relation[2]: len(destination_ids)}
    inputs = typed_inputs(counts, {relation: np.stack(np.divmod(links, len(destination_ids)))})
    none = np.arange(0)
    return Graph(
        name=name,
        inputs=inputs,
        y=np.full(inputs.nodes, UNLABELLED),
        class_names=(),
        ids=np.concatenate([source_ids, destination_ids]),
        split=Split(none, none, none, np.arange(inputs.nodes)),
        notes=tuple(notes.said),
        warnings=tuple(notes.warnings),
        counts=notes.counts,
    )


def demo_recommender() -> Graph:
    """300 users choose among 400 items, by six hidden tastes and by the items' popularity."""
    users, items, rng = 300, 400, stream(0, DEMO_RECOMMENDER)
    liking = rng.normal(size=(users, 6)) @ rng.normal(size=(6, items))
    liking += rng.normal(size=items) + rng.gumbel(size=(users, items))
    chosen = 10 + rng.poisson(10, users)
    sources, destinations = np.nonzero((-liking).argsort().argsort() < chosen[:, None])
    ids = [np.char.add(kind, np.arange(n).astype(str)) for kind, n in (("u", users), ("i", items))]
    relation = ("user", "likes", "item")
    return bipartite_graph(
        DEMO_RECOMMENDER, relation, ids[0], ids[1], sources, destinations, Notes()
    )
