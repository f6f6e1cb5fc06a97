"""`graphward.audit`."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from graphward.api.common import open_graph
from graphward.api.config.reading import configurable
from graphward.auditing.baseline import check_comparable, read_baseline
from graphward.auditing.checkpoint import check_audit_output, open_checkpoint, reporting
from graphward.auditing.conduct import conduct
from graphward.auditing.exposed import ExposedEdges
from graphward.auditing.exposes import as_deployed, default_exposes, read_exposes, with_holders
from graphward.auditing.findings.change import budget_of, summarise_change
from graphward.auditing.findings.commands import Invocation
from graphward.auditing.findings.conclusions import conclude
from graphward.auditing.findings.costs import CostLimits
from graphward.auditing.findings.coverage import coverage
from graphward.auditing.findings.facts import facts_of
from graphward.auditing.findings.gate import parse_gate
from graphward.auditing.findings.membership import leading_outcome
from graphward.auditing.planning.effort import check_effort
from graphward.auditing.planning.footprint import require_memory
from graphward.auditing.planning.plan import Request, applicable, read_questions
from graphward.auditing.result import LAYOUT, Audit
from graphward.core import device as devices
from graphward.core import progress
from graphward.core.cost import measure
from graphward.core.errors import InputError
from graphward.execution.executor import Executor
from graphward.reporting.audit.summary import Summary
from graphward.reporting.audit.terms import terms_of
from graphward.targets.options import SubjectOptions
from graphward.targets.resolve import open_subject
from graphward.tracks.experiment import Choice
from graphward.tracks.inference.members_file import write_members

_SHOWN_EDGES = 50


def _with_edges(summary: Summary, exposed: ExposedEdges, show_edges: bool) -> Summary:
    if summary.leakage is None or not summary.leakage.attacks:
        return summary
    shown = [row[:2] for row in islice(exposed.rows(), _SHOWN_EDGES)] if show_edges else None
    edges = {"exposed_edges": len(exposed), "shown_edges": shown}
    return summary.model_copy(update={"leakage": summary.leakage.model_copy(update=edges)})


@configurable
def audit(
    graph: Any = "demo",
    model: Any = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    effort: str = "standard",
    questions: str | Sequence[str] | None = None,
    exposes: str | Sequence[str] | None = None,
    max_accuracy_drop: float = 0.02,
    max_changed_decisions: float = 0.02,
    fail_if: str | Sequence[str] = (),
    baseline: str | Path | None = None,
    show_edges: bool = False,
    workers: int | None = None,
    executor: str = "processes",
    address: str | None = None,
    seed: int | None = None,
    device: str = "cpu",
    config: str | Path | None = None,
    **options: Unpack[SubjectOptions],
) -> Audit:
    """Ask whether a model can be stolen, what it gives away, and what would protect it.

    Args:
        graph: A data set's name, a folder of tables, an .npz or .pt file, or a PyG `Data`.
        model: A model folder, a torch module, a factory, a FILE.py:FACTORY or a URL. None trains a
            built-in target.
        out: The folder for the report and the results. An interrupted audit resumes from it. None
            writes nothing.
        overwrite: Let `out` be a folder that is not empty, and replace our own earlier files.
        effort: `quick`, `standard` or `thorough`.
        questions: Some of `theft`, `leakage`, `defenses`, `ownership`, `membership` and
            `attributes`. None asks them all, and the last only if `attribute` names a column.
        exposes: What the deployment offers: some of `labels`, `scores`, `embeddings`, `submit`,
            `probe` and `weights`. By default all but `embeddings`, or what a URL offers. Of a
            link predictor, `labels` are top-k lists and `scores` those of pairs.
        max_changed_decisions: The share of decisions that a recommended defense may change.
        max_accuracy_drop: The accuracy that a recommended defense may cost, as a fraction. For
            links, recall@20 and AUC; for values, R²; for several labels, micro F1 and AUC.
        fail_if: Gates, such as `"theft.kappa>0.85"`.
        baseline: An earlier audit's `summary.json`, to say what has changed since.
        show_edges: Name some exposed edges in the report and the summary.
        workers: How many runs go side by side. By default, one a core.
        executor: `processes`, or `ray` to send the runs and the model to a cluster.
        address: The head of that cluster, as HOST:PORT.
        seed: Fixes every random choice. None means 0.
        device: `cpu`, `cuda` or `cuda:N`.
        config: A `graphward.toml` that gives every argument which this call leaves out.
        **options: How to read the graph and to load or reach the model, such as `label_column` and
            `weights`. `graphward audit --help` describes each.

    Returns:
        The findings and their records. A run or a gate that fails raises nothing: read
        `Audit.passed`.

    Raises:
        InputError: A file, a name or an argument cannot be used.

    Example:
        >>> audit = graphward.audit("demo", effort="quick", questions="leakage", workers=1)
        >>> audit.summary["status"], audit.passed
        ('complete', True)
    """
    check_effort(effort)
    limits, named = CostLimits(max_accuracy_drop, max_changed_decisions), read_exposes(exposes)
    pool = Executor(name=executor, workers=workers, address=address, device=device)
    has_attributes = options.get("attribute") not in (None, "", [], ())
    asked, seed = read_questions(questions, has_attributes=has_attributes), seed or 0
    conditions = [fail_if] if isinstance(fail_if, str) else fail_if
    gates = [parse_gate(condition, asked, baseline is not None) for condition in conditions]
    earlier = None if baseline is None else read_baseline(baseline)
    out = None if out is None else Path(out)
    if out is not None:
        check_audit_output(out, LAYOUT, overwrite=overwrite)
    invocation = Invocation(graph, model, options)
    with devices.use(device), measure() as cost:
        progress.report("Reading the graph")
        loaded = open_graph(graph, options, SubjectOptions)
        facts = facts_of(loaded)
        for gate in gates:
            gate.check_task(terms_of(facts))
        asked = applicable(asked, terms_of(facts))
        require_memory(loaded, effort, named)
        progress.report("Training the target" if model is None else "Loading the model")
        subject = open_subject(loaded, model, options, seed)
        require_memory(loaded, effort, named, subject.model)
        if subject.model is None and executor == "ray":
            raise InputError("A server's limits are counted in one place. Leave out --executor.")
        offered = with_holders(named or default_exposes(subject), terms_of(facts))
        request = Request(
            effort, asked, seed, offered, limits, budget_of(earlier) if earlier else None
        )
        if earlier:
            check_comparable(earlier, facts, request)
        subject = as_deployed(subject, request.exposes)
        recipe = Choice.of_target(subject.recipe) if model is None else None
        with open_checkpoint(out) as checkpoint:
            plan, outcomes = conduct(subject, request, recipe, checkpoint, pool)
        summary = conclude(subject, request, plan, outcomes, invocation)
    exposed = ExposedEdges.of([o for o in outcomes if o.step.question == "leakage"], loaded.ids)
    summary = _with_edges(summary, exposed, show_edges)
    given = {"graph": graph, "model": model, **options, "baseline": baseline, "device": device}
    chosen: dict[str, Any] = {
        "effort": effort,
        "questions": asked,
        "exposes": summary.exposes,
        "seed": seed,
    }
    chosen |= {
        "max_accuracy_drop": max_accuracy_drop,
        "max_changed_decisions": max_changed_decisions,
    }
    change = summarise_change(summary, earlier) if earlier else None
    summary = summary.model_copy(
        update={"covers": coverage(subject, given | chosen), "change": change}
    )
    judged = {
        "gates": [gate.judge(summary) for gate in gates],
        "cost": {"seconds": cost["seconds"]},
    }
    rows = getattr(leading_outcome(outcomes), "found", None)
    members = None if rows is None else partial(write_members, graph=loaded, rows=rows)
    records = [outcome.record for outcome in outcomes]
    result = Audit(summary.model_copy(update=judged), records, exposed, members)
    if out is not None:
        progress.report("Writing the report")
        # Checked before the mark is set, lest it pass another run's report off as this one's.
        check_audit_output(out, LAYOUT, overwrite=overwrite)
        with reporting(out, keep_runs=bool(summary.failed)):
            result.save(out, overwrite=overwrite)
    return result
