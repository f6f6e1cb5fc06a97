"""What a spec may say: one kind of section for each track, whose lists are its axes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveInt


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    return value if isinstance(value, list) else [value]


_AXIS = (BeforeValidator(listed), Field(min_length=1))
Names = Annotated[list[str], *_AXIS]
Numbers = Annotated[list[float], *_AXIS]
Stacks = Annotated[list[Annotated[list[str], BeforeValidator(listed)]], *_AXIS]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class GraphTable(Table):
    path: str
    id_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    preprocess: str | None = None


def _as_table(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Section(Table):
    datasets: Annotated[list[Annotated[GraphTable, BeforeValidator(_as_table)]], *_AXIS]
    archs: Names = ["gcn"]
    seeds: Annotated[list[NonNegativeInt], *_AXIS] = [0]
    settings: dict[str, dict[str, Any]] = {}
    search: dict[str, dict[str, Any]] = {}


class Extraction(Section):
    attacks: Names
    regimes: Names = ["both"]
    x_ratios: Numbers | None = None
    a_ratios: Numbers | None = None
    budgets: Numbers | None = None
    queries: Annotated[list[PositiveInt], *_AXIS] | None = None
    answers: Names = ["scores"]
    guards: Stacks = [[]]


class Ownership(Section):
    defenses: Names


class Joint(Extraction):
    defenses: Names


class Guards(Section):
    guards: Stacks


class Inversion(Section):
    attacks: Names


class Privacy(Section):
    mechanisms: Names
    epsilons: Numbers | None = None
    attacks: Names | None = None
    canaries: NonNegativeInt = 0


class Studies(Section):
    studies: Names


Track = Literal["extraction", "ownership", "joint", "guards", "inversion", "privacy", "studies"]
SECTIONS: dict[Track, type[Section]] = {
    "extraction": Extraction,
    "ownership": Ownership,
    "joint": Joint,
    "guards": Guards,
    "inversion": Inversion,
    "privacy": Privacy,
    "studies": Studies,
}
