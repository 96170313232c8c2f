"""What the other services read of the log: new grades, and each niche's history."""

from sqlalchemy import (
    BigInteger,
    Text,
    and_,
    bindparam,
    false,
    func,
    or_,
    select,
    true,
    type_coerce,
)

from evomesh.errors import NotFound
from evomesh.messages import learning
from evomesh.messages.learning import (
    Entry,
    Graded,
    MemberOutcome,
    OpeningBalance,
    Outcome,
    Reorganisation,
    Span,
)
from evomesh.messages.memory import CaseRef
from evomesh.messages.requests import Many
from evomesh.messages.work import Attempt
from evomesh_memory.database.columns import UserText
from evomesh_memory.database.engine import LATEST_SEQ
from evomesh_memory.database.rows import ANSWERED, answered_of
from evomesh_memory.database.schema import cases, changes, decisions, grades, state
from evomesh_memory.database.transaction import Reader, Row

GRADES_IN_PAGE = 100
EVENTS_IN_PAGE = 500
_AFTER, _THROUGH = (bindparam(name, type_=BigInteger) for name in ("after", "through"))

# The grades that hold for their cases, and those that only serve to find faults.
GRADED = (
    select(
        *(grades.c[name] for name in ("seq", "position", "source", "scores", "held")),
        (grades.c.position == cases.c.position).label("is_first"),
        *(*ANSWERED, cases.c.counts, cases.c.label),
    )
    .join_from(grades, cases, grades.c.case == cases.c.pk)
    .where(
        or_(cases.c.grade == grades.c.seq, grades.c.held == true()),
        grades.c.void == false(),
        grades.c.position.is_not(None),
        cases.c.teamwork.is_not(None),
    )
)
# Most grades of a mature job are these, and they say nothing of any agent.
_IS_RIGHT_RECALL = and_(
    grades.c.source == "reference",
    cases.c.credit == 1,
    cases.c.tokens == 0,
    type_coerce(cases.c.teamwork, Text).contains('"path":"recall"'),
)
_NEW_GRADES = (
    GRADED.where(grades.c.position > _AFTER, grades.c.position <= _THROUGH)
    .where(grades.c.position > select(func.coalesce(state.c.taught, 0)).scalar_subquery())
    .where(or_(cases.c.in_balance == false(), grades.c.position > cases.c.position))
    .where(_IS_RIGHT_RECALL.is_not(true()))
    .order_by(grades.c.position)
    .limit(GRADES_IN_PAGE)
)
_CHANGES = (
    select(changes.c.tenant, changes.c.niche, func.min(changes.c.position))
    .where(changes.c.seq > _AFTER, changes.c.position.is_not(None))
    .group_by(changes.c.tenant, changes.c.niche)
)
_TENANT, _NICHE = bindparam("tenant", type_=Text), bindparam("niche", type_=UserText)
_COUNTED = (
    select(cases.c.position, cases.c.submitted, cases.c.job, cases.c.teamwork)
    .add_columns(grades.c.scores, grades.c.source)
    .join_from(cases, grades, cases.c.grade == grades.c.seq)
    .where(cases.c.tenant == _TENANT, cases.c.niche == _NICHE, cases.c.position > _AFTER)
    .where(cases.c.counts == true())
    .order_by(cases.c.position)
    .limit(EVENTS_IN_PAGE)
)
# An imported case of each job whose digest a renaming or a new version has changed.
_RENAMED = select(cases.c.spec, cases.c.job).where(
    cases.c.pk.in_(
        select(func.min(cases.c.pk))
        .where(cases.c.tenant == _TENANT, cases.c.niche == _NICHE, cases.c.in_balance == true())
        .where(cases.c.form.is_not(None) | cases.c.instruction.is_not(None))
        .group_by(cases.c.job)
    )
)
_DECIDED = (
    select(decisions.c.position, decisions.c.body)
    .where(
        decisions.c.position > _AFTER, decisions.c.void == false(), decisions.c.kind != "renaming"
    )
    .where(
        decisions.c.niche.is_(None)
        | (decisions.c.tenant == _TENANT) & (decisions.c.niche == _NICHE)
    )
    .order_by(decisions.c.position)
    .limit(EVENTS_IN_PAGE)
)
_EVIDENCE = (
    select(cases.c.key, grades.c.feedback)
    .outerjoin_from(cases, grades, cases.c.grade == grades.c.seq)
    .where(cases.c.uid == bindparam("uid"))
)


def new_grades(db: Reader, span: Span) -> learning.Grades:
    through = db.value(LATEST_SEQ) if span.through is None else span.through
    rows = db.all(_NEW_GRADES, after=span.after, through=through)
    more = len(rows) == GRADES_IN_PAGE
    reached = rows[-1].position if more else through
    return learning.Grades(grades=tuple(map(graded_of, rows)), through=reached, more=more)


def read_grade(db: Reader, ref: learning.GradeRef) -> Many[Graded]:
    """Reads a grade, or gives nothing if it no longer holds."""
    return Many[Graded](
        items=tuple(map(graded_of, db.all(GRADED.where(grades.c.seq == ref.grade))))
    )


def graded_of(row: Row) -> Graded:
    answered = answered_of(row)
    return Graded.model_construct(
        **dict(row.scores) | ({} if row.held else {"correction": row.label}),
        answered=answered,
        grade=row.seq,
        position=row.position,
        first=bool(row.is_first),
        counts=bool(row.counts or row.held),
        teaches=not row.held,
        unhurried=answered.spec.unhurried and row.source == "reference",
    )


def read_evidence(db: Reader, ref: CaseRef) -> learning.Evidence:
    if (row := db.first(_EVIDENCE, uid=ref.case)) is None:
        raise NotFound("The task has been forgotten.")
    return learning.Evidence(own_key=row.key, feedback=row.feedback or learning.CheckedFeedback())


def changed_niches(db: Reader, span: Span) -> learning.HistoryChanges:
    """Gives each niche whose history has changed. An empty name stands for all that are known."""
    found = tuple(
        learning.HistoryChange(tenant=tenant, niche=niche or "", position=position)
        for tenant, niche, position in db.all(_CHANGES, after=span.after)
    )
    return learning.HistoryChanges(changes=found, through=db.value(LATEST_SEQ))


def read_history(db: Reader, query: learning.HistoryQuery) -> learning.History:
    entries = [
        *(
            Entry(position=row.position, event=outcome_of(row))
            for row in db.all(_COUNTED, **dict(query))
        ),
        *(
            Entry(position=row.position, event=_seen_by(db, query, row.body))
            for row in db.all(_DECIDED, **dict(query))
        ),
    ]
    entries.sort(key=lambda entry: entry.position)
    return learning.History(
        entries=tuple(entries[:EVENTS_IN_PAGE]), more=len(entries) >= EVENTS_IN_PAGE
    )


def _seen_by(
    db: Reader, query: learning.HistoryQuery, event: Reorganisation | OpeningBalance
) -> Reorganisation | OpeningBalance:
    if isinstance(event, OpeningBalance):
        now = {row.spec.job: row.job for row in db.all(_RENAMED, **dict(query))}
        jobs = {now.get(job, job): record for job, record in event.record.jobs.items()}
        return event.replace(record=event.record.replace(jobs=jobs))
    if event.operation.tenant != query.tenant:
        return event.replace(operation=event.operation.replace(niche=None), foreign=True)
    return event


def outcome_of(row: Row) -> Outcome:
    work, scores = row.teamwork, row.scores

    def member(agent: str, reward: float) -> MemberOutcome:
        own = work.attempts.get(agent) or Attempt(answer=None)
        return MemberOutcome(
            agent=agent,
            reward=reward,
            answered=agent in scores.own_rewards,
            model=own.model,
            group=scores.groups.get(agent),
            tokens=own.tokens,
        )

    return Outcome(
        submitted=row.submitted,
        job=row.job,
        path=work.path,
        plan=work.plan,
        structure=work.structure,
        team=work.team,
        members=tuple(member(*one) for one in scores.by_member(work).items()),
        reward=scores.reward if scores.team_reward is None else scores.team_reward,
        tokens=work.team_tokens,
        by_feedback=row.source != "reference",
    )
