"""Training that protects edges."""

from graphward.core.methods import Entry

METHODS = {
    "gradient-noise": Entry(
        f"{__name__}.gradient_noise:GradientNoise",
        "Clipped, noised gradients. Its epsilon is nominal, and does not protect edges.",
        ("DP-SGD",),
    ),
    "edgerand": Entry(
        f"{__name__}.noised_graph:EdgeRand", "Randomised response on every pair of nodes."
    ),
    "lapgraph": Entry(
        f"{__name__}.noised_graph:LapGraph", "Laplace noise on every pair, keeping the top ones."
    ),
    "noisy-aggregation": Entry(
        f"{__name__}.aggregation:NoisyAggregation",
        "An edge-free encoder, corrected by noised counts of neighbours' classes.",
    ),
}
# Kinds of model folder that this package writes, as "package.module:Class".
MODEL_KINDS = {
    "noised-graph": f"{__name__}.noised_graph:NoisedGraph",
    "noised-sums": f"{__name__}.noised_sums:NoisedSums",
}
