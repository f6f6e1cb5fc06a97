"""Carry out a plan: estimate it, resume what is done, and run the rest."""

from graphward.auditing.checkpoint import Checkpoint
from graphward.auditing.executor import execute, usable_cores
from graphward.auditing.planning import estimate
from graphward.auditing.planning.effort import LARGE, load
from graphward.auditing.planning.plan import Plan
from graphward.auditing.runs import Outcome
from graphward.auditing.workbench import Workbench
from graphward.core import memory, progress
from graphward.reporting.audit.words import counted, duration
from graphward.targets.subject import Subject

_WORTH_SHARING_SECONDS = 8.0
_MOST_WORKERS = 8  # the plan has few enough long runs that more would idle


def _workers(subject: Subject, seconds: float, asked: int | None) -> int:
    """One for a server, whose limits are counted in one place, and where threads do better."""
    inputs = subject.graph.inputs
    if subject.model is None or usable_cores() == 1:
        return 1
    room = int(0.8 * memory.total_bytes() // estimate.needed_bytes(inputs, subject))
    if asked is None and (seconds < _WORTH_SHARING_SECONDS or load(inputs) >= LARGE):
        return 1
    return max(min(asked or min(usable_cores(), _MOST_WORKERS), room), 1)


def conduct(
    bench: Workbench, plan: Plan, checkpoint: Checkpoint, workers: int | None
) -> list[Outcome]:
    """The outcome of every run, in the plan's order."""
    subject = bench.subject(bench.first_seed)
    recalled = (checkpoint.recall(run) for run in plan.runs)
    done = {outcome.run: outcome for outcome in recalled if outcome is not None}
    if done:
        progress.say(f"Resuming: {len(done)} of {len(plan.runs)} runs were already finished.")
    waiting = [run for run in plan.runs if run not in done]
    forward, inputs = estimate.forward_seconds(subject), subject.graph.inputs
    seconds = {r: estimate.run_seconds(r, subject, forward or 0) for r in waiting}
    total = sum(seconds.values())
    workers = _workers(subject, total, workers)
    outlook = f"{counted(len(waiting), 'run')} should take about {duration(total / workers)}"
    if forward is None:
        progress.say(f"{outlook}, plus the time that the server takes to answer.")
    else:
        gigabytes = workers * estimate.needed_bytes(inputs, subject) / 1e9
        progress.say(
            f"One pass of the model takes {forward:.2g} s. {outlook}, and {gigabytes:.1f} GB."
        )

    def report() -> None:
        if following := next((run for run in waiting if run not in done), None):
            spent = sum(seconds[run] for run in waiting if run in done)
            progress.report(f"{following.question.capitalize()}: {following}", spent, total)

    report()
    # The targets come first and in this process, so that every worker inherits them.
    for is_target in (True, False):
        stage = [run for run in waiting if (run.task == "score") == is_target]
        for outcome in execute(bench, stage, 1 if is_target else workers):
            done[outcome.run] = checkpoint.keep(outcome)
            report()
    return [done[run] for run in plan.runs]
