"""Gives a dream the examples for a program, and tries what it writes on all the other cases."""

from sqlalchemy import select

from evomesh.api.lessons import ProgramTrial
from evomesh.messages.dreams import NewProgram, ProgramBrief, ProgramQuery
from evomesh.messages.learning import Teaching
from evomesh.messages.requests import Many
from evomesh_memory.advisor.cases.programs import PROGRAM, Program, Standing, tried
from evomesh_memory.advisor.cases.store import Case
from evomesh_memory.advisor.jobs.answering import job_of_task, may_consult
from evomesh_memory.advisor.jobs.model import JobModel
from evomesh_memory.advisor.jobs.programs import JUDGED_CASES, due_for_cases, labelled, usable
from evomesh_memory.advisor.learners.registry import learners_for
from evomesh_memory.advisor.replays.examples import brief_for
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader
from evomesh_memory.handlers.advisor import Advisor
from evomesh_memory.handlers.context import Memory
from evomesh_memory.handlers.lessons import LessonFlow
from evomesh_memory.handlers.sandbox import run_on

_CASES = select(*SPEC, cases.c.grade, cases.c.user).order_by(cases.c.user.nulls_last())


class ProgramFlow:
    def __init__(self, memory: Memory, advisor: Advisor, lessons: LessonFlow) -> None:
        self._database, self._bus = memory.database, memory.service.bus
        self._settings = memory.service.settings
        self._advisor, self._lessons = advisor, lessons

    async def brief(self, query: ProgramQuery) -> Many[ProgramBrief]:
        """With no sandbox it raises UserError, before a model is paid."""
        spec, brief = query.spec, None
        learners = {one.name for one in learners_for(job_of_task(spec, self._settings))}
        if PROGRAM in learners and may_consult(spec, self._settings):
            brief = await self._advisor.with_programs(
                spec, lambda db, model: model and brief_for(db, model, spec, query), due_for_cases
            )
        if brief:
            await run_on(self._bus, Program("", "", ProgramTrial(), frozenset()), spec, {"": ""})
        return Many[ProgramBrief](items=(brief,) if brief else ())

    async def try_out(self, new: NewProgram) -> ProgramTrial:
        """Stores the program with its trial. It belongs to the user whose cases it has seen."""
        query = _CASES.where(cases.c.grade.in_(new.grades), cases.c.tenant == new.tenant)
        rows = await self._database.read(lambda db: db.all(query))
        if len(rows) < len(new.grades):
            return new.trial
        spec = spec_of(rows[0])
        program = Program("", new.code, new.trial, frozenset(row.prompt for row in rows))

        def read(db: Reader, model: JobModel | None) -> tuple[list[Case], list[Standing]]:
            return (labelled(model, None), usable(db, model, spec)) if model else ([], [])

        known, rivals = await self._advisor.with_programs(spec, read, due_for_cases)
        for some in (known[:JUDGED_CASES], known):  # most fail on the first few
            await run_on(self._bus, program, spec, {str(c.id): c.wording.text for c in some})
            if not (trial := tried(program, some, rivals)).passed:
                break
        lesson = Teaching(
            grade=rows[0].grade,
            kind="program",
            text=new.code,
            authors=(new.author,),
            recipients=None if trial.passed else (),
            other_grades=tuple(row.grade for row in rows[1:]),
            trial=trial,
        )
        await self._lessons.teach(lesson)
        return trial
