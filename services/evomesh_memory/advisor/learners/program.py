"""Dreamt programs as a learner. They run in the sandbox, so this only passes on what they gave."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from evomesh.kinds.registry import kind_of
from evomesh.messages.assessment import Proposal
from evomesh_memory.advisor.cases.casebook import Casebook, JobSpec, Query
from evomesh_memory.advisor.cases.programs import PROGRAM, proposals, standings
from evomesh_memory.advisor.cases.store import Rows
from evomesh_memory.advisor.learners.learner import Learner


@dataclass(frozen=True)
class Programs(Learner):
    name = PROGRAM
    prior: ClassVar[Mapping[str, tuple[float, float]]] = {PROGRAM: (1.5, 1)}
    repairs = ()

    def applies(self, job: JobSpec) -> bool:
        return job.learners == "default" and not (job.form.tools or kind_of(job.form).is_program)

    def fit(self, book: Casebook, rows: Rows) -> Self:
        return self

    def propose(self, book: Casebook, task: Query) -> list[Proposal]:
        return list(task.by_programs)

    def cross_validate(self, book: Casebook, rows: Rows, asked: Rows) -> dict[int, list[Proposal]]:
        ranked = standings(book.programs, book.graded(rows)[::-1]) if book.programs else []

        def held_out(row: int) -> list[Proposal]:
            case = book.cases.cases[row]
            unseen = (one for one in ranked if case.wording.text not in one.program.seen)
            return list(proposals(unseen, str(case.id)))

        return {row: held_out(row) for row in asked.tolist()}


LEARNER = Programs()
