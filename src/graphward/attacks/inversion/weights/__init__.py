"""Read edges from a model's weights, with no query."""

from graphward.attacks.inversion.weights.attack import Weights

__all__ = ["Weights"]
