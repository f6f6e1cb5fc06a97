"""The privately trained model that an experiment's attack meets."""

from graphward.core.cache import Cached
from graphward.core.records import Record
from graphward.targets.subject import Subject
from graphward.tracks.experiment import Experiment
from graphward.tracks.privacy.run import run_private_training
from graphward.tracks.workspace import Workspace

_PRIVATE = Cached[tuple[Record, Subject]]("private training")


def private_training(experiment: Experiment, workspace: Workspace) -> tuple[Record, Subject]:
    graph, seed = workspace.graph, experiment.seed
    return workspace.defended(
        _PRIVATE, experiment, lambda made: run_private_training(graph, made, workspace.recipe, seed)
    )


def attacked(experiment: Experiment, workspace: Workspace) -> Subject:
    if experiment.defense is None:
        return workspace.subject
    private = private_training(experiment, workspace)[1]
    return private.served_like(workspace.trained) if workspace.trained else private
