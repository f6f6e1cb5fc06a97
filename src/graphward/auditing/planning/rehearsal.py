"""The steps of the fourth question: mark the model, steal it, and test the copy."""

from collections.abc import Iterator, Sequence
from typing import Any

from graphward.auditing.planning.effort import Scope
from graphward.auditing.steps import Step, thief
from graphward.tracks.experiment import track


def rehearsals(scope: Scope, budgets: Sequence[int], seed: int) -> Iterator[Step]:
    joint = track("joint", removals=())
    for mark in scope.marks:
        place: dict[str, Any] = {"question": "ownership", "seed": seed, "defense": mark.choice()}
        yield Step(track=track("ownership"), **place)
        for route in ("scores", "labels"):
            yield Step(track=joint, **thief("kernel", route, budgets[-1]), **place)
        yield Step(track=track("verify"), **place)
