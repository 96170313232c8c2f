"""Taking in what a task teaches, and the operator's additions and deletions."""

import asyncio
from collections.abc import Collection, Mapping

from evomesh.bus import subjects
from evomesh.embeddings.index import embed, embedder_name
from evomesh.errors import NotFound, UserError
from evomesh.lessons import is_kind, origin_of, source_of
from evomesh.messages.admin import Receipt
from evomesh.messages.learning import Graded, LessonRef, Lessons, Teaching
from evomesh.records import Lesson, Vector
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh.storage.flags import is_forgotten
from evomesh_agents.memory import rules
from evomesh_agents.memory.reuse import lend_nearest
from evomesh_agents.memory.shelves import Shelves
from evomesh_agents.memory.store import Change, MemoryStore, Taught
from evomesh_agents.memory.uses import count_uses


class Teacher:
    def __init__(self, service: Service, memory: MemoryStore) -> None:
        self._service = service
        self._redis = service.redis
        self._memory = memory

    async def on_teaching(self, teaching: Teaching) -> None:
        graded, spec = teaching.graded, teaching.graded.answered.spec
        origin, version = str(source_of(spec, ()).origin), (spec.run, graded.revision)
        own = {} if teaching.late or not graded.teaches else rules.experiences(graded)
        vectors = await self._vectors(graded, [*own.values(), *teaching.lessons])

        async def take_in(change: Change) -> None:
            mark, forgotten = await asyncio.gather(
                self._memory.taught.read(self._redis, origin), is_forgotten(self._redis, spec.id)
            )
            if forgotten:
                return
            taught = mark.value
            if teaching.late:
                if taught != Taught(version=version):
                    return
            else:
                await count_uses(self._memory, change, graded, self._service.bus)
                if not graded.teaches or (taught and taught.version >= version):
                    return
                if taught:  # a new grade takes back what the earlier one taught
                    change.shelves.drop(lambda one: origin_of(one) == origin)
                change.marks.append((mark, Taught(version=version)))
            living = set(await tables.AGENTS.fields(self._redis))
            for lesson in {lesson.id: lesson for lesson in own.values()}.values():
                holders = [member for member in own if own[member].id == lesson.id]
                await self._hand_out(change.shelves, lesson, vectors, living.intersection(holders))
            if not teaching.late:
                await lend_nearest(self._memory, change.shelves, graded, living)
            statuses = await tables.AGENT_STATUSES.all(self._redis)
            for lesson in teaching.lessons:
                # An author may have been cut off while the lesson was on its way.
                if rules.is_tainted(lesson, statuses):
                    continue
                from_user = graded.commented and not lesson.source.dreamt
                pupils = living if from_user else living & {*teaching.recipients}
                await self._hand_out(change.shelves, lesson, vectors, pupils)

        await self._memory.edit({spec.niche, None}, take_in)
        if not teaching.late:
            await self._service.bus.enqueue(subjects.REMEMBERED, graded, graded.key)

    async def add(self, lesson: Lesson) -> Receipt:
        [vector] = await embed(self._service, [lesson.about])
        limit = self._memory.rules.capacity

        async def give_to_all(change: Change) -> None:
            if sum(is_kind(one, "added") for one in change.shelves.all_in(lesson.niche)) >= limit:
                raise UserError(
                    f"This niche already holds {limit} added lessons; delete one first."
                )
            change.shelves.keep(await tables.LESSONS.get(self._redis, lesson.id) or lesson, vector)
            for agent in await tables.AGENTS.fields(self._redis):
                change.shelves.give(agent, lesson.niche, [lesson.id])

        await self._memory.edit({lesson.niche}, give_to_all)
        return Receipt()

    async def delete(self, lesson: LessonRef) -> Lessons:
        """All that came from the lesson's task goes too, or its case would live on."""
        origin = origin_of(lesson.id)

        async def drop_everywhere(change: Change) -> Lessons:
            dropped = change.shelves.drop(lambda one: origin_of(one) == origin)
            if not dropped:
                raise NotFound(f"No lesson has the id {lesson.id!r}.")
            mark = await self._memory.taught.read(self._redis, origin)
            if mark.value:
                change.marks.append((mark, mark.value.replace(forgotten=True)))
            gone = await tables.LESSONS.some(self._redis, sorted(dropped))
            return Lessons(lessons=tuple(gone.values()))

        return await self._memory.edit(None, drop_everywhere)

    async def _vectors(self, graded: Graded, lessons: list[Lesson]) -> dict[str, Vector]:
        """A case has its task's vector, unless the embedder has changed since the task came."""
        task = graded.answered.spec.vector
        if task and task.model != embedder_name(self._service.settings):
            task = None
        vectors = {lesson.id: task for lesson in lessons if lesson.case and task}
        if rest := [lesson for lesson in lessons if lesson.id not in vectors]:
            fresh = await embed(self._service, [lesson.about for lesson in rest])
            vectors |= {lesson.id: vector for lesson, vector in zip(rest, fresh, strict=True)}
        return vectors

    async def _hand_out(
        self, shelves: Shelves, lesson: Lesson, vectors: Mapping[str, Vector], to: Collection[str]
    ) -> None:
        alike = await self._memory.near_duplicates(vectors[lesson.id], shelves.all_in(lesson.niche))
        if not self._memory.paper:
            overruled = {one for one, held in alike.items() if rules.overrules(lesson, held)}
            shelves.drop(overruled.__contains__)
        enough = {one for one, held in alike.items() if rules.adds_nothing_to(lesson, held)}
        if lesson.id not in alike:
            shelves.keep(lesson, vectors[lesson.id])

        def is_its_bare_case(one: str) -> bool:
            return is_kind(one, "correction") and origin_of(one) == origin_of(lesson.id)

        for agent in sorted(to):
            if enough.isdisjoint(shelves.held(agent, lesson.niche)):
                if lesson.case and lesson.text:
                    shelves.drop(is_its_bare_case, agent)
                shelves.give(agent, lesson.niche, [lesson.id])
