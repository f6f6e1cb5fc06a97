"""The cells of one section: the product of its lists."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from graphward.access.threat import DEFAULT_BUDGET, Threat
from graphward.core import registry
from graphward.core.errors import InputError, unknown
from graphward.core.user_code import names_a_file
from graphward.graph import catalogue
from graphward.models.recipe import ARCHITECTURES
from graphward.sweep import sections
from graphward.sweep.cell import TARGET, Cell, Choice, Source

NONE = "none"


def combinations(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _axes(table: Mapping[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    """A table of settings under dotted names, each with its list of values."""
    axes = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            axes.update(_axes(value, f"{prefix}{name}."))
        elif value == []:
            raise InputError(f"The setting {prefix}{name} has no value. Give it at least one.")
        else:
            axes[prefix + name] = sections.listed(value)
    return axes


class Product:
    def __init__(self, track: sections.Track, section: sections.Section, folder: Path) -> None:
        self.track, self.section, self.folder = track, section, folder
        self._spellings: dict[str, list[str]] = {}  # of each method that the section lists

    def _located(self, path: str) -> Path:
        """A path is taken from the spec's folder, or else from the working one."""
        given = Path(path).expanduser()
        return (self.folder / given if (self.folder / given).exists() else given).absolute()

    def _code(self, reference: str) -> str:
        file, _, name = reference.rpartition(":")
        return f"{self._located(file).resolve()}:{name}" if file else reference

    def _source(self, table: sections.GraphTable) -> Source:
        options = table.model_dump(exclude={"path"}, exclude_none=True)
        if table.preprocess:
            options["preprocess"] = self._code(table.preprocess)
        path, name = self._located(table.path), catalogue.canonical_name(table.path)
        is_own = any(path.glob("[eE]dge*")) if name else bool(table.path) and path.exists()
        if not is_own and name is None:
            problem = unknown("data set", table.path, catalogue.NAMES)
            raise InputError(f"{problem} No file or folder has that path either.")
        return Source(str(path if is_own else name), tuple(options.items()))

    def _own(self, tables: Mapping[str, Any], spellings: list[str]) -> dict[str, list[Any]]:
        folded = [spelling.casefold() for spelling in spellings]
        own = [_axes(table) for key, table in tables.items() if key.casefold() in folded]
        return {name: values for axes in own for name, values in axes.items()}

    def _choices(self, kind: str, given: str, **more_axes: list[Any]) -> list[Choice]:
        """One choice for each combination of a method's settings."""
        if kind == TARGET:
            if (reference := given.casefold()) not in ARCHITECTURES:
                raise unknown("architecture", given, ARCHITECTURES)
            spellings = [TARGET]
        else:
            is_file = names_a_file(given)
            reference = self._code(given) if is_file else registry.canonical_name(kind, given)
            spellings = [reference.rpartition(":")[2], given]
        self._spellings.setdefault(spellings[0], []).extend(spellings)
        axes = self._own(self.section.settings, spellings)
        grid = self._own(self.section.search, spellings)
        for name in (axes.keys() & more_axes.keys()) | ({*axes, *more_axes} & grid.keys()):
            raise InputError(f"The {name} of {spellings[0]} is given twice. Keep one.")
        choices = [Choice.of(kind, reference, s) for s in combinations({**more_axes, **axes})]
        for choice, candidate in product(choices, combinations(grid)):
            choice.changed(candidate)
        return [replace(choice, grid=json.dumps(grid)) for choice in choices] if grid else choices

    def _all(self, kind: str, names: list[str]) -> list[Choice]:
        return [choice for name in names for choice in self._choices(kind, name)]

    def _stacks(self, stacks: list[list[str]]) -> list[tuple[Choice, ...]]:
        return [
            chosen
            for stack in stacks
            for chosen in product(*(self._choices("guards", n) for n in stack if n != NONE))
        ]

    def _threats(self, section: sections.Extraction) -> list[Threat]:
        if section.budgets and section.queries:
            raise InputError("It has both budgets and queries. Keep one.")
        axes = {
            "regime": section.regimes,
            "x_ratio": section.x_ratios,
            "a_ratio": section.a_ratios,
            "answers": section.answers,
            "budget": None if section.queries else section.budgets or [DEFAULT_BUDGET],
            "queries": section.queries,
        }
        given: dict[str, list[Any]] = {name: values for name, values in axes.items() if values}
        threats = [Threat(**fields) for fields in combinations(given)]
        # Equal shares are one threat, whichever way they were written.
        return [
            replace(t, regime="both", x_ratio=t.ratios[0], a_ratio=t.ratios[1]) for t in threats
        ]

    def _privacy_axes(self, section: sections.Privacy) -> dict[str, list[Any]]:
        if section.canaries and not section.attacks:
            raise InputError("Canaries need an attack that guesses them. Add attacks.")
        epsilons = {"epsilon": section.epsilons} if section.epsilons else {}
        mechanisms: list[Choice | None] = []
        for name in section.mechanisms:
            mechanisms += [None] if name == NONE else self._choices("privacy", name, **epsilons)
        attacks = self._all("inversion", section.attacks or [])
        if section.canaries:
            return {"defense": mechanisms, "attack": attacks, "canaries": [section.canaries]}
        return {"defense": mechanisms, "attack": [None, *attacks]}

    def _track_axes(self) -> dict[str, list[Any]]:
        section = self.section
        if isinstance(section, sections.Privacy):
            return self._privacy_axes(section)
        if isinstance(section, sections.Inversion):
            return {"attack": self._all("inversion", section.attacks)}
        if isinstance(section, sections.Studies):
            from graphward.tracks.studies.run import STUDIES

            for name in set(section.studies) - set(STUDIES):
                raise unknown("study", name, STUDIES)
            return {"study": section.studies, "attack": self._choices("inversion", "graphmi")}
        axes: dict[str, list[Any]] = {}
        if isinstance(section, sections.Ownership | sections.Joint):
            axes["defense"] = self._all("ownership", section.defenses)
        if isinstance(section, sections.Guards | sections.Extraction):
            axes["guards"] = self._stacks(section.guards)
        if isinstance(section, sections.Extraction):
            axes["attack"] = self._all("extraction", section.attacks)
            axes["threat"] = self._threats(section)
        return axes

    def cells(self) -> Iterator[Cell]:
        section = self.section
        axes: dict[str, list[Any]] = {
            "source": [self._source(table) for table in section.datasets],
            "target": self._all(TARGET, section.archs),
            "seed": section.seeds,
            **self._track_axes(),
        }
        known = {name.casefold() for names in self._spellings.values() for name in names}
        for key in (*section.settings, *section.search):
            if key.casefold() not in known:
                raise unknown("method to set", key, self._spellings)
        for fields in combinations(axes):
            yield Cell(track=self.track, **fields)
