"""Find what a module remembers of a graph, in places that PyG does not know about."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor, nn

from graphward.graph.inputs import Inputs
from graphward.models.user.feed import Feed
from graphward.models.user.isolation import Slot, Snapshot, arrays_in, slots
from graphward.models.user.runner import ForwardError, Runner

# A cache is tested for with `is None`, with `hasattr` or `in`, or by a list's length.
Emptying = Literal["none", "remove"]


def _empty(slot: Slot, how: Emptying) -> None:
    if how == "none":
        slot.holder[slot.key] = None
    elif isinstance(slot.holder, list):
        slot.holder.clear()
    else:
        del slot.holder[slot.key]


def _filled(module: nn.Module) -> dict[str, Slot]:
    return {slot.path: slot for slot in slots(module) if arrays_in(slot.value)}


def empty_again(module: nn.Module, emptied: Mapping[str, Emptying]) -> None:
    for path, how in emptied.items():
        if slot := _filled(module).get(path):
            _empty(slot, how)


def _has_graph_size(slot: Slot, inputs: Inputs) -> bool:
    sizes = {size for item in arrays_in(slot.value) for size in item.shape}
    return inputs.nodes in sizes or max(sizes, default=0) >= inputs.edges.shape[1]


def _attempt(runner: Runner, feed: Feed) -> tuple[Tensor | None, set[str]]:
    """The scores unless the call fails, and the places that hold arrays after it."""
    filled: set[str] = set()
    runner.changed()
    try:
        scores = runner.scores(feed, before_restoring=lambda: filled.update(_filled(runner.module)))
    except ForwardError:
        return None, filled
    return scores, filled


@torch.no_grad()
def empty_caches(runner: Runner, inputs: Inputs) -> tuple[dict[str, Emptying], list[str]]:
    """Empty each place that a call refills, or that is graph-sized and changes no answer.

    Returns what was emptied, and the graph-sized places that the model cannot do without.
    """
    runner.place()
    module, feed = runner.module, runner.convention.feed(inputs)
    statistics = ("running_mean", "running_var", "num_batches_tracked")
    paths = [path for path in _filled(module) if not path.endswith(statistics)]
    if not paths:
        return {}, []
    reference, _ = _attempt(runner, feed)
    emptied: dict[str, Emptying] = {}
    needed = []
    ways: tuple[Emptying, ...] = ("none", "remove")
    # Last to first and then again, since one cache may guard or need another.
    for path in [*reversed(paths), *paths]:
        for how in ways:
            if (slot := _filled(module).get(path)) is None:
                break
            is_large, before = _has_graph_size(slot, inputs), Snapshot(module)
            if not is_large and path in needed:
                break
            _empty(slot, how)
            scores, filled = _attempt(runner, feed)
            if scores is not None:
                is_same = reference is not None and torch.allclose(scores, reference, 1e-4, 1e-5)
                if path in filled or (is_large and is_same):
                    emptied[path], reference = how, scores
                    break
            before.restore()
        else:
            needed.append(path)
    runner.changed()
    left = _filled(module)
    return emptied, sorted(path for path in left if _has_graph_size(left[path], inputs))
