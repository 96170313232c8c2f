"""Follows memory's log. A step's effect and its cursor are stored together, so it counts once."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from redis.asyncio.client import Pipeline

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES, outlast_outages
from evomesh.config.timing import timing
from evomesh.identities import TEAMS
from evomesh.messages.learning import Cursor, Graded, Span
from evomesh.runtime.leader_election import take_turn
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.storage.cursors import CURSOR_KEYS
from evomesh.storage.token_budget import Budget
from evomesh.telemetry.steps import taking_up

BACKSTOP_SECONDS = 30  # for a notice that went to a replica as it died

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Advance:
    """How far a step came, and what is to be stored with that."""

    through: int
    write: Callable[[Pipeline], None] | None = None
    more: bool = False


Step = Callable[[Span], Awaitable[Advance]]


async def follow(
    service: Service, step: Step, behind: str, turns: store.Prefix | None = None
) -> None:
    """Runs `step` whenever the log grows. `behind` is memory, or a follower to stay behind.

    A step that pays for model calls needs `turns`, under which replicas take it one at a time.
    """
    has_news, redis, name = asyncio.Event(), service.redis, service.name
    key, ahead = CURSOR_KEYS[name], CURSOR_KEYS.get(behind)

    async def on_notice(_: Cursor, __: str) -> None:
        has_news.set()

    async def tell_followers(seq: int) -> None:
        if notices := subjects.ADVANCED.get(name):
            await service.bus.publish(notices, Cursor(seq=seq))

    async def advance() -> bool:
        stored, limit = await redis.mget(key, ahead or key)
        span = Span(after=int(stored or 0), through=int(limit or 0) if ahead else None)
        if span.through is not None and span.through <= span.after:
            return False
        if (done := await step(span)).through == span.after:
            return False

        async def commit(transaction: Pipeline) -> None:
            if await transaction.get(key) == stored:  # or another replica has taken this step
                store.begin_writes(transaction)
                transaction.set(key, done.through)
                if done.write:
                    done.write(transaction)

        await outlast_outages(lambda: store.transact(redis, commit, key))
        await tell_followers(done.through)
        return done.more

    async def catch_up() -> None:
        async with take_turn(redis, turns) if turns else contextlib.nullcontext():
            while await advance():
                pass
        service.is_loading = False
        if has_news.is_set():  # grades overlap, so a wait makes the next batch larger
            await asyncio.sleep(timing.linger)

    await service.bus.subscribe(subjects.ADVANCED[behind], on_notice, shared=True)
    service.bus.set_on_reconnect(has_news)
    await tell_followers(0)  # the last notice may have been lost as this service stopped
    service.is_loading = name == TEAMS  # only its records are needed to serve
    service.every(BACKSTOP_SECONDS, catch_up, has_news)


def on_grades(
    service: Service,
    learn: Callable[[Graded], Awaitable[bool | None]],
    budget: Budget | None = None,
) -> Step:
    """Makes a step that learns from each new grade, and counts its answer into a budget.

    `learn` gives True if it did what must not be done twice. The step then ends at that grade, so
    that the cursor is stored before anything else can fail.
    """

    async def must_not_repeat(graded: Graded) -> bool:
        try:
            with taking_up("learn.graded", graded):
                return bool(await learn(graded))
        except OUTAGES:
            raise
        except Exception as error:  # one that always fails must not hold up all later ones
            log.exception("Learned nothing from task %s", graded.answered.spec.id)
            await service.record_dead_letter("learn.graded", error)
            return True

    async def step(span: Span) -> Advance:
        page = await service.bus.ask(subjects.GRADES, span, seconds=30)
        tokens: Counter[str] = Counter()

        def count(transaction: Pipeline) -> None:
            for tenant in tokens:
                if budget:
                    budget.of(tenant).count_answers(transaction, tokens[tenant])

        for graded in page.grades:
            if graded.first and graded.teaches:
                tokens[graded.answered.spec.tenant] += graded.answered.tokens.total
            if await must_not_repeat(graded):
                return Advance(graded.position, count, more=True)
        return Advance(page.through, count, page.more)

    return step
