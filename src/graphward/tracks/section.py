"""What a spec may say to a track: one kind of section each, whose lists are its axes."""

from collections.abc import Mapping
from itertools import product
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt

from graphward.graph.options import ReadOptions
from graphward.tracks.experiment import Choice

NONE = "none"
Axes = dict[str, list[Any]]  # fields of an experiment, each with the values that it takes


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list) else [value]


def combinations(axes: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


AXIS = (BeforeValidator(listed), Field(min_length=1))
Names = Annotated[list[str], *AXIS]
Numbers = Annotated[list[float], *AXIS]


class Chooser(Protocol):
    """Turns a section's names into choices, with the settings that the section gives them."""

    track: str

    def methods(self, kind: str, names: list[str], **more_axes: list[Any]) -> list[Choice]:
        """One choice for each combination of each method's settings."""


class GraphTable(ReadOptions):
    model_config = ConfigDict(strict=True)

    path: str


def _as_table(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    datasets: Annotated[list[Annotated[GraphTable, BeforeValidator(_as_table)]], *AXIS]
    archs: Names = ["gcn"]
    seeds: Annotated[list[NonNegativeInt], *AXIS] = [0]
    settings: dict[str, dict[str, Any]] = {}
    search: dict[str, dict[str, Any]] = {}

    def axes(self, chooser: Chooser) -> Axes:
        """What varies beside the graph, the target and the seed: here, the track's settings."""
        return {"track": chooser.methods("tracks", [chooser.track])}
