"""The edge list: its two ends, its weights and its other values."""

import numpy as np

from graphward.core.arrays import Array
from graphward.core.errors import InputError
from graphward.graph.inputs import GivenEdges
from graphward.graph.notes import Notes
from graphward.graph.tables import words
from graphward.graph.tables.cells import check_finite, read_numbers
from graphward.graph.tables.table import RawTable


def choose_ends(table: RawTable, notes: Notes) -> tuple[int, int]:
    """The source and target columns: by their names, else the first two."""
    free = [c for c in table.positions if not table.is_row_index(c)]
    if len(free) < 2:
        raise InputError(
            f"{table.path} has one column, and an edge list needs two: the source and the target. "
            "Separate them with a comma, a semicolon, a tab or a space."
        )
    candidates = [(table.named(words.SOURCE), table.named(words.TARGET))]
    candidates += [(table.named([one]), table.named([two])) for one, two in words.NUMBERED_ENDS]
    # `from_account` and `to_account`, but not `start_time` and `end_time`.
    worded = {c: set(words.parts(table.name(c))) - {"start", "end"} for c in free}
    sources, targets = (
        [c for c in free if worded[c] & set(kind)] for kind in (words.SOURCE, words.TARGET)
    )
    with_id = [[c for c in side if "id" in worded[c]] for side in (sources, targets)]
    candidates += [(with_id[0], with_id[1]), (sources, targets)]
    candidates.insert(0, (table.named(["source", "src"]), table.named(["target", "dst"])))
    for sources, targets in candidates:
        if len(sources) == len(targets) == 1 and sources != targets:
            return sources[0], targets[0]
    aside = table.named([*words.WEIGHT, "id", "edgeid", "index"])
    rest = [column for column in free if column not in aside]
    source, target = (rest if len(rest) >= 2 else free)[:2]
    if table.names:
        notes.say(f"Edges run from column {table.name(source)!r} to {table.name(target)!r}.")
    return source, target


def read_edges(table: RawTable, ends: tuple[int, int], index: Array, notes: Notes) -> GivenEdges:
    """The edges with their values, sorted so that the order of the rows does not matter."""
    others = [c for c in table.positions if c not in ends and not table.is_row_index(c)]
    weights = [c for c in table.named(words.WEIGHT) if c in others][:1]
    numeric = {}
    for column in others:
        numbers, other = read_numbers(table, column)
        is_value = np.mean(other) <= 0.5 and not np.isnan(numbers).all()
        if column in weights or (is_value and not words.names_an_id(table.name(column))):
            numeric[column] = numbers, other
    if table.names is None and len(others) == 1:
        weights = list(numeric)
    values = {c: _values(table, c, *numeric[c], c in weights, notes) for c in numeric}
    order = np.lexsort((*values.values(), index[0] * (index.max() + 1) + index[1]))
    weight = values.pop(weights[0]) if weights else None
    attributes = np.stack(list(values.values()), axis=1) if values else None
    if weights:
        notes.say(f"Column {table.name(weights[0])!r} reaches your own model as edge_weight.")
    if values:
        hint = "" if weights else " Name a column 'weight' to pass it as edge_weight."
        notes.say(
            f"Edge columns passed to your own model as edge_attr: {table.listing(values)}.{hint}"
        )
    if ignored := [column for column in others if column not in numeric]:
        notes.say(f"Edge columns left out, since they hold text or ids: {table.listing(ignored)}.")
    return GivenEdges(index, weight, attributes).select(order)


def _values(
    table: RawTable, column: int, numbers: Array, other: Array, is_weight: bool, notes: Notes
) -> Array:
    check_finite(table, column, numbers)
    empty = np.isnan(numbers)
    if (wrong := empty if is_weight else other).any():
        row = int(np.argmax(wrong))
        raise InputError(
            f"{table.place(column, row)}: {str(table.columns[column].iloc[row])!r} is not a "
            "number. Give the edge one, or remove the column."
        )
    if empty.any():
        sentence = f"Empty edge values set to 0: {{n}}, in column {table.name(column)!r}."
        notes.count("filled_edge_cells", empty.sum(), sentence)
    return np.where(empty, 0, numbers).astype(np.float32)
