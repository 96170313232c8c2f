"""Picks the cases on which meta_sag examines a suspect: recent ones, or a draw of stored ones."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from random import Random

from sqlalchemy import ColumnElement, false, or_, select, true

from evomesh.answers.spec.key import AnswerKey
from evomesh.kinds.registry import kind_of
from evomesh.messages.learning import Graded
from evomesh.messages.memory import ExamCase, ExamCases, ExamQuery
from evomesh.messages.work import PASSING_REWARD, Answered
from evomesh_memory.advisor.retrieval.index import CaseIndex
from evomesh_memory.database.rows import ANSWERED, SPEC, VECTOR, answered_of, spec_of, vector_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.drills import IS_DRILL
from evomesh_memory.ledger.grades.feed import GRADED, graded_of

EXAM_CASES = 100
LOOKED_AT = 500
SPARES = (2, 20)  # times as many are read, since some cannot be asked; the second if most cannot
PHRASE_WORDS = 5  # beyond this, a sound answer may share few words with its reference
_LABELLED = (
    select(*SPEC, *VECTOR, cases.c.label, cases.c.key, cases.c.teamwork, grades.c.feedback)
    .join_from(cases, grades, cases.c.grade == grades.c.seq)
    # Silence may have accepted a wrong answer.
    .where(cases.c.label.is_not(None), cases.c.scrubbed == false(), grades.c.source != "silence")
    .where(cases.c.doubt.is_(None))
    # People report what looks wrong, and a sound model makes its own mistakes again.
    .where(or_(cases.c.credit >= PASSING_REWARD, cases.c.counts == true()))
)


def exam_cases(db: Reader, wanted: ExamQuery) -> ExamCases:
    if not _has_new_tasks(db, wanted):
        return ExamCases(cases=())
    kind = _of_kind(wanted)
    if wanted.graded:
        rows = db.all(GRADED.where(*kind).order_by(grades.c.position.desc()).limit(LOOKED_AT))
        found = [_from_grade(graded_of(row)) for row in rows]
    else:
        answered = select(*ANSWERED).where(*kind, cases.c.teamwork.is_not(None))
        rows = db.all(answered.order_by(cases.c.pk.desc()).limit(LOOKED_AT))
        found = [_from_answer(answered_of(row)) for row in rows]
    usable = [case for case in found if case and not case.spec.has_context][:EXAM_CASES]
    if all(case.spec.submitted <= wanted.since for case in usable):
        return ExamCases(cases=())
    return ExamCases(cases=tuple(reversed(usable)))


def _has_new_tasks(db: Reader, wanted: ExamQuery) -> bool:
    latest = select(cases.c.submitted).where(*_of_kind(wanted)).order_by(cases.c.pk.desc())
    return bool((db.value(latest.limit(1)) or 0) > wanted.since)


def _of_kind(wanted: ExamQuery) -> list[ColumnElement[bool]]:
    kind = [IS_DRILL if wanted.drill else ~IS_DRILL, cases.c.scrubbed == false()]
    kind += [cases.c.tenant == wanted.tenant] if wanted.tenant else []
    return kind + ([cases.c.tenant != wanted.besides] if wanted.besides else [])


def _from_grade(graded: Graded) -> ExamCase | None:
    answered = graded.answered
    right = [member for member, reward in graded.rewards.items() if reward >= PASSING_REWARD]
    if not (right and graded.counts):
        return None
    own = answered.attempts.get(right[0])
    return _recent_case(answered, right, graded.own_rewards, (own or answered).answer)


def _from_answer(answered: Answered) -> ExamCase | None:
    """Makes an exam case of an ungraded task. Only a malformed reply counts as failing it."""
    able = [member for member, own in answered.attempts.items() if own.answer is not None]
    return _recent_case(answered, able, answered.attempts) if able else None


def _recent_case(
    answered: Answered, right: Sequence[str], tried: Collection[str], answer: str | None = None
) -> ExamCase:
    return ExamCase(
        spec=answered.spec,
        lessons=answered.lessons_used.get(right[0], ()),
        method=answered.attempts[right[0]].method if right[0] in answered.attempts else None,
        solved_by=tuple(member for member in right if member in tried),
        failed_by=tuple(member for member in tried if member not in right),
        answer=answer,
    )


def stored_cases(db: Reader, index: CaseIndex, wanted: ExamQuery, dice: Random) -> ExamCases:
    """Draws cases in the order in which to ask them.

    Jobs take turns, so that one hard job condemns nobody. So do a job's choices, so that always
    giving the commonest one does not pass.
    """
    if not _has_new_tasks(db, wanted):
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
        found = [_case_of(row) for row in db.among(_LABELLED, cases.c.uid, drawn) if can_ask(row)]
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
    return bool(answer_key_of(row) or (row.label and (kind.has_one_answer or kind.is_json)))


def can_ask(row: Row) -> bool:
    """A context is not kept, and a judge is a model, which may be the very one in doubt."""
    grader = key.grader if (key := answer_key_of(row)) else None
    is_prose = grader == "f1" and len(row.label.split()) > PHRASE_WORDS
    return can_be_graded(row) and not (row.spec.has_context or grader == "judge" or is_prose)


def answer_key_of(row: Row) -> AnswerKey | None:
    key: AnswerKey | None = (row.feedback and row.feedback.key) or row.key
    return key


def _case_of(row: Row) -> ExamCase:
    spec, work = spec_of(row).replace(vector=vector_of(row)), row.teamwork
    return ExamCase(spec=spec, method=work and work.method, answer=row.label)
