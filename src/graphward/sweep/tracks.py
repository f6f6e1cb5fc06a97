"""Run cells through the same functions that the single commands call."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from graphward.core.errors import NotApplicableError
from graphward.core.records import Record, record_id
from graphward.graph.labelled import Graph
from graphward.sweep.cell import Cell
from graphward.targets.subject import Subject
from graphward.tracks.extraction import run as extraction
from graphward.tracks.target import run as training


@dataclass
class Bench:
    """What a worker keeps for the cells of one graph, target recipe and seed."""

    graph: Graph
    target: Subject | None = None
    target_cost: dict[str, float] = field(default_factory=dict)
    _defended: tuple[Any, Any] = (None, None)

    @property
    def subject(self) -> Subject:
        assert self.target is not None
        return self.target

    def defended(self, cell: Cell, make: Callable[[Any], Any]) -> Any:
        """The cell's defended model, made once for the cells that follow each other on it."""
        assert cell.defense is not None
        if self._defended[0] != cell.defense:
            self._defended = (cell.defense, make(cell.defense.create()))
        return self._defended[1]


def needs_target(cell: Cell) -> bool:
    """False for cells that train a private model in its place, or one with canaries."""
    return cell.track != "privacy" or not (cell.defense or cell.canaries)


def target_params(cell: Cell) -> dict[str, Any]:
    changed = cell.target.settings
    return {"target": cell.target.name, **({"target_settings": changed} if changed else {})}


def unscored(cell: Cell, cell_id: str, graph: Graph, reason: str, status: Any = "failed") -> Record:
    """The record of a cell whose track gave none."""
    params = cell.threat.params(len(graph.split.test)) if cell.threat else {}
    track = {"studies": "study", "privacy": "inversion" if cell.attack else "train"}
    return Record(
        id=cell_id,
        status=status,
        reason=reason,
        track="canaries" if cell.canaries else track.get(cell.track, cell.track),
        dataset=graph.name,
        method=cell.method,
        seed=cell.seed,
        params=params | target_params(cell),
    )


def _attack(cell: Cell) -> Any:
    assert cell.attack is not None
    return cell.attack.create()


def _guards(cell: Cell) -> list[Any]:
    return [guard.create() for guard in cell.guards]


def _guarded_extraction(bench: Bench, cell: Cell) -> Record:
    from graphward.tracks.extraction.guarded import guarded_extraction

    assert cell.threat is not None
    arguments = (_attack(cell), cell.threat, cell.seed, _guards(cell))
    return guarded_extraction(bench.subject, *arguments).record


def _honest_users(bench: Bench, cell: Cell) -> Record:
    from graphward.tracks.guards.honest import run_guards

    return run_guards(bench.subject, _guards(cell), cell.seed)


def _ownership(bench: Bench, cell: Cell) -> Record:
    from graphward.tracks.joint.run import run_joint
    from graphward.tracks.ownership.protect import run_protect

    protection = bench.defended(cell, lambda made: run_protect(bench.subject, made, cell.seed))
    if cell.threat is None:
        return protection.record
    return run_joint(protection, _attack(cell), cell.threat, cell.seed, guards=_guards(cell))


def _inversion(bench: Bench, cell: Cell) -> Record:
    from graphward.tracks.inversion.run import run_inversion

    return run_inversion(bench.subject, _attack(cell), cell.seed).record


def _privacy(bench: Bench, cell: Cell) -> Record:
    from graphward.tracks.privacy.canaries import run_canaries
    from graphward.tracks.privacy.run import run_private_training

    graph, recipe, seed = bench.graph, cell.target.create(), cell.seed
    if cell.canaries:
        mechanism = cell.defense.create() if cell.defense else None
        return run_canaries(graph, _attack(cell), mechanism, recipe, cell.canaries, seed)
    if cell.defense is None:
        if cell.attack is None:
            return training.training_record(bench.subject, seed, bench.target_cost)
        return _inversion(bench, cell)
    record, subject = bench.defended(
        cell, lambda made: run_private_training(graph, made, recipe, seed)
    )
    return _inversion(replace(bench, target=subject), cell) if cell.attack else record


def _study(bench: Bench, cell: Cell) -> Record:
    """One record for the whole curve, since a cell has one line."""
    from graphward.tracks.studies.run import run_study

    points = run_study(bench.subject, cell.study or "", cell.seed, _attack(cell))
    if points[0].status != "ok":
        return points[0]
    curve = [
        {key: point.params[key] for key in ("varied", "value")}
        | point.model_dump(include={"metrics", "controls", "cost", "details"})
        for point in points
    ]
    whole = {
        "params": {**bench.subject.params, "study": cell.study, "settings": _attack(cell).flat()},
        "metrics": {},
        "controls": {},
        "cost": {},
        "details": {"points": curve},
        "notes": list(dict.fromkeys(note for point in points for note in point.notes)),
    }
    return points[0].model_copy(update={**whole, "id": record_id([p.id for p in points])})


_RUN: dict[str, Callable[[Bench, Cell], Record]] = {
    "extraction": _guarded_extraction,
    "guards": _honest_users,
    "ownership": _ownership,
    "joint": _ownership,
    "inversion": _inversion,
    "privacy": _privacy,
    "studies": _study,
}


def _records(bench: Bench, cells: Mapping[str, Cell]) -> Iterator[tuple[str, Record]]:
    plain = {
        key: (_attack(cell), cell.threat, cell.seed)
        for key, cell in cells.items()
        if cell.track == "extraction" and cell.threat and not cell.guards
    }
    if plain:
        thefts = extraction.run_extractions(bench.subject, plain.values())
        yield from zip(plain, (theft.record for theft in thefts), strict=True)
    for key, cell in cells.items():
        if key not in plain:
            try:
                yield key, _RUN[cell.track](bench, cell)
            except NotApplicableError as error:
                yield key, unscored(cell, key, bench.graph, str(error), "not_applicable")


def run_cells(bench: Bench, cells: Mapping[str, Cell]) -> Iterator[tuple[str, Record]]:
    """Each cell's id and record, as they finish."""
    for key, record in _records(bench, cells):
        cost = dict(record.cost)
        if needs_target(cells[key]):
            cost["target_seconds"] = bench.target_cost["seconds"]
        yield key, record.model_copy(update={"cost": cost})
