"""Carry out a plan: estimate it, resume what is done, and give the rest to the engine."""

from dataclasses import asdict, replace
from itertools import groupby

from graphward.auditing.checkpoint import Checkpoint
from graphward.auditing.planning import estimate
from graphward.auditing.planning.effort import LARGE, load
from graphward.auditing.planning.plan import Plan
from graphward.auditing.planning.remote import Remembering
from graphward.auditing.steps import Outcome, Step
from graphward.core import progress
from graphward.core.records import record_id
from graphward.execution.engine import Engine
from graphward.execution.executor import Executor
from graphward.execution.job import Job, JobTarget
from graphward.reporting.audit.words import counted
from graphward.targets.subject import Subject
from graphward.tracks.experiment import Choice

_WORTH_SHARING_SECONDS = 8.0
_MOST_WORKERS = 8  # the plan has few enough long runs that more would idle


def _sized(executor: Executor, subject: Subject, seconds: float) -> Executor:
    """One worker where threads do better, and for a server, whose limits are counted here."""
    if executor.name == "ray":
        return executor
    inputs = subject.graph.inputs
    executor = replace(executor, worker_bytes=estimate.needed_bytes(inputs, subject) / 0.8)
    is_worth_sharing = seconds >= _WORTH_SHARING_SECONDS and load(inputs) < LARGE
    wanted = executor.workers or (_MOST_WORKERS if is_worth_sharing else 1)
    room = replace(executor, workers=None).local_workers(subject)
    return replace(executor, workers=1 if subject.model is None else min(wanted, room))


def _jobs(subject: Subject, plan: Plan, recipe: Choice | None, device: str) -> dict[Step, Job]:
    first, graph = plan.steps[0].seed, subject.graph
    return {
        step: Job(
            record_id("audit", subject.fingerprint, first, device, asdict(step)),
            step,
            JobTarget(graph, device, None if step.seed == first else recipe, step.seed),
        )
        for step in plan.steps
    }


def conduct(
    subject: Subject, plan: Plan, recipe: Choice | None, checkpoint: Checkpoint, executor: Executor
) -> list[Outcome]:
    """The outcome of every step, in the plan's order.

    With a `recipe`, each further seed trains a target of its own, as other commands do.
    """
    jobs = _jobs(subject, plan, recipe, executor.device)
    recalled = (checkpoint.recall(step, job.id) for step, job in jobs.items())
    done = {outcome.step: outcome for outcome in recalled if outcome is not None}
    if done:
        progress.say(f"Resuming: {len(done)} of {len(jobs)} runs were already finished.")
    waiting = {job.id: step for step, job in jobs.items() if step not in done}
    forward = estimate.forward_seconds(subject)
    seconds = {s: estimate.step_seconds(s, subject, forward or 0) for s in waiting.values()}
    total = sum(seconds.values())
    executor = _sized(executor, subject, total)
    workers = executor.workers or 1
    outlook = (
        f"{counted(len(waiting), 'run')} should take about {progress.duration(total / workers)}"
    )
    if forward is None:
        progress.say(f"{outlook}, plus the time that the server takes to answer.")
        subject = replace(subject, service=Remembering(subject))
    else:
        gigabytes = workers * estimate.needed_bytes(subject.graph.inputs, subject) / 1e9
        progress.say(
            f"One pass of the model takes {forward:.2g} s. {outlook}, and {gigabytes:.1f} GB."
        )

    def report() -> None:
        if following := next((step for step in seconds if step not in done), None):
            spent = sum(own for step, own in seconds.items() if step in done)
            progress.report(f"{following.question.capitalize()}: {following}", spent, total)

    report()
    batches = [[jobs[s] for s in own] for _, own in groupby(seconds, lambda step: step.batch)]
    with Engine(executor, given=subject) as engine:
        for job, end in engine.run(batches):
            done[waiting[job.id]] = checkpoint.keep(waiting[job.id], end)
            report()
    return [done[step] for step in plan.steps]
