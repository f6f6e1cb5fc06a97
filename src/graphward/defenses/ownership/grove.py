"""A fingerprint: copies made from a model's embeddings stay close to them, and others do not."""

import warnings
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from graphward.core.arrays import Array
from graphward.core.errors import NotApplicableError
from graphward.core.seeds import draw_seed
from graphward.defenses.ownership.base import (
    NO_SIGN,
    Evidence,
    Independents,
    Marked,
    Null,
    Owner,
    OwnershipDefense,
)
from graphward.defenses.ownership.key import Key
from graphward.defenses.ownership.secret import Secret
from graphward.defenses.ownership.suspect import Suspect
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import Model
from graphward.models.engine.fitting import Supervision, fit_many
from graphward.models.engine.sparse import tensor
from graphward.models.engine.trainer import Trainer
from graphward.models.recipe import Architecture, Recipe
from graphward.tasks.classes import balanced

_ARCHITECTURES: tuple[Architecture, ...] = ("gcn", "sage", "gin")
_STEALING_QUERIES = 1000
_STEALING_EPOCHS = 100
_ROUNDING = 1e-6  # of a mean squared distance, in units of the embeddings' variance


def steal_embeddings(
    recipe: Recipe,
    inputs: Inputs,
    nodes: Array,
    embeddings: Array,
    classes: int,
    rngs: list[Generator],
) -> list[Model]:
    """Surrogates whose embeddings are regressed on the given ones. Their last layer is unused."""
    trainer = Trainer(recipe.changed({"dropout": 0}), inputs, nodes, classes, rngs)
    wanted = tensor(embeddings, np.float32).unsqueeze(1)
    for _ in range(_STEALING_EPOCHS):
        errors = (trainer.forward().hidden[-1] - wanted).square()
        trainer.step(errors.sum() / len(nodes))
    return list(trainer.models())


def _distances(embeddings: Array, arrays: Mapping[str, Array]) -> Array:
    return np.square((embeddings - arrays["embeddings"]) / arrays["spread"])


def _share_like_copies(embeddings: Array, arrays: Mapping[str, Array]) -> float:
    """The share of nodes that the key's classifier takes for a surrogate's."""
    hidden = _distances(embeddings, arrays) @ arrays["weights.0"] + arrays["bias.0"]
    hidden = np.tanh(hidden) if arrays["is_tanh"][0] else np.maximum(hidden, 0)
    return float((hidden @ arrays["weights.1"] + arrays["bias.1"] > 0).mean())


class Grove(OwnershipDefense):
    """Recognises a copy by how close its embeddings are to the model's, which stays unchanged.

    Waheed, Duddu and Asokan (S&P 2024).

    Attributes:
        models: So many surrogates and independent models of each architecture train the classifier.
            One more of each gives its error rates.
        nodes: The most validation nodes whose embeddings are compared.
        folds: With 2 or more, cross-validation chooses the classifier's width and activation.
    """

    null: ClassVar[Null | None] = "independently trained models"
    trainings: ClassVar[float] = 20.0

    models: int = Field(default=2, ge=1, le=32)
    nodes: int = Field(default=200, ge=10, le=10_000)
    folds: int = Field(default=0, ge=0, le=10)

    def _examples(self, owner: Owner, nodes: Array, rng: Generator) -> Array:
        """Embeddings as (independent or surrogate, model, architecture, node, width)."""
        graph, inputs, count = owner.graph, owner.graph.inputs, self.models + 1
        asked = np.setdiff1d(np.concatenate([graph.split.pool, graph.split.train]), nodes)
        asked = np.sort(rng.permutation(asked)[:_STEALING_QUERIES])
        stolen, train = owner.model.embeddings(inputs, asked), graph.split.train
        answers, examples = balanced(graph.y[train], graph.classes), []
        for arch in _ARCHITECTURES:
            recipe = Recipe(arch=arch, hidden=stolen.shape[1])
            supervisions = [Supervision(train, answers, own) for own in rng.spawn(count)]
            kinds = (
                fit_many(recipe, inputs, supervisions),
                steal_embeddings(recipe, inputs, asked, stolen, graph.classes, rng.spawn(count)),
            )
            examples.append([[model.embeddings(inputs, nodes) for model in kind] for kind in kinds])
        return np.moveaxis(np.array(examples), 0, 2)

    def _classifier(self, distances: Array, rng: Generator) -> dict[str, Array]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.model_selection import GridSearchCV
        from sklearn.neural_network import MLPClassifier

        x = distances.reshape(-1, distances.shape[-1])
        y, seed = np.arange(len(x)) >= len(x) // 2, draw_seed(rng) % 2**32
        mlp = MLPClassifier((64,), max_iter=300, learning_rate_init=0.01, random_state=seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            if self.folds < 2:
                mlp.fit(x, y)
            else:
                grid = {"hidden_layer_sizes": [(64,), (128,)], "activation": ["relu", "tanh"]}
                mlp = GridSearchCV(mlp, grid, cv=self.folds).fit(x, y).best_estimator_
        arrays = {"is_tanh": np.array([mlp.activation == "tanh"])}
        for layer, (weights, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
            arrays |= {f"weights.{layer}": weights, f"bias.{layer}": bias}
        return arrays

    def protect(self, owner: Owner, secret: Secret) -> Marked:
        graph, rng = owner.graph, secret.rng("training")
        nodes = rng.permutation(graph.split.validation)[: self.nodes]
        if not len(nodes):
            raise NotApplicableError("The method needs validation nodes.")
        embeddings = owner.model.embeddings(graph.inputs, nodes)
        spread = np.array([max(float(embeddings.std()), 1e-12)])
        arrays = {"nodes": nodes, "embeddings": embeddings, "spread": spread}
        examples = self._examples(owner, nodes, rng)
        arrays |= self._classifier(_distances(examples[:, 1:], arrays), rng)
        accused = [
            [_share_like_copies(one, arrays) > NO_SIGN for one in kind] for kind in examples[:, 0]
        ]
        rates = np.mean(accused, axis=1)
        metrics = {"false_positive_rate": rates[0], "false_negative_rate": 1 - rates[1]}
        note = f"The error rates are over {len(accused[0])} unseen models of each kind."
        return Marked(owner.model, arrays, metrics, [note])

    def verify(
        self, key: Key, suspect: Suspect, graph: Graph, independents: Independents
    ) -> Evidence:
        nodes, width = key.arrays["nodes"], key.arrays["embeddings"].shape[1]
        embeddings = suspect.embed(nodes)
        if embeddings.shape[1] != width:
            raise NotApplicableError(
                f"The suspect's embeddings have width {embeddings.shape[1]}, and the key's {width}."
            )
        share = _share_like_copies(embeddings, key.arrays)
        nulls = independents(
            width, lambda own: _share_like_copies(own.embeddings(graph.inputs, nodes), key.arrays)
        )
        distance = _distances(embeddings, key.arrays).mean()
        closeness = np.inf if distance < _ROUNDING else -float(np.log(distance))
        return Evidence(share, max(share, NO_SIGN), np.maximum(nulls, NO_SIGN), closeness=closeness)
