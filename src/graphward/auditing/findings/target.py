"""How good the model under audit is, and whether it is good enough to draw conclusions from."""

from collections.abc import Sequence

from graphward.auditing.steps import Outcome
from graphward.reporting.audit.summary import Finding, GraphFacts, Target
from graphward.reporting.audit.words import counted, decimal, interval, percent, with_spread
from graphward.reporting.statistics import means, spreads
from graphward.tasks.intervals import share_interval

_METRICS = (
    "accuracy",
    "macro_f1",
    "kappa",
    "auc",
    "average_precision",
    "flagged_recall",
    "flagged_precision",
)
_FEWEST_NODES = 20  # with fewer, an interval covers most of its scale
_FEW_NODES = 30


def summarise_target(outcomes: Sequence[Outcome], description: str, graph: GraphFacts) -> Target:
    names, count = graph.class_names, graph.test_nodes
    records = [outcome.record for outcome in outcomes if outcome.ok]
    metrics, predicted = [record.metrics for record in records], records[0].details["predicted"]
    flagged = int(predicted[1] <= predicted[0]) if len(names) == 2 else None
    figures, doubts = means(metrics, _METRICS), [r.details["inconclusive"] for r in records]
    if count < _FEWEST_NODES:
        needed = f"It takes {_FEWEST_NODES}, and a few hundred are better."
        doubts.insert(0, f"Too little can be measured on {counted(count, 'test node')}. {needed}")
    return Target(
        description=description,
        **figures,
        intervals={"accuracy": share_interval(round(figures["accuracy"] * count), count)},
        majority=records[0].controls["majority"],
        spread=spreads(metrics, _METRICS),
        flagged_class=None if flagged is None else names[flagged],
        flagged_nodes=None if flagged is None else predicted[flagged],
        inconclusive=next(filter(None, doubts), None),
    )


def target_finding(target: Target, graph: GraphFacts) -> Finding:
    accuracy = with_spread(target.accuracy, target.spread.get("accuracy"), share=True)
    nodes, span = counted(graph.test_nodes, "test node"), interval(target.intervals["accuracy"])
    score = f"The model is right on {accuracy} of {nodes}{span and f' ({span})'}."
    sentences = [
        f"Always giving the commonest class would be right on {percent(target.majority)}.",
        f"The model's macro F1, which counts every class alike, is {decimal(target.macro_f1)}.",
    ]
    if target.flagged_nodes is not None:
        sentences.append(
            f"It calls {target.flagged_nodes:,} of the test nodes “{target.flagged_class}”."
        )
    if target.flagged_recall is not None:
        sentences.append(
            f"It finds {percent(target.flagged_recall)} of those that truly are (recall), and is "
            f"right in {percent(target.flagged_precision)} of those calls (precision). Its AUC is "
            f"{decimal(target.auc)}, and its average precision {decimal(target.average_precision)}."
        )
    if min(graph.test_nodes, target.flagged_nodes or graph.test_nodes) < _FEW_NODES:
        sentences.append("With so few nodes, one more or less moves these figures a lot.")
    if target.inconclusive:
        return Finding(
            question="target",
            level="unknown",
            headline=f"The audit is inconclusive. {target.inconclusive}",
            sentences=[
                score,
                *sentences,
                "Check the weights, the label column, the preprocessing, the threshold and the "
                "split, and run the audit again. The figures below are no all-clear.",
            ],
        )
    return Finding(question="target", level="info", headline=score, sentences=sentences)
