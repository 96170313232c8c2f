"""Memory is a second way for a fault to spread, so a faulty agent's lessons are recalled."""

import logging

from evomesh.lessons import is_kind, make_lesson
from evomesh.messages.learning import FaultyAgent
from evomesh.storage import tables
from evomesh_agents.memory.rules import is_recalled
from evomesh_agents.memory.store import Change, MemoryStore

log = logging.getLogger(__name__)


async def withdraw_lessons(memory: MemoryStore, recall: FaultyAgent) -> None:
    async def withdraw(change: Change) -> None:
        shelves, ids = change.shelves, await tables.LESSONS.fields(memory.redis)
        worded = await tables.LESSONS.some(
            memory.redis, (i for i in ids if is_kind(i, "principle", "insight"))
        )
        tainted = {
            i: lesson
            for i, lesson in worded.items()
            if is_recalled(lesson, recall.agent, recall.since)
        }
        vectors = await tables.LESSON_VECTORS.some(memory.redis, tainted)
        for lesson in tainted.values():
            if lesson.case:  # its holders keep the corrected case
                bare = make_lesson(
                    "correction",
                    lesson.niche,
                    lesson.source.replace(dreamt=False),
                    case=lesson.case,
                )
                shelves.keep(bare, vectors.get(lesson.id))
                for holder in shelves.holders(lesson.id):
                    shelves.give(holder, lesson.niche, [bare.id])
        shelves.drop(tainted.__contains__)
        log.info("Recalled %d lessons of %s", len(tainted), recall.agent)

    await memory.edit(None, withdraw)
