"""Attacks that recover the edges of the private graph."""

from graphward.core.methods import entry_maker

_entry = entry_maker(__name__)

METHODS = {
    "attributes": _entry("controls:Attributes", "No model: cosine similarity of features."),
    "prior": _entry("controls:Prior", "No model: feature similarity and equal labels."),
    "popularity": _entry("controls:Popularity", "No model: the product of two nodes' degrees."),
    "map": _entry("graphmi.attack:Map", "Descends the target's loss over a relaxed adjacency."),
    "graphmi": _entry(
        "graphmi.attack:GraphMi", "map with feature smoothness, a decoder and sampling."
    ),
    "graphmi-blackbox": _entry(
        "blackbox:GraphMiBlackBox", "GraphMI with gradients estimated from submitted graphs."
    ),
    "mcgra": _entry("mcgra:McGra", "Fits an adjacency to known labels and outputs."),
    "link-stealing": _entry("link_stealing:LinkStealing", "Similarity of two nodes' answers."),
    "linkteller": _entry("linkteller:LinkTeller", "How far one node's features move another."),
    "weights": _entry("weights.attack:Weights", "Reads edges from the weights, with no query."),
    "probe": _entry("probe:Probe", "Solves for the graph itself from feature probes."),
    "embeddings": _entry("embeddings:Embeddings", "Similarity of whitened embeddings."),
    "pair-scores": _entry(
        "pair_scores:FromPairScores", "A link predictor's links, from its scores or its lists."
    ),
}
# Kinds of model folder that this package writes, as "package.module:Class".
MODEL_KINDS: dict[str, str] = {}
