"""The one unit of work, which audits and sweeps both make."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from graphward.core.records import record_id
from graphward.graph.labelled import Graph
from graphward.tasks.task import task_of
from graphward.tracks.experiment import Choice, Experiment, json_hash

_LARGEST_FAMILY = 32


@dataclass(frozen=True, eq=False)
class JobTarget:
    """The model that a job runs on. Without a recipe, it is the one that the engine was given."""

    graph: Graph = field(repr=False)
    device: str
    recipe: Choice | None = None
    seed: int = 0

    @cached_property
    def model_key(self) -> str:
        """Equal for jobs whose undefended target is the same model."""
        if self.recipe is None:
            return "given"
        graph, train = self.graph, self.graph.split.train
        taught = graph.inputs.derived(
            ("taught", graph.fingerprint),
            lambda: json_hash([train.tolist(), task_of(graph).level.truth(graph, train).tolist()]),
        )
        data = [graph.inputs.fingerprint, graph.classes, graph.is_benchmark, taught]
        return record_id(data, self.recipe.identity, self.seed, self.device.partition(":")[0])

    @property
    def subject_key(self) -> str:
        """Equal for jobs that also score on the same nodes, and so can share their controls."""
        return f"{self.model_key}-{self.graph.fingerprint}"


@dataclass(frozen=True, eq=False)
class Job:
    """An experiment on a target, and the id under which its record is kept."""

    id: str
    experiment: Experiment
    target: JobTarget

    @property
    def needs_target(self) -> bool:
        return self.experiment.track.create().needs_target(self.experiment)


def batches(jobs: Iterable[Job]) -> list[list[Job]]:
    """Jobs that one worker does together: those on one defended model, or of one family.

    A family's rounding depends on its members, so batches follow from the list of jobs alone.
    Neither the number of workers nor a restart then changes a record.
    """
    members: dict[Hashable, list[Job]] = {}
    counts: Counter[Hashable] = Counter()
    for job in jobs:
        experiment, key = job.experiment, job.target.subject_key
        place: Hashable = job.id
        if experiment.defense:
            place = key, experiment.defense, experiment.seed
        elif (family := experiment.track.create().family(experiment)) is not None:
            place = key, family, counts[key, family] // _LARGEST_FAMILY
            counts[key, family] += 1
        members.setdefault(place, []).append(job)
    return list(members.values())
