"""Carry out one run, by calling its track. What several runs need is built once and kept."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from graphward.auditing.findings.exposed import with_true_edges
from graphward.auditing.findings.target import score_target
from graphward.auditing.planning.remote import Remembering
from graphward.auditing.runs import Outcome, Run, attacker_of
from graphward.core import registry
from graphward.core.records import Record
from graphward.core.seeds import stream
from graphward.models.engine.fitting import fit
from graphward.targets.subject import Subject, default_subject
from graphward.tasks.classes import balanced
from graphward.tracks.extraction.guarded import best_attack_against
from graphward.tracks.extraction.run import run_extraction
from graphward.tracks.guards.honest import run_guards
from graphward.tracks.guards.setup import guard_params, guarded
from graphward.tracks.inversion.run import DEFAULT, run_inversion
from graphward.tracks.joint.run import run_joint
from graphward.tracks.ownership.protect import run_protect
from graphward.tracks.privacy.run import run_private_training
from graphward.tracks.verify.run import run_verify

_INNOCENT_LABELS = 5000
_TRACKS = {
    "score": "target",
    "steal": "extraction",
    "invert": "inversion",
    "accuse": "joint",
    "acquit": "verify",
    "guards": "guards",
    "privacy": "train",
    "ownership": "ownership",
}


class Workbench:
    def __init__(self, subject: Subject, seed: int, *, is_default: bool) -> None:
        """Where the target is the default one, each seed trains its own, as other commands do."""
        self.first_seed, self.is_default = seed, is_default
        self._server = Remembering(subject) if subject.model is None else None
        self._subjects = {seed: replace(subject, service=self._server) if self._server else subject}
        self._defended: dict[Any, Any] = {}

    def subject(self, seed: int) -> Subject:
        first = self._subjects[self.first_seed]
        if self.is_default and seed not in self._subjects:
            self._subjects[seed] = default_subject(first.graph, first.recipe, seed)
        return self._subjects.get(seed, first)

    def server_fault(self) -> str | None:
        return self._server.fault if self._server else None

    def without_result(
        self, run: Run, status: Literal["failed", "not_applicable"], reason: str
    ) -> Outcome:
        subject = self.subject(self.first_seed)
        kind = run.defense.kind if run.defense and run.task == "defend" else run.task
        threat = run.threat.params(len(subject.graph.split.test)) if run.route else {}
        record = Record(
            id=run.key(subject.fingerprint),
            status=status,
            reason=reason,
            track=_TRACKS[kind],
            dataset=subject.graph.name,
            method=run.method,
            seed=run.seed,
            params={**threat, **subject.params},
        )
        return Outcome(run, record)

    def perform(self, run: Run) -> Outcome:
        if run.task == "invert":
            return self._invert(run)
        tasks = {
            "score": lambda run: score_target(self.subject(run.seed), run.seed),
            "steal": self._steal,
            "defend": self._defend,
            "accuse": self._accuse,
            "acquit": self._acquit,
        }
        return Outcome(run, tasks[run.task](run))

    def _defense(self, run: Run) -> Any:
        """A list of guards, a private training's record and subject, or a `Protection`."""
        assert run.defense is not None
        if run.batch not in self._defended:
            subject, kind = self.subject(run.seed), run.defense.kind
            method = registry.create(kind, run.defense.method, dict(run.defense.settings))
            self._defended.clear()  # runs come in batches, and a defended model can be large
            made: Any = [method]
            if kind == "privacy":
                made = run_private_training(subject.graph, method, subject.recipe, run.seed)
            elif kind == "ownership":
                made = run_protect(subject, method, run.seed)
            self._defended[run.batch] = made
        return self._defended[run.batch]

    def _attacked(self, run: Run) -> tuple[Subject, list[Any]]:
        """The subject that an attack meets, and the guards in front of it."""
        if run.defense is None:
            return self.subject(run.seed), []
        if run.defense.kind == "privacy":
            return self._defense(run)[1], []
        return self.subject(run.seed), self._defense(run)

    def _defend(self, run: Run) -> Record:
        assert run.defense is not None
        made = self._defense(run)
        if run.defense.kind == "guards":
            return run_guards(self.subject(run.seed), made, run.seed)
        return made[0] if run.defense.kind == "privacy" else made.record

    def _steal(self, run: Run) -> Record:
        subject, guards = self._attacked(run)
        if run.defense:
            return best_attack_against(subject, guards, run.threat, run.seed).record
        attack = registry.create("extraction", run.method)
        return run_extraction(subject, attack, run.threat, run.seed).record

    def _invert(self, run: Run) -> Outcome:
        subject, guards = self._attacked(run)
        leak = run_inversion(
            subject,
            registry.create("inversion", run.method, dict(run.settings)),
            run.seed,
            service=guarded(subject, guards, run.seed) if guards else None,
            params=guard_params(guards),
            edge_free=run.edge_free,
            limits=run.limits or DEFAULT,
        )
        is_listed = (
            run.question == "leakage" and run.seed == self.first_seed and attacker_of(run.method)
        )
        return (
            with_true_edges(run, leak, subject.graph.inputs)
            if is_listed and leak.scores
            else Outcome(run, leak.record)
        )

    def _accuse(self, run: Run) -> Record:
        attack = registry.create("extraction", run.method)
        return run_joint(self._defense(run), attack, run.threat, run.seed, removals=())

    def _acquit(self, run: Run) -> Record:
        protection, subject = self._defense(run), self.subject(run.seed)
        if protection.key is None:
            return self.without_result(run, "not_applicable", protection.record.reason).record
        if (key := ("innocent", run.seed)) not in subject.cache:
            graph, rng = subject.graph, stream(run.seed, "control", "innocent")
            nodes = np.sort(rng.permutation(graph.split.train)[:_INNOCENT_LABELS])
            answers = balanced(graph.y[nodes], graph.classes)
            subject.cache[key] = fit(subject.recipe, graph.inputs, nodes, answers, rng)
        return run_verify(protection, subject.cache[key], params={"suspect": "independent"})
