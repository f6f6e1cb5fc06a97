"""The inversion track."""

import numpy as np

from graphward.core.arrays import is_among
from graphward.graph.inputs import Inputs
from graphward.tracks.base import Result, Track
from graphward.tracks.experiment import Experiment
from graphward.tracks.guards.setup import guard_params, guarded
from graphward.tracks.inversion.pairs.space import DEFAULT, Limits
from graphward.tracks.inversion.run import Leak, run_inversion
from graphward.tracks.privacy.defended import attacked
from graphward.tracks.section import Axes, Chooser, Names, Section
from graphward.tracks.workspace import Workspace

_MOST_GUESSES = 200_000
_WORTH_A_SEARCH = 0.01  # the precision from which top pairs are sought on a large graph


def _with_true_edges(leak: Leak, inputs: Inputs) -> Result:
    """The record, and the true edges among the top guesses, as rows of (node, node, rank)."""
    record, found, note = leak.record, None, None
    guesses, is_large = record.details["guesses"], record.details["pairs"] > leak.limits.exact_pairs
    if is_large and record.metrics["precision_at_edges"] < _WORTH_A_SEARCH:
        note = "Under 1% of its top guesses are right, so exposed_edges.csv leaves them out."
    else:
        top = leak.top_pairs(min(guesses, _MOST_GUESSES))
        scale = np.array([inputs.nodes, 1])
        ranks = np.flatnonzero(is_among(scale @ top.pairs, scale @ inputs.edges))
        found = np.column_stack([*top.pairs[:, ranks], ranks + 1])
        if guesses > _MOST_GUESSES or not top.is_exact:
            search = "" if top.is_exact else ", found by an approximate search"
            note = f"exposed_edges.csv draws on its top {top.pairs.shape[1]:,} guesses{search}."
    noted = record.model_copy(update={"notes": [*record.notes, note]}) if note else record
    return Result(noted, found)


class InversionSection(Section):
    attacks: Names

    def axes(self, chooser: Chooser) -> Axes:
        return {"attack": chooser.methods("inversion", self.attacks)}


class InversionTrack(Track):
    section = InversionSection

    edge_free: bool = True  # whether the attack is given that control
    limits: Limits = DEFAULT
    lists_edges: bool = False

    def run(self, experiment: Experiment, workspace: Workspace) -> Result:
        subject, guards = attacked(experiment, workspace), experiment.create_guards()
        leak = run_inversion(
            subject,
            experiment.create_attack(),
            experiment.seed,
            service=guarded(subject, guards, experiment.seed) if guards else None,
            params=guard_params(guards),
            edge_free=self.edge_free,
            limits=self.limits,
        )
        if self.lists_edges and leak.scores:
            return _with_true_edges(leak, workspace.graph.inputs)
        return Result(leak.record)
