"""Feeds tasks to the pool, several at a time, and hands back the results in the tasks' order."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar, TypeVarTuple

from cachetools import TTLCache, cached

from evomesh.batch.ids import renamed
from evomesh.client import POLL_SECONDS, Client
from evomesh.errors import AtLimit, Conflict, TooLarge, Unavailable, UserError
from evomesh.job import QUESTION, JobVersion
from evomesh.local_files.cache_dir import announce
from evomesh.task import Result, Task

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
RETRY_SECONDS = 120
LEARNING_SECONDS = 1800
CASE_SECONDS = 5
FIRST_WIDTH, RESULTS_PER_WIDENING = 4, 3
ENDPOINT_FAILURES = 3  # in a row, after which the rest of a file would only fail too
GO_ON = "the same command, run again, goes on from here."


async def solve_in_order(
    client: Client,
    tasks: Sequence[Task],
    concurrency: int,
    on_finished: Callable[[Task, Result], None],
    on_next: Callable[[int, Result], None],
    *,
    slow_start: bool = False,
) -> None:
    """Solves the tasks, several at a time.

    `on_next` gets each result as soon as it has had all those before it.

    `slow_start`: few tasks are in flight at first, when each lesson is worth most to the next.
    """
    waiting = iter(enumerate(tasks))
    early: dict[int, Result] = {}
    refusals: list[AtLimit] = []
    handed = failures = 0
    width = min(concurrency, FIRST_WIDTH) if slow_start else concurrency
    pace = Pace(client)
    versions = {
        (tenant, job): await with_retries(client.for_tenant(tenant).job_versions, job)
        for tenant, job in {(task.tenant, task.job) for task in tasks}
        if job
    }

    async def work() -> None:
        nonlocal handed, failures, width
        for index, task in waiting:
            if refusals:
                return
            try:
                result = await solve_with_retries(
                    client,
                    task,
                    versions.get((task.tenant, task.job or ""), ()),
                    unhurried=concurrency == 1,
                )
            except AtLimit as refusal:  # what is under way is paid for, so it is waited for
                refusals.append(refusal)
                return
            early[index] = result
            on_finished(task, result)
            while handed in early:
                on_next(handed, early.pop(handed))
                handed += 1
            failures = failures + 1 if result.failure == "endpoint" else 0
            if failures >= ENDPOINT_FAILURES:
                raise UserError(str(result.error))
            if concurrency == 1:
                await wait_for_learning(client)  # so that a seeded run repeats
            else:
                await pace.after_result(lead=width)
            if width < min(concurrency, FIRST_WIDTH + handed // RESULTS_PER_WIDENING):
                width += 1
                workers.create_task(work())

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(width, len(tasks))):
            workers.create_task(work())
    if refusals:
        raise UserError(f"{str(refusals[0]).rstrip('.')}; {GO_ON}") from refusals[0]


async def solve_with_retries(
    client: Client,
    task: Task,
    versions: Sequence[JobVersion] = (),
    *,
    unhurried: bool = False,
    wait_for_model: bool = True,
) -> Result:
    """Solves a task, across restarts, under another id if its own is taken.

    The task has an id from the start, so sending it again is harmless. With its job's `versions`,
    an id is also taken by the answer to a question that has since changed.
    """
    task = first = task.replace(id=task.id or secrets.token_hex(8))
    while True:
        try:
            result = await with_retries(_solve, client, task, unhurried, wait_for_model)
        except TooLarge as refusal:  # for this pool's limits; it must not block the rows after it
            return Result(id=str(task.id), status="failed", error=str(refusal), failure="invalid")
        except Conflict:
            # Files often number their rows, so another file's task may already have this id.
            task = renamed(task)
            continue
        if not _is_outdated(result, versions):
            return result
        task, versions = renamed(first, versions[-1].definition), ()


def _is_outdated(result: Result, versions: Sequence[JobVersion]) -> bool:
    asked = (one.definition for one in versions if one.version == result.job_version)
    return any(
        getattr(d, n) != getattr(versions[-1].definition, n) for d in asked for n in QUESTION
    )


async def _solve(client: Client, task: Task, unhurried: bool, wait_for_model: bool) -> Result:
    result = await client.submit(
        task, wait=POLL_SECONDS, unhurried=unhurried, wait_for_model=wait_for_model
    )
    if result.status == "done" and result.error:  # it may be being graded again
        await wait_for_learning(client)
    elif result.final:
        return result
    elif result.error:
        _announce_wait(result.error)
    return await final_result(client.for_tenant(task.tenant), result.id)


async def final_result(client: Client, task_id: str) -> Result:
    """Waits for the task to end, and says so if it is waiting for a model."""
    while not (result := await client.result(task_id, POLL_SECONDS)).final:
        if result.error:
            _announce_wait(result.error)
    return result


@cached(TTLCache(maxsize=1, ttl=300), key=lambda _: "any reason")  # once for all tasks in flight
def _announce_wait(reason: str) -> None:
    announce(f"{reason} The tasks go on when it is back; Ctrl-C loses none of them.")


async def with_retries(call: Callable[[*Ts], Awaitable[T]], *arguments: *Ts) -> T:
    """Makes the call again while the pool is away, so that it outlasts a restart."""
    away_since = last_failure = None
    while True:
        try:
            return await call(*arguments)
        except Unavailable:
            now = time.monotonic()
            if away_since is None or last_failure is None or now - last_failure > 60:
                away_since = now
            last_failure = now
            if now - away_since > RETRY_SECONDS:
                raise
            await asyncio.sleep(0.5)


async def wait_for_learning(client: Client) -> None:
    """Waits until all that the answers so far will teach is stored."""
    deadline = time.monotonic() + LEARNING_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        with contextlib.suppress(Unavailable):
            if (await client.learning(wait=round(left, 1))).stored:
                return
        await asyncio.sleep(0.5)
    announce("The pool is still learning from these answers; it goes on when it next runs.")


class Pace:
    """A throttle that keeps a fast model near memory. It waits for cases, never for dreams."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._unlearned = 0
        self._catching_up = asyncio.Lock()

    async def after_result(self, lead: int) -> None:
        self._unlearned += 1
        async with self._catching_up:
            if self._unlearned >= lead:
                self._unlearned = 0
                with contextlib.suppress(Unavailable):
                    await self._client.learning(wait=CASE_SECONDS, cases_only=True)
