"""What an extraction attacker knows, is answered, and may spend."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Literal

from graphward.core.errors import InputError, unknown

REGIMES = {"both": (1.0, 1.0), "x_only": (1.0, 0.0), "a_only": (0.0, 1.0), "data_free": (0.0, 0.0)}
DEFAULT_BUDGET = 0.25


class _Unstated(str):
    """A default that can be told from the same word given."""


BY_TASK: str = _Unstated("both")  # for links it means x_only


@dataclass(frozen=True, kw_only=True)
class Threat:
    """`queries` stands in for `budget`, and each ratio for the regime's own."""

    budget: float | None = None
    queries: int | None = None
    regime: str = BY_TASK
    x_ratio: float | None = None
    a_ratio: float | None = None
    answers: Literal["scores", "labels"] = "scores"

    def __post_init__(self) -> None:
        if self.regime not in REGIMES:
            raise unknown("regime", self.regime, REGIMES)
        if self.answers not in ("scores", "labels"):
            raise unknown("kind of answers", self.answers, ("scores", "labels"))
        if self.budget is not None and self.queries is not None:
            raise InputError("Both a budget and a count of queries were given. Give one.")
        for name, value in (("budget", self.budget), ("count of queries", self.queries)):
            if value is not None and not (isfinite(value) and value > 0):
                raise InputError(f"The {name} is {value}. Use a number above zero.")
        for name, value in zip(("x_ratio", "a_ratio"), self.ratios, strict=True):
            if not 0 <= value <= 1:
                raise InputError(f"The {name} is {value}. Use a share from 0 to 1.")

    def or_regime(self, default: str) -> "Threat":
        """With the task's own regime, unless one was stated."""
        return replace(self, regime=default) if isinstance(self.regime, _Unstated) else self

    def by_shares(self) -> "Threat":
        """Equal shares are one threat, whichever way they were written."""
        return replace(self, regime="both", x_ratio=self.ratios[0], a_ratio=self.ratios[1])

    @property
    def ratios(self) -> tuple[float, float]:
        x_ratio, a_ratio = REGIMES[self.regime]
        return (
            x_ratio if self.x_ratio is None else float(self.x_ratio),
            a_ratio if self.a_ratio is None else float(self.a_ratio),
        )

    def allowance(self, test_nodes: int) -> int:
        """The number of answers that may be asked for."""
        return self.queries or max(1, round((self.budget or DEFAULT_BUDGET) * test_nodes))

    def params(self, test_nodes: int) -> dict[str, Any]:
        x_ratio, a_ratio = self.ratios
        regimes = [name for name, ratios in REGIMES.items() if ratios == self.ratios]
        budget = self.queries / test_nodes if self.queries else self.budget or DEFAULT_BUDGET
        return {
            "budget": float(budget),
            "queries": self.allowance(test_nodes),
            "regime": regimes[0] if regimes else "partial",
            "x_ratio": x_ratio,
            "a_ratio": a_ratio,
            "answers": self.answers,
        }
