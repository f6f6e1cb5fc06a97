"""95% intervals for the figures of a finite test set."""

from graphward.core.arrays import Array
from graphward.tasks.agreement import confusion

Interval = tuple[float, float]


def share_interval(hits: int, count: int) -> Interval:
    """Wilson's interval, which keeps a width where all or none are hits."""
    from scipy.stats import binomtest  # slow to import

    low, high = binomtest(int(hits), int(count)).proportion_ci(method="wilson")
    return float(low), float(high)


def agreement_intervals(target: Array, copy: Array, classes: int) -> dict[str, Interval]:
    """Of fidelity, and of κ, which is fidelity rescaled by the agreement that chance gives."""
    counts = confusion(target, copy, classes)
    low, high = share_interval(counts.trace(), len(target))
    room = 1 - counts.sum(axis=0) @ counts.sum(axis=1) / len(target) ** 2
    kappa = [max(1 - (1 - end) / room, -1.0) for end in (low, high)] if room else [0.0, 1.0]
    return {"fidelity": (low, high), "kappa": (float(kappa[0]), float(kappa[1]))}
