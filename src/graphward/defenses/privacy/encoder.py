"""An edge-free encoder that makes up for the graph with nodes that look alike.

With few labels, an MLP learns more from a teacher that smooths over each node's nearest neighbours
in feature space. All of this reads features and labels only, so it spends no privacy.
"""

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.special import softmax

from graphward.core.arrays import Array, Features, unit_rows
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.engine.fitting import fit
from graphward.models.engine.network import Network
from graphward.models.engine.scaling import Scaling
from graphward.models.recipe import Recipe
from graphward.tasks.classes import balanced

_MOST_NODES = 6000  # of the training nodes, and as many of the others, that the teacher reads
_TOPICS = 64
_SHARPNESS = 2.0


def choosing_nodes(graph: Graph) -> Array:
    """The nodes on which settings are chosen."""
    return graph.split.validation if len(graph.split.validation) else graph.split.train


def lift(graph: Graph, predicted: Array) -> float:
    """How far predictions for `choosing_nodes` beat chance, in standard errors."""
    truth = graph.y[choosing_nodes(graph)]
    weights = balanced(truth, graph.classes)
    shares = weights.sum(axis=0) / weights.sum()
    gains = weights.sum(axis=1) * (predicted == truth) - weights.sum(axis=1) * shares[predicted]
    return float(gains.sum() / np.sqrt(np.square(weights).sum() / 4))


def _topics(x: Features, rng: Generator) -> Array:
    """Unit rows in the leading directions of the features. Rare words weigh more (TF-IDF)."""
    from sklearn.utils.extmath import randomized_svd

    x = Scaling.fit(x)(x)
    if sparse.issparse(x):
        rows = np.bincount(x.indices, minlength=x.shape[1])
        rarity = 1 + np.log((1 + x.shape[0]) / (1 + rows))
        x = unit_rows(x @ sparse.diags_array(rarity.astype(np.float32)))
    count, seed = min(_TOPICS, *x.shape), int(rng.integers(2**32))
    directions, sizes, _ = randomized_svd(x, count, n_iter=4, random_state=seed)
    return unit_rows(directions * sizes)


def _taught(x: Features, known: Array, neighbours: int, rng: Generator) -> Array:
    """Soft labels for every row of `x`, whose first rows have the weighted labels `known`."""
    from sklearn.linear_model import Ridge
    from sklearn.neighbors import kneighbors_graph

    topics = _topics(x, rng)
    nearest = kneighbors_graph(topics, min(neighbours, len(topics) - 1)).tocoo()
    smooth = Inputs(topics).with_edges(np.stack([nearest.row, nearest.col])).normalised
    topics = smooth @ (smooth @ topics)
    ridge = Ridge(alpha=topics.var(axis=0).sum() + 1e-6)
    ridge.fit(topics[: len(known)], known > 0, sample_weight=known.sum(axis=1))
    scores = ridge.predict(topics)
    return softmax(_SHARPNESS * scores / (scores.std() + 1e-12), axis=1)


def train_encoder(graph: Graph, recipe: Recipe, neighbours: int, rng: Generator) -> Network:
    """The better, on validation nodes, of an MLP trained on the labels and one also taught."""
    inputs, train = graph.inputs.without_edges(), graph.split.train
    recipe, answers = recipe.changed({"arch": "mlp"}), balanced(graph.y[train], graph.classes)
    candidates = [fit(recipe, inputs, train, answers, rng)]
    others = rng.permutation(np.setdiff1d(np.arange(inputs.nodes), train))[:_MOST_NODES]
    if neighbours and len(others):
        known = rng.permutation(len(train))[:_MOST_NODES]
        rows = inputs.x[np.concatenate([train[known], others])]
        taught = _taught(rows, answers[known], neighbours, rng)[len(known) :]
        nodes = np.concatenate([train, others])
        candidates.append(fit(recipe, inputs, nodes, np.concatenate([answers, taught]), rng))
    nodes = choosing_nodes(graph)
    return max(candidates, key=lambda own: lift(graph, own.logits(inputs, nodes).argmax(axis=1)))
