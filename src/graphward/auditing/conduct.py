"""Carry out a plan: estimate it, resume what is done, and give the rest to the engine."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache
from math import inf

from graphward.auditing.checkpoint import Checkpoint
from graphward.auditing.planning import estimate
from graphward.auditing.planning.effort import LARGE, load
from graphward.auditing.planning.footprint import needed_bytes
from graphward.auditing.planning.membership_time import seconds_of_steps
from graphward.auditing.planning.plan import Plan, Request, make_plan
from graphward.auditing.planning.remote import Remembering
from graphward.auditing.steps import MEMBER_DEFENSES, Outcome, Step
from graphward.core import progress
from graphward.core.records import record_id
from graphward.execution.engine import Engine
from graphward.execution.executor import Executor
from graphward.execution.job import Job, JobTarget
from graphward.reporting.audit.words import counted
from graphward.reporting.statistics import grouped
from graphward.targets.subject import Subject
from graphward.tracks.experiment import Choice

_WORTH_SHARING_SECONDS = 8.0
_LONG_SHARE = 0.1  # of what one worker has to do
_MOST_WORKERS = 8  # the plan has few enough long runs that more would idle
# The thefts decide how many queries a remedy must stand, and only a leak calls for its defenses.
_WAITS_FOR = {"defenses": "theft", "ownership": "theft", MEMBER_DEFENSES: "membership"}


def _sized(executor: Executor, subject: Subject, seconds: float, needed: float) -> Executor:
    """One worker where threads do better, and for a server, whose limits are counted here."""
    if executor.name == "ray":
        return executor
    inputs = subject.graph.inputs
    executor = replace(executor, worker_bytes=needed / 0.8)
    is_worth_sharing = seconds >= _WORTH_SHARING_SECONDS and load(inputs) < LARGE
    wanted = executor.workers or (_MOST_WORKERS if is_worth_sharing else 1)
    room = replace(executor, workers=None).local_workers(subject)
    return replace(executor, workers=1 if subject.model is None else min(wanted, room))


def _job(subject: Subject, step: Step, first_seed: int, recipe: Choice | None, device: str) -> Job:
    served = (sorted(subject.service.offers), subject.service.gives_scores)
    job_id = record_id("audit", subject.fingerprint, served, first_seed, device, asdict(step))
    own_recipe = None if step.seed == first_seed else recipe
    return Job(job_id, step, JobTarget(subject.graph, device, own_recipe, step.seed))


def _announce(
    runs: int, seconds: float, needed: float, forward: float | None, workers: int
) -> None:
    outlook = f"{counted(runs, 'run')} should take about {progress.duration(seconds / workers)}"
    if forward is None:
        progress.say(f"{outlook}, plus the time that the server takes to answer.")
        return
    gigabytes = workers * needed / 1e9
    progress.say(f"One pass of the model takes {forward:.2g} s. {outlook}, and {gigabytes:.1f} GB.")


def _next_stage(waiting: list[Step]) -> list[Step]:
    open_questions = {step.question for step in waiting}
    return [step for step in waiting if _WAITS_FOR.get(step.question) not in open_questions]


def _batches(stage: list[Step], prices: Mapping[Step, float], workers: int) -> list[list[Step]]:
    """In the plan's order, but that long ones start first, lest one worker end alone."""
    batches = grouped(stage, lambda step: step.batch).values()
    least = _LONG_SHARE * sum(prices[step] for step in stage) / workers if workers > 1 else inf
    return sorted(batches, key=lambda own: -max(sum(prices[step] for step in own), least))


def conduct(
    subject: Subject,
    request: Request,
    recipe: Choice | None,
    checkpoint: Checkpoint,
    executor: Executor,
) -> tuple[Plan, list[Outcome]]:
    """The plan as it ended, and the outcome of each of its steps.

    With a `recipe`, each further seed trains a target of its own, as other commands do.
    """
    forward, done = estimate.forward_seconds(subject), dict[Step, Outcome]()
    job_of = cache(lambda step: _job(subject, step, request.seed, recipe, executor.device))
    priced = cache(lambda steps: seconds_of_steps(steps, subject, forward or 0))
    # A server's cap shrinks as it is asked, and the plan shares out what it was at the start.
    at_start = subject.served_like(subject)

    def replan() -> tuple[Plan, list[Step]]:
        """The plan under what is known, and those of its steps that no checkpoint holds."""
        while True:
            plan = make_plan(at_start, request, list(done.values()))
            waiting = [step for step in plan.steps if step not in done]
            recalled = [checkpoint.recall(step, job_of(step).id) for step in waiting]
            if not any(recalled):
                return plan, waiting
            done.update({outcome.step: outcome for outcome in recalled if outcome})

    def report(latest: int = 0) -> None:
        """Workers keep to a seed, so the step at hand is the next one after the `latest`."""
        onward = stage[latest:] + stage[:latest]
        if following := next((step for step in onward if step not in done), None):
            prices = priced(tuple(plan.steps))
            spent, total = sum(prices[s] for s in prices if s in done), sum(prices.values())
            progress.report(f"{following.question.capitalize()}: {following}", spent, total)

    plan, waiting = replan()
    if done:
        progress.say(f"Resuming: {len(done)} of {len(plan.steps)} runs were already finished.")
    seconds = sum(priced(tuple(waiting)).values())
    needed = needed_bytes(subject.graph, request.effort, request.exposes, subject.model)
    executor = _sized(executor, subject, seconds, needed)
    _announce(len(waiting), seconds, needed, forward, executor.workers or 1)
    given = subject.with_same_answers(service=Remembering(subject)) if forward is None else subject
    with Engine(executor, given=given) as engine:
        while stage := _next_stage(waiting):
            batches = _batches(stage, priced(tuple(plan.steps)), executor.workers or 1)
            stage = [step for batch in batches for step in batch]
            steps = {job_of(step).id: step for step in stage}
            report()
            for job, end in engine.run([list(map(job_of, batch)) for batch in batches]):
                done[steps[job.id]] = checkpoint.keep(steps[job.id], end)
                report(stage.index(steps[job.id]))
            plan, waiting = replan()
    return plan, [done[step] for step in plan.steps]
