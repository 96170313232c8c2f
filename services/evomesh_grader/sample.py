"""Each niche's feedback in Redis, and the grades that wait for it to prove a fair sample."""

from redis.asyncio.client import Pipeline

from evomesh.admin.rollbacks import is_undone, read_rewinds
from evomesh.bus import subjects
from evomesh.data import Data
from evomesh.messages.learning import Graded, Verdict
from evomesh.messages.work import PASSING_REWARD
from evomesh.runtime.service import Service
from evomesh.storage import store
from evomesh.text import label_digest
from evomesh_grader.fairness import Report, is_fair

MOST_REPORTS = 100_000  # in a niche


class Entry(Data):
    """A report in its niche's journal, from which the sample is made again after a rollback."""

    place: int
    confirms: bool
    given: float
    waiting: str | None  # the task's id, if its grade was held back


def uncounted_key(task_id: str) -> str:
    """Its grades by their feedback's time. They stay once counted, as a rollback may undo that."""
    return store.GRADES.key("uncounted", task_id)


class Sample:
    def __init__(self, service: Service) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._rules = service.settings.feedback
        self._covers = "all" if service.settings.paper else self._rules.covers
        self._seconds = service.settings.retention.mark_seconds

    async def next_place(self, niche: str) -> int:
        return await self._redis.hincrby(store.GRADES.key("all", "places"), label_digest(niche))

    async def admit(self, graded: Graded, place: int, feedback: Verdict) -> bool:
        """Whether this grade counts. If it does, so do its neighbours that have been waiting."""
        if self._covers != "auto":
            return self._covers == "all"
        spec, confirms = graded.answered.spec, graded.reward >= PASSING_REWARD
        journal = store.GRADES.key("journal", label_digest(spec.niche))
        # Feedback that a rollback has undone must not be counted later.
        reports = store.GRADES.key("reports", str(feedback.rollbacks), label_digest(spec.niche))
        waiting = f"{reports}:waiting"
        if feedback.rollbacks and not await self._redis.exists(reports):
            await self._carry_over(journal, reports, waiting)
        sides = await self._add(reports, Report(place, confirms))
        fair = [report.place for side in sides if is_fair(side) for report in side]
        writes = self._redis.pipeline()
        if fair:
            ids = await self._redis.zrangebyscore(waiting, min(fair), max(fair))
            for task_id in map(str, ids):
                if task_id != spec.id:
                    await self._count_late(task_id, feedback.rollbacks)
                writes.zrem(waiting, task_id)
        else:
            writes.hset(uncounted_key(spec.id), str(feedback.given), graded.model_dump_json())
            writes.expire(uncounted_key(spec.id), self._seconds)
            self._add_capped(writes, waiting, spec.id, place)
        held_back = None if fair else spec.id
        entry = Entry(place=place, confirms=confirms, given=feedback.given, waiting=held_back)
        self._add_capped(writes, journal, entry.model_dump_json(), entry.given)
        await writes.execute()
        return bool(fair)

    def _add_capped(self, writes: Pipeline, key: str, member: str, score: float) -> None:
        writes.zadd(key, {member: score})
        writes.zremrangebyrank(key, 0, -MOST_REPORTS - 1)
        writes.expire(key, self._seconds)

    async def _carry_over(self, journal: str, reports: str, waiting: str) -> None:
        """What was reported before the snapshot. Replicas that race here write the same."""
        rewinds, stored = await read_rewinds(self._redis), await self._redis.zrange(journal, 0, -1)
        entries = (Entry.model_validate_json(str(one)) for one in stored)
        kept = {one.place: one for one in entries if not is_undone(one.given, rewinds)}.values()
        async with self._redis.pipeline() as transaction:
            for key, members in (
                (reports, {f"{one.place} {one.confirms:d}": one.place for one in kept}),
                (waiting, {one.waiting: one.place for one in kept if one.waiting}),
            ):
                if members:
                    transaction.zadd(key, members)
                    transaction.expire(key, self._seconds)
            await transaction.execute()

    async def _add(self, key: str, report: Report) -> list[list[Report]]:
        """The earliest and the latest window of reports that hold this one."""
        place, window = report.place, self._rules.window
        async with self._redis.pipeline() as transaction:
            transaction.zremrangebyscore(key, place, place)
            transaction.zremrangebyrank(key, 0, -MOST_REPORTS)
            transaction.zadd(key, {f"{place} {report.confirms:d}": place})
            transaction.expire(key, self._seconds)
            transaction.zrevrangebyscore(key, place, "-inf", 0, window)
            transaction.zrangebyscore(key, place, "+inf", 0, window)
            *_, before, after = await transaction.execute()
        near = [Report(int(one[:-2]), one[-1] == "1") for one in (*before[::-1], *after[1:])]
        return [near[:window], near[-window:]]

    async def _count_late(self, task_id: str, rollbacks: int) -> None:
        grades = await self._redis.hgetall(uncounted_key(task_id))
        rewinds = await read_rewinds(self._redis)
        if status := [given for given in grades if not is_undone(float(given), rewinds)]:
            graded = Graded.model_validate_json(grades[max(status, key=float)]).replace(
                teaches=False
            )
            await self._bus.enqueue(subjects.GRADED, graded, f"{graded.key}:{rollbacks}")
