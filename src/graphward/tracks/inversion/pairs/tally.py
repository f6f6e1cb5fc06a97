"""Count a stream of scores against fixed levels, by sorting it a buffer at a time."""

import numpy as np

from graphward.core.arrays import Array

STRIDE = 17  # a prime, so that it favours no row or column of a tile
_BUFFER = 2**20


class _Counter:
    def __init__(self, levels: Array) -> None:
        self.levels, self.total, self._held = levels, 0, 0
        self.above, self.tied = np.zeros((2, len(levels)), np.int64)
        self._waiting: list[Array] = []

    def add(self, values: Array) -> None:
        self._waiting.append(values)
        self._held += len(values)
        if self._held >= _BUFFER:
            self.flush()

    def flush(self) -> None:
        if not self._held:
            return
        values, self._waiting, self._held = np.concatenate(self._waiting), [], 0
        values.sort()
        reached = np.searchsorted(values, self.levels, side="right")
        level = np.flatnonzero(values[reached - 1] == self.levels)
        self.total += len(values) - int(np.searchsorted(values, np.float32(-np.inf), "right"))
        self.above += len(values) - reached
        self.tied[level] += reached[level] - np.searchsorted(values, self.levels[level])


class Tally:
    """For each group and each of the ascending `levels`, the scores above it and equal to it.

    Of the scores under `cut`, one in `STRIDE` is sorted and stands for the others.
    """

    def __init__(self, levels: Array, groups: int, cut: float | None = None) -> None:
        self.levels, self.cut, self.total = levels, cut, np.zeros(groups)
        self.above, self.tied = np.zeros((2, groups, len(levels)))
        self.thinned_to = 0
        self._counters = [(_Counter(levels), _Counter(levels)) for _ in range(groups)]
        self._seen = [0] * groups

    def add(self, group: int, values: Array) -> None:
        """Minus infinity marks an entry that does not count."""
        values, (whole, thinned) = values.ravel(), self._counters[group]
        if self.cut is None:
            whole.add(values)
            return
        whole.add(values[values >= self.cut])
        some = values[-self._seen[group] % STRIDE :: STRIDE]
        thinned.add(some[some < self.cut])
        self._seen[group] += len(values)
        self.total[group] += np.count_nonzero(values > -np.inf)

    def add_zeros(self, counts: Array) -> None:
        self.total += counts
        self.above += counts[:, None] * (self.levels < 0)
        self.tied += counts[:, None] * (self.levels == 0)

    def finish(self) -> None:
        for group, (whole, thinned) in enumerate(self._counters):
            whole.flush()
            thinned.flush()
            self.total[group] += whole.total if self.cut is None else 0
            weight = (self.total[group] - whole.total) / max(thinned.total, 1)
            self.above[group] += whole.above + weight * thinned.above
            self.tied[group] += whole.tied + weight * thinned.tied
            self.thinned_to += thinned.total
        self._counters = []
