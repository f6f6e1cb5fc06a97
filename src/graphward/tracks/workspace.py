"""What the experiments on one graph and one target share."""

from collections.abc import Callable
from typing import Any, TypeVar

from graphward.core import registry
from graphward.core.cache import Cached, new_cache
from graphward.core.records import Record, record_id
from graphward.graph.labelled import Graph
from graphward.models.recipe import Recipe
from graphward.targets.subject import Subject
from graphward.tracks.experiment import Choice, Experiment

T = TypeVar("T")


class Workspace:
    """The graph and the target that a track runs on. Treat both as read-only.

    Args:
        graph: The whole truth: `inputs` (features and edges), `y`, `split` and `name`.
        target: The target itself, or the recipe by which it is trained on first need.
    """

    def __init__(self, graph: Graph, target: Subject | Choice) -> None:
        self.graph, self._target = graph, target
        self.trained: Subject | None = target if isinstance(target, Subject) else None
        self.training_cost: dict[str, float] = {}
        self._defense: tuple[Choice, int] | None = None
        self._defended = new_cache()

    @property
    def subject(self) -> Subject:
        """The undefended target: its `model`, and the `service` that answers for it."""
        assert self.trained is not None
        return self.trained

    @property
    def recipe(self) -> Recipe:
        """How to train a model like the target."""
        return self._target.recipe if isinstance(self._target, Subject) else self._target.create()

    @property
    def target_params(self) -> dict[str, Any]:
        """How records name the target."""
        if isinstance(self._target, Subject):
            return self._target.params
        changed = self._target.settings
        return {"target": self._target.name, **({"target_settings": changed} if changed else {})}

    def defended(self, kind: Cached[T], experiment: Experiment, make: Callable[[Any], T]) -> T:
        """What `make` builds from the experiment's defense. Only the last is kept, being large."""
        defense = experiment.defense
        assert defense is not None
        if self._defense != (defense, experiment.seed):
            self._defense, self._defended = (defense, experiment.seed), new_cache()
        return kind.get(self._defended, (), lambda: make(defense.create()))

    def record(self, experiment: Experiment, **fields: Any) -> Record:
        """The record of an experiment, from `fields` such as `metrics`, `controls` and `notes`."""
        track, threat = experiment.track.create(), experiment.threat
        params = (threat.params(len(self.graph.split.test)) if threat else {}) | self.target_params
        target = self.trained and self.trained.identity
        methods = [registry.identity(track), *(each.identity for each in experiment.choices())]
        heading = {
            "id": record_id(self.graph.fingerprint, target, methods, params, experiment.seed),
            "dataset": self.graph.name,
            "seed": experiment.seed,
            "params": params,
        }
        return Record(**heading | track.heading(experiment) | fields)
