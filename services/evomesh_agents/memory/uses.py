"""How tasks went while a lesson was in a prompt, by which harmful lessons are found."""

import logging

from evomesh.bus.connection import Bus
from evomesh.messages.learning import Graded
from evomesh.records import Baseline
from evomesh.storage import tables
from evomesh_agents.memory import rules
from evomesh_agents.memory.store import Change, Counted, MemoryStore

log = logging.getLogger(__name__)


async def count_uses(memory: MemoryStore, change: Change, graded: Graded, bus: Bus) -> None:
    """A task counts once, and a later grade amends that count."""
    spec, earned = graded.answered.spec, rules.rewards_by_lesson(graded)
    if graded.answered.path == "recall":
        return
    mark = await memory.counted.read(memory.redis, spec.key)
    earlier = mark.value
    if earlier.revision >= graded.revision if earlier else not graded.counts:
        return
    usual = await tables.BASELINES.get(memory.redis, spec.niche) or Baseline()
    if earlier:
        change.baselines[spec.niche] = rules.amend_baseline(usual, graded.reward - earlier.reward)
    else:
        change.baselines[spec.niche] = rules.update_baseline(usual, graded.reward)
    before = earlier.earned if earlier else {}
    for one, lesson in (await tables.LESSONS.some(memory.redis, before | earned)).items():
        record = lesson.record
        if one in earned:
            record = rules.record_use(record, earned[one], usual.reward)
        if one in before:
            record = rules.withdraw_use(record, before[one], usual.reward)
        change.shelves.keep(lesson.replace(record=record))
        if not memory.paper and rules.is_harmful(one, record, memory.rules):
            change.shelves.drop(one.__eq__)
            log.info("Dropped the lesson %s: its readers earned %s", one, record)
            await bus.emit("lesson_dropped", lesson=one, uses=record.uses)
    counted = Counted(revision=graded.revision, reward=graded.reward, earned=earned)
    change.marks.append((mark, counted))
