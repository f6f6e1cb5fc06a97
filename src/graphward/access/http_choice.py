"""Keeps to one answer among a model's outputs, from request to request."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from graphward.access.http_tensors import Declared, MalformedError, Output, as_rows
from graphward.core.arrays import Array

Names = tuple[str, ...]  # one output, or several that are the columns of one answer
Rows = Mapping[str, Array]  # (rows, width) values, by the output's name
EVIDENCE_ROWS = 32  # answers to collect, where there are as many, before values decide


def listed(tensors: Iterable[Declared]) -> str:
    return ", ".join(map(str, tensors)) or "no output"


class OutputChoice:
    """The outputs to request and to read. What makes an output the answer is the caller's rule.

    Args:
        declared: The outputs in the model's metadata.
        names: Those that the user or the metadata has settled on, if any.
        rule: Otherwise picks from the first answers, and gives nothing where doubt is left.
    """

    def __init__(
        self, declared: Sequence[Declared], names: Names, rule: Callable[[Rows], Names]
    ) -> None:
        self.offered = {item.name: item for item in declared}
        self.names = self.requested = names
        self._rule = rule

    @property
    def unread(self) -> list[Declared]:
        return [item for name, item in self.offered.items() if name not in self.names]

    def rows(self, outputs: Sequence[Output], count: int) -> Rows:
        """The chosen outputs of one answer or, before the choice, all with `count` rows."""
        for item in outputs:
            described = Declared(name=item.name, datatype=item.datatype, shape=item.shape)
            self.offered.setdefault(item.name, described)
        if missing := set(self.names) - {item.name for item in outputs}:
            raise MalformedError(f"it holds {listed(outputs)}, and no output {min(missing)}")
        wanted = [item for item in outputs if item.name in self.names or not self.names]
        found = {item.name: rows for item in wanted if (rows := as_rows(item, count)) is not None}
        if len(found) < max(len(self.names), 1):
            raise MalformedError(
                f"it holds {listed(wanted)}, where {count} labels or rows of scores are needed"
            )
        return found

    def settle(self, answers: Sequence[Rows]) -> bool:
        """Whether the choice is made, by now or by these answers."""
        if not self.names:
            found = {name: _joined(answers, name) for name in answers[0]}
            self.names = tuple(found) if len(found) == 1 else self._rule(found)
            self.requested = self.names if len(self.offered) > 1 else ()
        return bool(self.names)

    def values(self, answers: Sequence[Rows]) -> Array:
        """The chosen outputs of consecutive answers, as one table."""
        return np.hstack([_joined(answers, name) for name in self.names])


def _joined(answers: Sequence[Rows], name: str) -> Array:
    forms = {
        (part[name].shape[1], part[name].dtype.kind) if name in part else () for part in answers
    }
    if len(forms) > 1:
        raise MalformedError(f"{name} changes its shape or type from one answer to the next")
    return np.concatenate([part[name] for part in answers])
