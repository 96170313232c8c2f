"""Draws the stored cases that a model is asked again when its tasks bring no references."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from random import Random

from sqlalchemy import false, or_, select, true

from evomesh.answers.spec.key import AnswerKey
from evomesh.kinds.registry import kind_of
from evomesh.messages.memory import ExamCase, ExamCases, ExamQuery
from evomesh.messages.work import PASSING_REWARD
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.advisor.trials.exams import has_new_tasks
from evomesh_memory.database.rows import SPEC, VECTOR, spec_of, vector_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row

SPARES = (2, 20)  # times as many are read, since some cannot be asked; the second if most cannot
PHRASE_WORDS = 5  # beyond this, a sound answer may share few words with its reference
_LABELLED = (
    select(*SPEC, *VECTOR, cases.c.label, cases.c.key, grades.c.feedback)
    .join_from(cases, grades, cases.c.grade == grades.c.seq)
    # Silence may have accepted a wrong answer.
    .where(cases.c.label.is_not(None), cases.c.scrubbed == false(), grades.c.source != "silence")
    # People report what looks wrong, and a sound model makes its own mistakes again.
    .where(or_(cases.c.credit >= PASSING_REWARD, cases.c.counts == true()))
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
    for spares in SPARES:
        drawn = _draw(jobs, spares * wanted.stored, dice)
        found = [_case_of(row) for row in db.among(_LABELLED, cases.c.uid, drawn) if _can_ask(row)]
        if len(found) >= min(wanted.stored, len(drawn) / 2):
            break
    return ExamCases(cases=tuple(in_turns(found, dice)[: wanted.stored]))


def _draw(jobs: Sequence[Collection[str]], count: int, dice: Random) -> list[str]:
    jobs = dice.sample(jobs, min(len(jobs), count))
    each = count // max(1, len(jobs))
    return [uid for uids in jobs for uid in dice.sample(list(uids), min(len(uids), each))]


def in_turns(found: list[ExamCase], dice: Random) -> list[ExamCase]:
    """Each round is shuffled, since a check may end at its first case."""
    seen: Counter[Hashable] = Counter()

    def turn(*group: Hashable) -> tuple[int, float]:
        seen[group] += 1
        return seen[group], dice.random()

    found = dice.sample(found, len(found))
    by_choice = sorted(found, key=lambda c: turn(c.spec.job, c.spec.form.choices and c.answer))
    return sorted(by_choice, key=lambda c: turn(c.spec.tenant, c.spec.niche, c.spec.job))


def can_be_graded(row: Row) -> bool:
    """Tells whether another answer to this case could be found wrong."""
    kind = kind_of(row.spec.form)
    return bool(_key_of(row) or (row.label and (kind.has_one_answer or kind.is_json)))


def _can_ask(row: Row) -> bool:
    """A context is not kept, and a judge is a model, which may be the very one in doubt."""
    grader = key.grader if (key := _key_of(row)) else None
    is_prose = grader == "f1" and len(row.label.split()) > PHRASE_WORDS
    return can_be_graded(row) and not (row.spec.has_context or grader == "judge" or is_prose)


def _key_of(row: Row) -> AnswerKey | None:
    key: AnswerKey | None = (row.feedback and row.feedback.key) or row.key
    return key


def _case_of(row: Row) -> ExamCase:
    return ExamCase(spec=spec_of(row).replace(vector=vector_of(row)), answer=row.label)
