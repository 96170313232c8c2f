"""Keeps what is known of each grade under each of its job's questions.

A grade that was given under a question has no row for it, or "holds". An inherited one is
"unasked", and then perhaps "wanted". Asking finds that it "holds", or has "changed", or is
"unclear" since the model misses it under both versions, or is "unfit" to be asked.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Select, exists, literal, select

from evomesh_memory.database.schema import cases, grades, jobs, standings
from evomesh_memory.database.transaction import Reader, Row, Writer, chunks
from evomesh_memory.ledger.grades.effective import DOUBTS, refresh


def hand_down(db: Writer, tenant: str, name: str, version: int, old: int, new: int) -> None:
    """Passes a job's cases from the question `old`, which `version` asked, to the one `new`."""
    own = (cases.c.tenant == tenant, cases.c.job_name == name)
    every = select(grades.c.seq).join_from(grades, cases, grades.c.case == cases.c.pk).where(*own)
    _note(db, every.where(grades.c.seq == cases.c.grade), old, "holds")
    for doubt in DOUBTS:
        _note(db, every.where(_has(old, standings.c.standing == doubt)), new, doubt)
    _note(db, every, new, "unasked")
    start_check(db, tenant, name, version, new)


def start_check(db: Writer, tenant: str, name: str, version: int, question: int) -> None:
    """Has the inherited cases asked under the latest question, and under that of `version`."""
    own = (cases.c.tenant == tenant, cases.c.job_name == name)
    keys = db.column(select(cases.c.pk).where(*own))
    job = jobs.update().where(*is_job(tenant, name))
    # A version whose own check was cut short is nothing to compare with.
    db.run(job.where(jobs.c.checking.is_(None)).values(compared_with=version))
    db.run(job.values(last_case=max(keys, default=0)))
    refresh(db, keys)
    checks = db.settings.learning and db.settings.rules.fits_learners
    is_due = checks and db.first(inherited(tenant, name, question, "unasked", "wanted").limit(1))
    db.run(job.values(checking="due" if is_due else None))
    for niche in db.column(select(cases.c.niche).where(*own).distinct()):
        db.log_change(tenant, niche, 1)  # an import's numbers move too


def import_standings(
    db: Writer, tenant: str, name: str, question: int, doubts: Mapping[int, str], since: int | None
) -> None:
    """Takes an export's doubts, by grade. A check that was under way starts again."""
    own = select(cases.c.grade).where(cases.c.tenant == tenant, cases.c.job_name == name)
    own = own.where(cases.c.grade.is_not(None))
    usual = None if since is None else "unasked"
    found = {grade: doubts.get(grade, usual) for grade in db.column(own)}
    rows = [{"grade": g, "question": question, "standing": s} for g, s in found.items() if s]
    db.insert(standings, rows)
    if rows:
        start_check(db, tenant, name, since or question, question)


def inherited(tenant: str, name: str, question: int, *among: str) -> Select[tuple[int, str]]:
    """Selects the grades that speak for a job's cases, and have one of these standings."""
    return (
        select(standings.c.grade, standings.c.standing)
        .join_from(standings, grades, standings.c.grade == grades.c.seq)
        .join(cases, (grades.c.case == cases.c.pk) & (cases.c.grade == grades.c.seq))
        .where(cases.c.tenant == tenant, cases.c.job_name == name, standings.c.question == question)
        .where(standings.c.standing.in_(among))
        .where(cases.c.doubt.is_(None) | (standings.c.standing == "changed"))
    )


def set_standing(db: Writer, question: int, by_standing: Mapping[str, Collection[int]]) -> None:
    """Changes the standing of these grades. One in doubt stops speaking at once."""
    for standing, numbers in by_standing.items():
        for some in chunks(numbers):
            its = (standings.c.question == question, standings.c.grade.in_(some))
            db.run(standings.update().where(*its).values(standing=standing))
    doubted = db.among(select(grades.c.case), grades.c.seq, by_standing.get("changed", ()))
    refresh(db, {row.case for row in doubted})


def jobs_to_check(db: Reader) -> list[Row]:
    """Lists the jobs that may have cases to ask."""
    return list(db.all(select(jobs).where(jobs.c.compared_with.is_not(None))))


def is_job(tenant: str, name: str) -> tuple[ColumnElement[bool], ...]:
    return jobs.c.tenant == tenant, jobs.c.name == name


def _has(question: int, *more: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(
        standings.c.grade == grades.c.seq, standings.c.question == question, *more
    )


def _note(db: Writer, which: Select[tuple[int]], question: int, standing: str) -> None:
    """Gives a standing to those of the grades that have none under this question."""
    rows = which.where(~_has(question)).add_columns(literal(question), literal(standing))
    db.run(standings.insert().from_select(["grade", "question", "standing"], rows))
