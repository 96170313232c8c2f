"""A lesson is handed out when it is made. One who lacks it and then fails gets it at that point."""

from collections.abc import Collection

from evomesh.lessons import is_kind
from evomesh.messages.learning import Covered, Graded
from evomesh.messages.work import PASSING_REWARD
from evomesh.storage import tables
from evomesh_agents.memory.shelves import Shelves
from evomesh_agents.memory.store import Change, MemoryStore


async def lend_nearest(
    memory: MemoryStore, shelves: Shelves, graded: Graded, living: Collection[str]
) -> bool:
    """Gives the members who failed the pool's nearest principles.

    True if one of them is about a task just like this, and was in nobody's prompt.
    """
    spec, rules = graded.answered.spec, memory.rules
    failed = [m for m, reward in graded.rewards.items() if reward < PASSING_REWARD and m in living]
    if memory.paper or spec.vector is None or not failed:
        return False
    covered, tried = False, {one for m in failed for one in graded.answered.lessons_used.get(m, ())}
    for niche in (spec.niche, None):
        worded = [one for one in shelves.all_in(niche) if is_kind(one, "principle", "insight")]
        nearest = dict((await memory.index.nearest(spec.vector, worded))[: rules.k])
        for one, lesson in (await tables.LESSONS.some(memory.redis, nearest)).items():
            if nearest[one] >= rules.related_cosine:
                for member in failed:
                    shelves.give(member, niche, [one])
            is_anothers = lesson.source.dreamt and lesson.source.task != spec.id
            covered |= is_anothers and nearest[one] >= rules.duplicate_cosine and one not in tried
    return covered


async def is_covered(memory: MemoryStore, graded: Graded) -> Covered:
    """Whether a dream about this task would only repeat one that has ended since it failed."""

    async def lend(change: Change) -> bool:
        return await lend_nearest(
            memory, change.shelves, graded, await tables.AGENTS.fields(memory.redis)
        )

    return Covered(covered=await memory.edit({graded.answered.spec.niche, None}, lend))
