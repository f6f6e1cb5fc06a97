"""The answers to many edits, held as the few rows that each moves, and found in few passes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise, tee
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from graphward.core import device
from graphward.core.arrays import Array, digest, stack_rows
from graphward.graph.inputs import Inputs
from graphward.models.base import Edit, Model, Reach, WhiteBox

_WINDOW_ENTRIES = 2**24  # of the edits that are read ahead, or of their answers if all rows move
_WINDOW_EDITS = 512
_REMEMBERED_ENTRIES = 30_000_000


class Patches(NamedTuple):
    """One array for each of some edits: `base`, but for that edit's run of `nodes` and `rows`."""

    base: Array
    nodes: Array
    rows: Array
    starts: Array  # of each edit's run, and then the end of the last

    @classmethod
    def of(cls, whole: Array) -> Self:
        """One array that shares nothing with others."""
        return cls(whole, np.zeros(0, np.int64), whole[:0], np.zeros(2, np.int64))

    def each(self) -> Iterator[tuple[Array, Array]]:
        return ((self.nodes[a:b], self.rows[a:b]) for a, b in pairwise(self.starts.tolist()))

    def wholes(self) -> Iterator[Array]:
        for nodes, rows in self.each():
            whole = self.base.copy(order="K") if len(nodes) else self.base
            if len(nodes):
                whole[nodes] = rows
            yield whole


def row_by_row(function: Callable[[Array], Array], given: Iterable[Patches]) -> Iterator[Patches]:
    """Apply a function that treats each row on its own, and only once to a base that recurs."""
    last = None
    for patches in given:
        if patches.base is not last:
            last, base = patches.base, function(patches.base)
        rows = function(patches.rows) if len(patches.rows) else base[:0]
        yield patches._replace(base=base, rows=rows)


def differing(values: Array, others: Array) -> Array:
    """The rows that are not the same in both."""
    is_unequal = values != others
    if values.shape[1] > 32 or not is_unequal.flags.c_contiguous:
        return np.flatnonzero(is_unequal.any(axis=1))
    entries = np.flatnonzero(is_unequal) // values.shape[1]  # `any` is slow along a short last axis
    return entries[np.diff(entries, prepend=-1) > 0]


def changes_from(usual: Array, given: Iterable[Patches]) -> Iterator[tuple[Array, Array]]:
    """For each edit, the sorted nodes whose rows are other than `usual`, and those rows."""
    last = None
    for patches in given:
        if patches.base is not last:
            last, off = patches.base, differing(patches.base, usual)
        if len(off):
            for whole in patches.wholes():
                moved = off if whole is last else differing(whole, usual)
                yield moved, whole[moved]
            continue
        kept = differing(patches.rows, usual[patches.nodes])
        starts = np.searchsorted(kept, patches.starts)
        yield from Patches(usual, patches.nodes[kept], patches.rows[kept], starts).each()


def _windows(edits: Iterable[Edit], answers: int) -> Iterator[list[Edit]]:
    window, entries = list[Edit](), 0
    for edit in edits:
        window.append(edit)
        entries += max(answers, edit.rows.size)
        if len(window) == _WINDOW_EDITS or entries >= _WINDOW_ENTRIES:
            yield window
            window, entries = [], 0
    if window:
        yield window


def _reached(window: list[Edit], reach: Reach) -> list[Array]:
    """For each edit, the nodes whose answers it can move."""
    starts = np.cumsum([0, *(len(edit.nodes) for edit in window)], dtype=np.int32)
    nodes = np.concatenate([edit.nodes for edit in window], dtype=np.int32)
    shape = len(window), reach.graph.nodes
    found = sparse.csr_array((np.ones(len(nodes), np.float32), nodes, starts), shape)
    for _ in range(reach.hops):
        found = found @ reach.graph.normalised
        found.data[:] = 1
    return np.split(found.indices, found.indptr[1:-1])


class _Pass(NamedTuple):
    """Edits of one window that can move no node in common, and so can be made at once."""

    window: list[Edit]
    reached: dict[int, Array | None]  # by the edit's place in the window

    def edit(self) -> Edit:
        edits = [self.window[place] for place in self.reached]
        if len(edits) == 1:
            return edits[0]
        return Edit(np.concatenate([e.nodes for e in edits]), stack_rows([e.rows for e in edits]))


def _passes(window: list[Edit], reach: Reach | None) -> list[_Pass]:
    """Each edit joins the first pass that has room for it."""
    if reach is None or len(window) == 1:
        return [_Pass(window, {place: None}) for place in range(len(window))]
    passes, is_taken = list[_Pass](), np.zeros((reach.graph.nodes, len(window)), dtype=bool)
    for place, nodes in enumerate(_reached(window, reach)):
        number = len(passes)
        if 2 * len(nodes) < len(is_taken):
            number = int(is_taken[nodes, : number + 1].any(axis=0).argmin())
        if number == len(passes):
            passes.append(_Pass(window, {}))
        passes[number].reached[place], is_taken[nodes, number] = nodes, True
    return passes


def _shared_out(shared: _Pass, moved: Array, nodes: int) -> list[Array] | None:
    """The moved nodes of each edit, or None if one moved that no edit should reach."""
    if len(shared.reached) == 1:
        return [moved]
    mover = np.full(nodes, -1)
    for place, reached in shared.reached.items():
        mover[reached] = place
    movers = mover[moved]
    return None if (movers < 0).any() else [moved[movers == place] for place in shared.reached]


def edited_patches(model: Model, inputs: Inputs, edits: Iterable[Edit]) -> Iterator[Patches]:
    """What `model.edited_logits` gives. Edits are read ahead, and far-apart ones share a pass."""
    edits = iter(edits)
    if len(first := list(islice(edits, 2))) < 2:
        yield from map(Patches.of, model.edited_logits(inputs, first))
        return
    windows = _windows(chain(first, edits), inputs.nodes * model.classes)
    inner, widened = model.narrowed() or (model, None)
    found = _patches(inner, inputs, windows, _memory_for(model, inputs))
    yield from row_by_row(widened, found) if widened else found


class _Memory:
    """The answers to windows of edits, which an audit repeats for each guard."""

    def __init__(self) -> None:
        self.known, self._room = dict[str, Patches](), _REMEMBERED_ENTRIES

    def keep(self, key: str, patches: Patches) -> None:
        if (size := patches.rows.size + 2 * patches.nodes.size) <= self._room:
            self.known[key] = patches._replace(base=patches.rows[:0])
            self._room -= size


# Kept apart from the models, which must hold nothing of a graph.
_memories: WeakKeyDictionary[Model, _Memory] = WeakKeyDictionary()


def _memory_for(model: Model, inputs: Inputs) -> _Memory | None:
    """None for a model that may answer at random, and where hashing the features takes long."""
    is_fixed = isinstance(model, WhiteBox) or model.reach(inputs) is not None
    is_worthwhile = is_fixed and inputs.x.size <= _WINDOW_ENTRIES
    return _memories.setdefault(model, _Memory()) if is_worthwhile else None


def _key_of(window: list[Edit], inputs: Inputs) -> str:
    graph = inputs.fingerprint, inputs.extra_digests, device.current()
    return digest(*graph, *chain.from_iterable(window))


def _patches(
    model: Model, inputs: Inputs, windows: Iterable[list[Edit]], memory: _Memory | None
) -> Iterator[Patches]:
    reach = model.reach(inputs)

    def plan(window: list[Edit]) -> tuple[str, list[_Pass]]:
        key = _key_of(window, inputs) if memory else ""
        return key, [] if memory and key in memory.known else _passes(window, reach)

    planned, asked = tee(map(plan, windows))
    unchanged = Edit(np.zeros(1, np.int64), inputs.x[:1])
    joined = (shared.edit() for _, passes in asked for shared in passes)
    answers = model.edited_logits(inputs, chain([unchanged], joined))
    base = next(answers)
    for key, passes in planned:
        if memory and not passes:
            yield memory.known[key]._replace(base=base)
            continue
        found: dict[int, tuple[Array, Array]] = {}
        for shared, logits in zip(passes, answers, strict=False):
            parts = _shared_out(shared, differing(logits, base), inputs.nodes)
            for at, place in enumerate(shared.reached):
                if parts is None:
                    [logits] = model.edited_logits(inputs, [shared.window[place]])
                moved = differing(logits, base) if parts is None else parts[at]
                found[place] = moved, logits[moved]
        nodes, rows = zip(*(found[place] for place in sorted(found)), strict=True)
        starts = np.cumsum([0, *map(len, nodes)])
        patches = Patches(base, np.concatenate(nodes), np.concatenate(rows), starts)
        if memory:
            memory.keep(key, patches)
        yield patches
