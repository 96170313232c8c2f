"""Runs each arm in a scratch home, and notes each result as it comes."""

import asyncio
import contextlib
import shutil
from collections.abc import Sequence

from evomesh.batch.runner import solve_in_order, wait_for_learning
from evomesh.client import Client
from evomesh.config.settings import load_settings
from evomesh.errors import Conflict, UserError
from evomesh.grading.expectation import answer_form
from evomesh.messages.agent import Note
from evomesh.structures.tally import vote_groups
from evomesh.task import Result, Task, Tokens
from evomesh_cli.output.progress import progress_of
from evomesh_cli.output.summary import Summary
from evomesh_cli.output.terminal import aside, say
from evomesh_compare.journal import FinishedRun, Journal, JournalEntry
from evomesh_compare.meter import Meter
from evomesh_compare.plan import ComparisonPlan, Run
from evomesh_compare.variables import in_force
from evomesh_launcher.attach import reach_pool


async def carry_out(plan: ComparisonPlan, keep_homes: bool) -> list[FinishedRun]:
    finished = []
    for number, run in enumerate(plan.runs, start=1):
        journal, home = Journal(run.folder), run.folder / "home"
        done = journal.finished()
        state = ": done earlier" if done else ""
        say(f"[{number}/{len(plan.runs)}] {run.arm.name}, seed {run.seed}{state}", "bold", aside)
        if done is None:
            with in_force({**run.variables, "EVOMESH_HOME": str(home)}):
                async with reach_pool(load_settings()) as client:
                    if plan.learned and run.arm.frozen:
                        with contextlib.suppress(Conflict):  # imported before an interruption
                            await client.import_pool(plan.learned.export)
                    done = await _feed(client, run, journal)
                    journal.close(done)
            if not keep_homes:
                shutil.rmtree(home)
        finished.append(done)
    return finished


async def commonest(task: Task, samples: Sequence[JournalEntry]) -> JournalEntry:
    """Picks the commonest answer, with no look at any reward, and charges it for all the samples.

    The earliest wins a tie.
    """
    results = [sample.result for sample in samples]
    notes = [Note(text=result.id, answer=result.answer) for result in results]
    groups = await vote_groups(notes, answer_form(task))
    chosen = results[notes.index(groups[0][0]) if groups else 0]
    others = sum((result.spent for result in results if result is not chosen), Tokens())
    return samples[-1].replace(result=chosen.charged(others))


async def _feed(client: Client, run: Run, journal: Journal) -> FinishedRun:
    asked = [_samples(run, index) for index in range(len(run.rows))]
    done = journal.entries()
    waiting = [task for samples in asked for task in samples if task.id not in done]
    meter = Meter(client, max((entry.reading.seconds for entry in done.values()), default=0))
    await meter.refresh()
    with progress_of(Summary(), len(waiting)) as count:

        def on_finished(task: Task, result: Result) -> None:
            if result.failure == "limit":  # every task after it would count as wrong
                raise UserError(str(result.error))
            done[str(task.id)] = JournalEntry(result=result, reading=meter.read())
            journal.add(done[str(task.id)])
            count(task, result)

        async with asyncio.TaskGroup() as group:
            metering = group.create_task(meter.keep_fresh())
            await solve_in_order(client, waiting, run.concurrency, on_finished, lambda *_: None)
            metering.cancel()
    await wait_for_learning(client)
    await meter.refresh()
    end = meter.read()
    entries = [await commonest(tasks[0], [done[str(t.id)] for t in tasks]) for tasks in asked]
    return FinishedRun(entries=tuple(entries), end=end)


def _samples(run: Run, index: int) -> list[Task]:
    """Makes a task's samples. Their ids are fixed, so an interruption repeats none."""
    task = run.rows[index].task
    if "structure" in run.arm.settings:
        task = task.replace(structure=None)
    return [task.replace(id=f"t{index}-{sample}") for sample in range(run.arm.samples)]
