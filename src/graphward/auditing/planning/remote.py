"""A live server under audit: each node is asked for once, and its query cap is shared out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from graphward.access.service import Service
from graphward.auditing.runs import Run, attacker_of
from graphward.core.arrays import Array, Features
from graphward.core.errors import GraphwardError, NotApplicableError
from graphward.graph.inputs import Inputs
from graphward.graph.labelled import Graph
from graphward.models.base import Edit
from graphward.targets.subject import Subject


class Remembering(Service):
    """Repeats a server's earlier answers, so that all lookups together cost one pass at most.

    Each attack is still charged in full by its own endpoint.
    """

    def __init__(self, subject: Subject) -> None:
        self.server = server = subject.service
        self.classes, self.offers = server.classes, server.offers
        self.threshold, self.gives_scores = server.threshold, server.gives_scores
        self.fault: str | None = None
        self._answers = np.full((subject.graph.inputs.nodes, self.classes), np.nan)
        self._answers[subject.graph.split.test] = subject.test_probabilities

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except NotApplicableError:
            raise
        except GraphwardError as error:
            self.fault = str(error)
            raise

    def lookup(self, nodes: Array) -> Array:
        new = np.unique(nodes[np.isnan(self._answers[nodes, 0])])
        if len(new):
            with self._watched():
                self._answers[new] = self.server.lookup(new)
        return self._answers[nodes]

    def submit(self, inputs: Inputs) -> Array:
        with self._watched():
            return self.server.submit(inputs)

    def probe(self, x: Features, edits: Iterable[Edit]) -> Iterator[Array]:
        with self._watched():
            yield from self.server.probe(x, edits)


def _cost_in_lookups(run: Run, graph: Graph) -> int:
    return run.threat.allowance(len(graph.split.test)) if run.task == "steal" else 0


def _is_probing(run: Run) -> bool:
    return run.task == "invert" and attacker_of(run.method) == "probes"


def _thefts_within(runs: Sequence[Run], graph: Graph, share: int) -> list[Run]:
    """The undefended thefts that fit. One seed and small budgets go before more seeds."""
    kept = []
    thefts = [run for run in runs if run.question == "theft"]
    for run in sorted(thefts, key=lambda run: (run.seed, run.route == "no_data", run.budget)):
        if (cost := _cost_in_lookups(run, graph)) <= share:
            kept.append(run)
            share -= cost
    return kept


def _capped(run: Run, queries: int) -> Run:
    assert run.limits is not None
    most = min(queries, run.limits.queries or queries)
    return replace(run, limits=replace(run.limits, queries=most))


def share_cap(runs: Sequence[Run], subject: Subject) -> tuple[list[Run], list[str]]:
    """The runs that the server's cap pays for, each with its share, and what that leaves out."""
    graph, cap = subject.graph, subject.service.cap
    first_seed = min(run.seed for run in runs)
    left_out = []
    # One probe costs as much as every lookup together, so probing is done once.
    probing = [run for run in runs if _is_probing(run)][:1]
    if len(probing) < sum(map(_is_probing, runs)):
        left_out.append("To spare the server, it is probed once, and with no guard.")
    runs = [run for run in runs if not _is_probing(run) or run in probing]
    if cap is None:
        return runs, left_out

    # A server that is sent the whole graph has already answered for every node.
    is_paid = getattr(subject.service, "lookups_send_rows", False)
    unasked = 0 if is_paid else graph.inputs.nodes - len(graph.split.test)
    if unasked <= cap:
        submitting = _thefts_within([r for r in runs if r.route == "no_data"], graph, cap - unasked)
        kept = [run for run in runs if run.route != "no_data" or run in submitting]
        rest = cap - unasked - sum(_cost_in_lookups(run, graph) for run in submitting)
        shares = dict.fromkeys(probing, rest // max(len(probing), 1))
    else:
        inverting = [r for r in runs if r.question == "leakage" and r.seed == first_seed]
        reading = [run for run in inverting if attacker_of(run.method) == "outputs"]
        thefts = _thefts_within(runs, graph, cap // 2 if reading else cap)
        kept = [run for run in runs if run.task == "score" or run in thefts or run in inverting]
        rest = cap - sum(_cost_in_lookups(run, graph) for run in thefts)
        shares = dict.fromkeys(probing, 0) | dict.fromkeys(reading, rest // max(len(reading), 1))
    if len(kept) < len(runs):
        left_out.append(
            f"The {cap:,} queries left under the server's cap pay for {len(kept)} of {len(runs)} "
            "planned runs. Raise --max-queries for the rest."
        )
    return [_capped(run, shares[run]) if run in shares else run for run in kept], left_out
