"""The third question: what each defense costs and stops, and which one to turn on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from graphward.auditing.averages import grouped, highest, mean, why_missing
from graphward.auditing.leakage import METRICS, WHO, exposure_of, floor, gain, margin
from graphward.auditing.runs import ATTACKERS, Defense, Outcome, attacker_of
from graphward.auditing.theft import theft_level
from graphward.reporting.audit.summary import (
    Defenses,
    Exposure,
    Finding,
    Leakage,
    Level,
    Option,
    PairFigures,
    Theft,
)
from graphward.reporting.audit.words import decimal, listed, percent, points
from graphward.tracks.agreement import WORKING_COPY_KAPPA

WORTHWHILE = 0.25  # the share of some risk that a defense must remove to be recommended
_WEIGHT = {"high": 2, "moderate": 1}
_DESCRIPTIONS = {
    "top1": "Answer with the predicted class only",
    "round": "Round the scores",
    "noise": "Add noise to the scores",
    "misinformation": "Answer unsure queries wrongly",
    "redirection": "Bend the scores to mislead a thief's training",
    "noisy-aggregation": "Retrain on noised sums over neighbours",
    "lapgraph": "Retrain on a noised graph",
}


def risks_found(theft: Theft, leakage: Leakage) -> dict[str, Level]:
    levels = {"theft": theft_level(theft)} | {a: getattr(leakage, a).level for a in ATTACKERS}
    return {risk: level for risk, level in levels.items() if level in _WEIGHT}


def _share_removed(before: float, after: float, lowest: float) -> float:
    return min(max((before - after) / (before - lowest), 0.0), 1.0) if before > lowest else 0.0


def _leak_removed(before: Exposure, after: Sequence[Exposure]) -> float:
    """Judged on the first figure in which the undefended attacker beat the controls."""
    order = ("precision_at_edges", "auc", "tpr_at_fpr_001")
    metric = next(name for name in order if gain(before, name) >= margin(before, name))
    # A defended attack can cover other pairs, so it is measured from its own controls too.
    left = max(
        min(gain(attack, metric), getattr(attack, metric) - floor(before, metric))
        if attack.guesses == before.guesses
        else gain(attack, metric)
        for attack in after
    )
    return _share_removed(gain(before, metric), left, 0)


def _option(
    defense: Defense,
    outcomes: Sequence[Outcome],
    undefended: Mapping[int, Mapping[str, float]],
    theft: Theft,
    leakage: Leakage,
    limit: float,
) -> Option:
    named = {"name": str(defense), "kind": defense.kind}
    named["description"] = _DESCRIPTIONS.get(defense.method, defense.method)
    costs = [outcome for outcome in outcomes if outcome.ok and outcome.run.task == "defend"]
    if not costs or any(outcome.record.status == "failed" for outcome in outcomes):
        return Option.model_validate({**named, "reason": why_missing(outcomes, "Not measured.")})
    risks, removed, blocks, figures = risks_found(theft, leakage), {}, [], {}
    kappa = mean(o.record.metrics["kappa"] for o in outcomes if o.ok and o.run.task == "steal")
    if "theft" in risks and kappa is not None and theft.kappa is not None:
        removed["theft"] = _share_removed(theft.kappa, kappa, 0)
    for attacker in ATTACKERS:
        before = getattr(leakage, attacker)
        own = [
            o for o in outcomes if o.run.task == "invert" and attacker_of(o.run.method) == attacker
        ]
        by_method = grouped((o for o in own if o.ok), lambda outcome: outcome.run.method)
        after = [exposure_of(seeds) for seeds in by_method.values()]
        if attacker == "weights" and defense.kind == "guards":
            after = [attack for attack in leakage.attacks if attack.attacker == attacker]
        figures[attacker] = PairFigures(
            **{m: highest(getattr(a, m) for a in after) for m in METRICS}
        )
        if own and not after and before.guesses is not None and defense.kind == "guards":
            blocks.append(attacker)
        if attacker in risks and (after or attacker in blocks):
            removed[attacker] = _leak_removed(before, after) if after else 1.0
    weights = {risk: _WEIGHT[level] for risk, level in risks.items()}
    benefit = sum(weights[risk] * share for risk, share in removed.items())
    drop, f1_drop = (
        fmean(undefended[cost.run.seed][name] - cost.record.metrics[name] for cost in costs)
        for name in ("accuracy", "macro_f1")
    )
    return Option.model_validate(
        {
            **named,
            **figures,
            "accuracy_drop": drop,
            "macro_f1_drop": f1_drop,
            "theft_kappa": kappa,
            "blocks": blocks,
            "removed": removed,
            "benefit": benefit / max(sum(weights.values()), 1),
            # With 2% positives, a model that flags nobody loses little accuracy. Macro F1 shows it.
            "affordable": drop <= limit + 1e-9 and f1_drop <= 2 * limit + 1e-9,
        }
    )


def _helps(option: Option) -> bool:
    return max(option.removed.values(), default=0) >= WORTHWHILE


def _best(options: Iterator[Option]) -> Option | None:
    # Benefits within a twentieth of each other are not told apart, and the cheaper defense wins.
    helpful = [option for option in options if _helps(option)]
    most = max((option.benefit or 0 for option in helpful), default=0)
    near = [option for option in helpful if (option.benefit or 0) >= most - 0.05]
    return min(near, key=lambda o: (max(o.accuracy_drop or 0, 0), -(o.benefit or 0)), default=None)


def summarise_defenses(
    outcomes: Sequence[Outcome],
    scores: Mapping[int, Mapping[str, float]],
    theft: Theft,
    leakage: Leakage,
    limit: float,
    command: Callable[[Defense], str | None],
) -> Defenses:
    options = []
    for defense, own in grouped(outcomes, lambda outcome: outcome.run.defense).items():
        assert defense is not None
        option = _option(defense, own, scores, theft, leakage, limit)
        options.append(
            option if option.reason else option.model_copy(update={"command": command(defense)})
        )
    exposed = {a: PairFigures(**dict(getattr(leakage, a))) for a in ATTACKERS}
    undefended = {"name": "none", "kind": "none", "description": "No defense", **exposed}
    return Defenses(
        max_accuracy_drop=limit,
        undefended=Option.model_validate(
            {**undefended, "accuracy_drop": 0, "theft_kappa": theft.kappa}
        ),
        options=options,
        recommended=_best(option for option in options if option.affordable),
    )


def _cost(option: Option) -> str:
    drop = option.accuracy_drop or 0
    return "costs no accuracy" if drop < 0.0005 else f"costs {points(drop)} of accuracy"


def _effect(option: Option, before: Option, risk: str) -> str:
    share = option.removed.get(risk)
    if risk == "theft":
        if share is None:
            return "Its effect on theft was not measured."
        change = (
            f"κ {decimal(option.theft_kappa)}, against {decimal(before.theft_kappa)} undefended"
        )
        if (option.theft_kappa or 0) >= WORKING_COPY_KAPPA:
            return f"It does not stop theft: a thief still gets a working copy ({change})."
        if share < WORTHWHILE:
            return f"It does little against theft: a thief still gets a rough copy ({change})."
        return f"It hinders theft: the best copy has {change}."
    who = f"someone who {WHO[risk]}"
    if share is None:
        return f"Its effect on {who} was not measured."
    if risk in option.blocks:
        return f"The attacks of {who} cannot run against it."
    if risk == "weights" and option.kind == "guards":
        return f"It does nothing against {who}, so keep them private."
    now, earlier = getattr(option, risk), getattr(before, risk)
    verb = "It does little against" if share < WORTHWHILE else "It hinders"
    return (
        f"{verb} {who}: {percent(now.precision_at_edges)} of their top guesses are right (AUC "
        f"{decimal(now.auc)}), against {percent(earlier.precision_at_edges)} "
        f"(AUC {decimal(earlier.auc)}) undefended."
    )


def _caveat(option: Option) -> str:
    if option.kind == "privacy":
        return (
            "This trains a new, built-in model in place of yours. Its noise is drawn afresh, so "
            "check the accuracy that the command prints."
        )
    return "A guard gives no guarantee: it was measured against these attacks only."


def defense_finding(defenses: Defenses, risks: dict[str, Level], is_settled: bool) -> Finding:
    """`is_settled` says that both risks were measured well enough to call them absent."""
    chosen, limit = defenses.recommended, points(defenses.max_accuracy_drop)
    if chosen is not None:
        effects = [_effect(chosen, defenses.undefended, risk) for risk in risks]
        return Finding(
            question="defenses",
            level="info",
            headline=f"{chosen.description}: turn on {chosen.name}, which {_cost(chosen)}.",
            sentences=[*effects, _caveat(chosen)],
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
        headline = f"No defense that was tried helps within {limit} of accuracy."
        sentences = [f"Tried: {listed(option.name for option in tried)}."]
        if costly := _best(iter(tried)):
            sentences.append(
                f"Beyond that limit, {costly.name} would help. It {_cost(costly)}, and "
                f"{points(max(costly.macro_f1_drop or 0, 0))} of macro F1."
            )
    return Finding(question="defenses", level=level, headline=headline, sentences=sentences)
