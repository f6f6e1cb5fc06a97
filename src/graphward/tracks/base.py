"""The contract of a track."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple

from graphward.core.arrays import Array
from graphward.core.methods import Method
from graphward.core.records import Record
from graphward.tracks.experiment import Experiment
from graphward.tracks.section import Section
from graphward.tracks.workspace import Workspace


class Result(NamedTuple):
    """A record, and rows that only the graph's owner may see, which stay out of it."""

    record: Record
    private_rows: Array | None = None


class Track(Method):
    """A kind of experiment, with its scores and controls. Its fields are its settings.

    A spec names it as a section, by an entry point in `graphward.tracks` or as FILE.py:CLASS.

    Attributes:
        section: The keys that a spec may give it. The default takes `datasets`, `archs`, `seeds`
            and `settings`.

    Example:
        >>> class Confidence(Track):
        ...     def run(self, experiment, workspace):
        ...         answers = workspace.subject.service.lookup(workspace.graph.split.test)
        ...         sureness = answers.max(axis=1).mean()
        ...         return workspace.record(experiment, metrics={"confidence": sureness})
    """

    section: ClassVar[type[Section] | None] = Section  # None where no spec can name the track

    @abstractmethod
    def run(self, experiment: Experiment, workspace: Workspace) -> Record | Result:
        """Run one experiment, or raise `NotApplicableError`.

        Args:
            experiment: The seed, and the methods that are tried.
            workspace: The graph and the target.

        Returns:
            The record, as `workspace.record` makes it.
        """

    def needs_target(self, experiment: Experiment) -> bool:
        """False where `experiment` trains another model in the target's place."""
        return not (experiment.defense and experiment.defense.kind == "privacy")

    def family(self, experiment: Experiment) -> Hashable:
        """Equal for each `experiment` that `run_together` can do at once, or None."""
        return None

    def run_together(
        self, experiments: Sequence[Experiment], workspace: Workspace
    ) -> Sequence[Record | Result]:
        """What `run` gives for each of `experiments`, of one family, in `workspace`."""
        return [self.run(experiment, workspace) for experiment in experiments]

    def heading(self, experiment: Experiment) -> dict[str, Any]:
        """The `track` and the `method` that the record of `experiment` names."""
        return {"track": experiment.track.name, "method": experiment.method}
