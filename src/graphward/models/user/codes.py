"""Feature columns that a model reads as whole-number codes, such as the rows of an embedding.

An attack makes up real numbers. Its author would soon learn to send valid codes, so it is given
the nearest ones: a crash, or a change too small to be seen, would pass for a safe model.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from graphward.core.arrays import Array, Features, dense
from graphward.core.settings import Settings
from graphward.models.base import Edit

LARGEST_CODE = 2**24  # a 32-bit float holds every whole number up to it
_MOST_SEARCHED = 64  # columns that are tried one by one


class Codes(Settings):
    """The columns, and the least and the greatest value that the model takes in each."""

    columns: tuple[int, ...]
    low: tuple[int, ...]
    high: tuple[int, ...]

    def valid(self, x: Tensor) -> Tensor:
        columns = torch.tensor(self.columns, device=x.device)
        nearest = x[:, columns].round().clamp(x.new_tensor(self.low), x.new_tensor(self.high))
        return x.index_copy(1, columns, nearest)

    def noticeable(self, edit: Edit, x: Features) -> Edit:
        """The edit, in which a change that would round back moves to the next code instead."""
        columns, rows = list(self.columns), np.array(dense(edit.rows), dtype=np.float32)
        before = dense(x[edit.nodes])[:, columns]
        direction = np.sign(rows[:, columns] - before)
        old, new = (v.round().clip(self.low, self.high) for v in (before, rows[:, columns]))
        step = np.where((old + direction).clip(self.low, self.high) == old, -direction, direction)
        rows[:, columns] = np.where(new == old, old + step, new).clip(self.low, self.high)
        return Edit(edit.nodes, rows)


def whole_columns(x: Tensor) -> Array:
    return np.flatnonzero((x == x.round()).all(dim=0).cpu().numpy())


# The model's scores on some features, or None if it rejects them.
Trial = Callable[[Tensor], Tensor | None]


def _margin(accepts: Callable[[int], bool], most: int) -> int:
    """The greatest margin up to `most` that is accepted, given that 0 is."""
    if not accepts(1):
        return 0
    good, bad = (most, most) if accepts(most) else (1, most)
    while bad - good > 1:
        middle = min(2 * good, (good + bad) // 2)
        good, bad = (middle, bad) if accepts(middle) else (good, middle)
    return good


def find_codes(trial: Trial, x: Tensor, real: Tensor, are_integers: bool) -> Codes | None:
    """Try other values in the sample `x`, in the columns that are whole in the `real` features."""
    whole = whole_columns(real)
    low, high = (ends.numpy().astype(np.int64) for ends in torch.aminmax(real, dim=0))

    def scores(columns: Array, values: Array | Tensor) -> Tensor | None:
        changed = x.clone()
        changed[:, columns] = torch.as_tensor(values, dtype=x.dtype)
        return trial(changed)

    def rejecting(columns: Array) -> list[int]:
        others = (low[columns] - 1000, high[columns] + LARGEST_CODE, low[columns] + 0.5)
        if all(scores(columns, values) is not None for values in others):
            return []
        if len(columns) == 1 or len(whole) > _MOST_SEARCHED:
            return list(columns)
        return [column for half in np.array_split(columns, 2) for column in rejecting(half)]

    def is_seen(change: float) -> bool:
        before, after = trial(x), scores(whole, x[:, whole] + change)
        return before is None or after is None or not torch.equal(before, after)

    if not len(whole):
        return None
    is_rounded = are_integers or (not is_seen(0.25) and is_seen(1))
    columns = whole if is_rounded else np.array(rejecting(whole), dtype=np.int64)
    if not len(columns):
        return None
    # Past the graph's own range too, so that a valid code in another graph is never changed.
    for group in columns[:, None] if len(columns) <= _MOST_SEARCHED else [columns]:
        for ends, sign in ((low, -1), (high, 1)):

            def accepts(
                margin: int, at: Array = group, start: Array = ends, to: int = sign
            ) -> bool:
                return scores(at, start[at] + to * margin) is not None

            ends[group] += sign * _margin(accepts, LARGEST_CODE)
    return Codes(columns=columns.tolist(), low=low[columns].tolist(), high=high[columns].tolist())
