"""The third question: which defense to turn on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from graphward.auditing.findings.commands import needs_a_server
from graphward.auditing.findings.leakage import WHO
from graphward.auditing.findings.options import Baseline
from graphward.auditing.steps import Outcome
from graphward.reporting.audit.summary import Defenses, Finding, Level, Option
from graphward.reporting.audit.words import (
    accuracy_cost,
    decimal,
    interval,
    listed,
    percent,
    points,
)
from graphward.reporting.statistics import grouped
from graphward.tasks.agreement import WORKING_COPY_KAPPA
from graphward.tracks.experiment import Choice

WORTHWHILE = 0.25  # the share of some risk that a defense must remove to be recommended
_STILL_HIGH_AUC = 0.95
_ALIKE = 0.05  # benefits this close are not told apart, and the cheaper defense wins


def _best(options: Iterable[Option]) -> Option | None:
    helpful = [o for o in options if max(o.removed.values(), default=0) >= WORTHWHILE]
    most = max((option.benefit or 0 for option in helpful), default=0)
    near = [option for option in helpful if (option.benefit or 0) >= most - _ALIKE]
    return min(near, key=lambda o: (max(o.accuracy_drop or 0, 0), -(o.benefit or 0)), default=None)


def summarise_defenses(
    outcomes: Sequence[Outcome],
    baseline: Baseline,
    limit: float,
    command: Callable[[Choice], str | None],
) -> Defenses:
    options, simple = [], []
    for defense, own in grouped(outcomes, lambda outcome: outcome.step.remedy).items():
        if defense is None:
            continue
        option = baseline.weigh(defense, own, limit)
        options.append(option.model_copy(update={"command": command(defense)}))
        simple += [] if needs_a_server(defense) else options[-1:]
    # The other guards rely on noise or on surprise, which an attacker can learn to work around.
    chosen = _best(o for o in simple if o.affordable) or _best(o for o in options if o.affordable)
    return Defenses(
        max_accuracy_drop=limit, undefended=baseline.option(), options=options, recommended=chosen
    )


def _effect_on_theft(option: Option, before: Option) -> str:
    if "theft" not in option.removed:
        return "Its effect on theft was not measured."
    change = f"κ {decimal(option.theft_kappa)}, against {decimal(before.theft_kappa)} undefended"
    if (option.theft_kappa or 0) >= WORKING_COPY_KAPPA:
        return f"It does not stop theft: a thief still gets a working copy ({change})."
    if option.removed["theft"] < WORTHWHILE:
        return f"It does little against theft ({change})."
    return f"It slows theft: the same number of queries gives no working copy ({change})."


def _effect(option: Option, before: Option, risk: str) -> str:
    if risk == "theft":
        return _effect_on_theft(option, before)
    who = f"someone who {WHO[risk]}"
    if risk == "weights":
        if option.kind == "guards":
            return f"It does nothing against {who}, so keep them private."
        return f"Its effect on {who} was not measured. Its epsilon limits what they can learn."
    if risk not in option.removed:
        return f"Its effect on {who} was not measured."
    if risk in option.blocks:
        return f"The attacks of {who} cannot run against it."
    now, earlier = getattr(option, risk), getattr(before, risk)
    span = interval(option.intervals.get(risk))
    figures = (
        f"{percent(now.precision_at_edges)} of their top guesses are right "
        f"({span and span + '; '}AUC {decimal(now.auc)}), against "
        f"{percent(earlier.precision_at_edges)} (AUC {decimal(earlier.auc)}) undefended."
    )
    if option.removed[risk] < WORTHWHILE:
        return f"It does little against {who}: {figures}"
    if now.auc >= _STILL_HIGH_AUC:
        return f"It only partly hinders {who}, since real edges still rank high: {figures}"
    return f"It hinders {who}: {figures}"


def _caveats(chosen: Option, options: Sequence[Option]) -> Iterator[str]:
    if chosen.kind == "privacy":
        yield (
            "This trains a new, built-in model in place of yours. Its noise is drawn afresh, so "
            "check the accuracy that the command prints."
        )
        return
    private = [o for o in options if o.kind == "privacy" and o.accuracy_drop is not None]
    sentence = "This is no guarantee: a better attack may get more."
    if cheapest := min(private, key=lambda option: option.accuracy_drop or 0, default=None):
        sentence += (
            " Only retraining with noise guarantees something for edges, and the cheapest tried, "
            f"{cheapest.name}, costs {accuracy_cost(cheapest.accuracy_drop)}."
        )
    yield sentence
    if chosen.command is None:
        yield "Apply it inside your server, by wrapping the model in graphward.Guarded."


def defense_finding(defenses: Defenses, risks: Collection[str], is_settled: bool) -> Finding:
    """`is_settled` says that both risks were measured well enough to call them absent."""
    chosen, limit = defenses.recommended, points(defenses.max_accuracy_drop)
    if chosen is not None:
        effects = [_effect(chosen, defenses.undefended, risk) for risk in risks]
        cost = accuracy_cost(chosen.accuracy_drop)
        return Finding(
            question="defenses",
            level="info",
            headline=f"{chosen.description}. This defense, {chosen.name}, costs {cost}.",
            sentences=[*effects, *_caveats(chosen, defenses.options)],
            command=chosen.command,
        )
    tried = [option for option in defenses.options if option.reason is None]
    level: Level = "info"
    if not tried or not (risks or is_settled):
        level, headline = "unknown", "There is too little to base advice on."
        sentences = ["The defenses, or the risks that they are judged against, were not measured."]
    elif not risks:
        headline, sentences = "No defense is called for, since the attacks tried found no risk.", []
    else:
        headline = f"Nothing that was tried helps at a cost of up to {limit} of accuracy."
        sentences = [f"Tried: {listed(option.name for option in tried)}."]
        if costly := _best(tried):
            sentences.append(
                f"Beyond that limit, {costly.name} would help. It costs "
                f"{accuracy_cost(costly.accuracy_drop)}, and "
                f"{points(max(costly.macro_f1_drop or 0, 0))} of macro F1."
            )
    return Finding(question="defenses", level=level, headline=headline, sentences=sentences)
