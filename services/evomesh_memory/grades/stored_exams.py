"""Draws the stored cases that a model is asked again when its tasks bring no references."""

from collections import Counter
from collections.abc import Hashable
from random import Random

from sqlalchemy import false, select

from evomesh.messages.memory import ExamCase, ExamCases, ExamQuery
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, vector_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.grades.exams import has_new_tasks
from evomesh_memory.retrieval.index import CaseIndex

SPARES = 2  # times as many are read, since some cannot be asked again
_LABELLED = (
    select(*SPEC, *VECTOR, cases.c.label, cases.c.key, grades.c.feedback)
    .join_from(cases, grades, cases.c.grade == grades.c.seq)
    # Silence may have accepted a wrong answer.
    .where(cases.c.label.is_not(None), cases.c.scrubbed == false(), grades.c.source != "silence")
)


def stored_cases(db: Reader, index: CaseIndex, wanted: ExamQuery, dice: Random) -> ExamCases:
    """Draws cases in the order in which to ask them.

    Jobs take turns, so that one hard job condemns nobody. So do a job's choices, so that always
    giving the commonest one does not pass.
    """
    if not has_new_tasks(db, wanted):
        return ExamCases(cases=())
    jobs = [
        uids
        for (tenant, niche, _), uids in index.jobs.graded_by_job().items()
        if wanted.tenant in (None, tenant)
        and tenant != wanted.besides
        and not db.settings.tool_servers(tenant, niche)  # an examinee may call no tool
    ]
    jobs = dice.sample(jobs, min(len(jobs), SPARES * wanted.stored))
    each = SPARES * wanted.stored // max(1, len(jobs))
    drawn = [uid for uids in jobs for uid in dice.sample(list(uids), min(len(uids), each))]
    found = [_case_of(row) for row in db.among(_LABELLED, cases.c.uid, drawn) if _can_ask(row)]
    dice.shuffle(found)
    return ExamCases(cases=tuple(in_turns(found)[: wanted.stored]))


def in_turns(found: list[ExamCase]) -> list[ExamCase]:
    seen: Counter[Hashable] = Counter()

    def turn(*group: Hashable) -> int:
        seen[group] += 1
        return seen[group]

    by_choice = sorted(found, key=lambda c: turn(c.spec.job, c.spec.form.choices and c.answer))
    return sorted(by_choice, key=lambda c: turn(c.spec.tenant, c.spec.niche, c.spec.job))


def _can_ask(row: Row) -> bool:
    """A context is not kept, and a judge is a model, which may be the very one in doubt."""
    key = (row.feedback and row.feedback.key) or row.key
    return not (row.spec.has_context or (key and key.grader == "judge"))


def _case_of(row: Row) -> ExamCase:
    return ExamCase(spec=spec_of(row).replace(vector=vector_of(row)), answer=row.label)
