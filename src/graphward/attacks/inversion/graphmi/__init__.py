"""GraphMI and MAP, and the descent over a relaxed adjacency that other attacks share."""

from graphward.attacks.inversion.graphmi.attack import GraphMi, Map

__all__ = ["GraphMi", "Map"]
