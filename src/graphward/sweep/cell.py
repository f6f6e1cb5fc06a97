"""A cell: one run of one track, and the id under which its record is kept."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from graphward.access.threat import Threat
from graphward.core import registry
from graphward.core.records import record_id
from graphward.graph.labelled import Graph
from graphward.models.recipe import Recipe
from graphward.sweep.own_code import source_hashes
from graphward.sweep.sections import Track
from graphward.tracks.extraction.run import is_batched

TARGET = "target"


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Source:
    """Where a graph comes from: a data set's name or a path, and how to read it."""

    path: str
    options: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Choice:
    """A method, or the target's recipe, in a form that any worker can make again."""

    kind: str  # one of the registry's kinds, or TARGET
    reference: str  # a registered name, a FILE.py:CLASS or an architecture
    name: str  # as records give it
    changes: str  # JSON: the settings that are not the defaults
    identity: str  # changes with the settings and with an outside method's code
    code: str  # changes with that code alone
    batch: str | None  # equal for attacks whose surrogates can train side by side
    grid: str | None = None  # JSON: the settings to search, or those that were searched

    @classmethod
    def of(
        cls, kind: str, reference: str, settings: Mapping[str, Any], grid: str | None = None
    ) -> "Choice":
        default, made = _create(kind, reference, {}), _create(kind, reference, settings)
        defaults = default.flat()
        changes = {key: value for key, value in made.flat().items() if value != defaults.get(key)}
        if kind == TARGET:
            name, facts = made.arch, {"settings": made.flat()}
        else:
            name, facts = registry.name_of(made), registry.identity(made)
            facts["files"] = source_hashes(type(made))
        code = _hash({**facts, "settings": None})
        written = json.dumps(changes, sort_keys=True)
        batch = _hash(made.recipe.flat()) if is_batched(made) else None
        return cls(kind, reference, name, written, _hash(facts), code, batch, grid)

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(self.changes)

    def changed(self, settings: Mapping[str, Any], grid: str | None = None) -> "Choice":
        return Choice.of(self.kind, self.reference, {**self.settings, **settings}, grid)

    def create(self) -> Any:
        return _create(self.kind, self.reference, self.settings)


def _create(kind: str, reference: str, settings: Mapping[str, Any]) -> Any:
    if kind == TARGET:
        return Recipe().changed({"arch": reference, **settings})
    return registry.create(kind, reference, settings)


@dataclass(frozen=True, kw_only=True)
class Cell:
    track: Track
    source: Source
    seed: int
    target: Choice
    defense: Choice | None = None  # a mark of ownership, or a private training
    guards: tuple[Choice, ...] = ()
    attack: Choice | None = None
    threat: Threat | None = None
    study: str | None = None
    canaries: int = 0
    # Trials of a search run on a graph that stands in for the real one. See search.py.
    stand_in: Literal["validation", "drawn_edges"] | None = None

    def choices(self) -> Iterator[Choice]:
        return filter(None, (self.target, self.defense, *self.guards, self.attack))

    @property
    def method(self) -> str:
        leading = self.attack or self.defense
        guards = "+".join(guard.name for guard in self.guards)
        return self.study or (leading.name if leading else guards or self.target.name)


@dataclass(frozen=True, eq=False)
class Planned:
    """A cell with the graph that it runs on, which settles its id."""

    cell: Cell
    graph: Graph = field(repr=False)
    device: str

    @cached_property
    def slot(self) -> str:
        """The cell's place in a table. A newer record for the same place replaces the older."""
        cell, methods = self.cell, []
        for choice in cell.choices():
            searched = json.loads(choice.grid or "{}")
            fixed = {key: value for key, value in choice.settings.items() if key not in searched}
            methods.append([choice.kind, choice.name, fixed, bool(searched)])
        threat = asdict(cell.threat) if cell.threat else None
        rest = (cell.seed, threat, cell.study, cell.canaries, cell.stand_in)
        return _hash([cell.track, self.graph.name, methods, *rest])

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The version of each thing that may change under an unchanged name."""
        graph = f"{self.cell.stand_in or 'graph'} {self.graph.name}"
        code = {f"{choice.kind} {choice.name}": choice.code for choice in self.cell.choices()}
        return {graph: self.graph.fingerprint, **code}

    @cached_property
    def id(self) -> str:
        identities = [choice.identity for choice in self.cell.choices()]
        return record_id(self.slot, self.inputs, identities, self.device.partition(":")[0])

    @cached_property
    def target_key(self) -> str:
        """Equal for cells whose undefended target is the same model."""
        graph, train = self.graph, self.graph.split.train
        taught = graph.inputs.derived(
            ("taught", graph.fingerprint), lambda: _hash([train.tolist(), graph.y[train].tolist()])
        )
        data = [graph.inputs.fingerprint, graph.classes, graph.is_benchmark, taught]
        cell = self.cell
        return record_id(data, cell.target.identity, cell.seed, self.device.partition(":")[0])

    @property
    def subject_key(self) -> str:
        """Equal for cells that also score on the same nodes, and so can share their controls."""
        return f"{self.target_key}-{self.graph.fingerprint}"
