"""Holds the answers of a job that has a `max_error` to its threshold."""

import asyncio
import time
from typing import NamedTuple

from cachetools import LRUCache

from evomesh.api.reports import Bound
from evomesh.messages.work import Answered
from evomesh_memory.advisor.bound.stored import Promise, may_have_fallen, read_bound
from evomesh_memory.advisor.confidence.audits import UNPROVEN_SHARE, is_audited
from evomesh_memory.database.engine import LATEST_SEQ, Database
from evomesh_memory.database.transaction import Reader

JOBS_IN_RAM = 1024
PATIENCE = 20  # good news waits so many times what a look costs; bad news never waits


class _Look(NamedTuple):
    bound: Bound
    cursor: int
    expires: float


class Bounds:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._looks: LRUCache[Promise, _Look] = LRUCache(JOBS_IN_RAM)
        self._turn = asyncio.Lock()  # so that tasks which come together share a look

    async def applied(self, answered: Answered) -> Answered:
        spec, assessment = answered.spec, answered.assessment
        if spec.max_error is None or assessment is None:
            return answered
        promise = Promise(spec.tenant, spec.niche, spec.job, spec.max_error)
        async with self._turn:
            look = await self._database.read(_look, promise, self._looks.get(promise))
            self._looks[promise] = look
        bound, confidence = look.bound, assessment.confidence or 0
        if bound.threshold is None:
            audit = assessment.audit or is_audited(spec.case, UNPROVEN_SHARE, proven=True)
            assessment = assessment.replace(
                needs_review=True,
                review_reason=assessment.review_reason or bound.summary,
                audit=audit and not spec.has_key,
            )
        elif not assessment.review_reason:
            # While a new version is checked, the proof may rest on a rule that no longer holds.
            is_proven = confidence >= bound.threshold and not spec.unchecked
            assessment = assessment.replace(needs_review=not is_proven)
        return answered.replace(assessment=assessment)


def _look(db: Reader, promise: Promise, last: _Look | None) -> _Look:
    cursor, began = db.value(LATEST_SEQ), time.thread_time()
    if last and time.monotonic() < last.expires:
        threshold = last.bound.threshold
        is_safe = threshold is None or cursor == last.cursor
        if is_safe or not may_have_fallen(db, promise, threshold or 0, last.cursor):
            return last._replace(cursor=cursor)
    bound = read_bound(db, promise)
    return _Look(bound, cursor, time.monotonic() + PATIENCE * (time.thread_time() - began))
