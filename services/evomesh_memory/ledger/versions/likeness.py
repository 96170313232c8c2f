"""Compares definitions: which words a version changes, and which known jobs nearly match one."""

from difflib import SequenceMatcher

from sqlalchemy import func, select

from evomesh.answers.spec.schemas import declared_fields
from evomesh.api.versions import SimilarJob
from evomesh.job import JobDefinition
from evomesh.messages.requests import JobRequest, Many
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Row
from evomesh_memory.ledger.named_jobs import definition_of, digests_of

ALIKE = 0.6  # the share of words, or of labels and fields, that two definitions have in common
LEAST_CASES = 5  # fewer are not worth a notice
MOST_JOBS = 200
MOST_WORDS = 1000  # that are compared, since that takes quadratic time
AROUND = 2  # words on each side of a change


def changed_passages(old: JobDefinition, new: JobDefinition) -> list[str]:
    """Gives the words that either has and the other lacks, and each label that has changed."""
    before, after = _words(old), _words(new)
    passages = [
        " ".join(words[max(0, start - AROUND) : end + AROUND])
        for change, *ends in SequenceMatcher(None, before, after).get_opcodes()
        for words, (start, end) in ((before, ends[:2]), (after, ends[2:]))
        if change != "equal" and start < end
    ]
    return list(dict.fromkeys([*sorted(_parts(old) ^ _parts(new)), *passages]))


def similar_jobs(db: Reader, request: JobRequest) -> Many[SimilarJob]:
    """Lists the jobs that have more cases than this definition, and nearly match it."""
    wanted, count = request.definition, func.count().label("count")
    largest = (
        select(func.max(cases.c.pk).label("newest"), count)
        .where(cases.c.tenant == request.tenant, cases.c.grade.is_not(None))
        .group_by(cases.c.job)
        .having(count >= LEAST_CASES)
        .order_by(count.desc())
    )
    sizes, digests = dict(db.all(largest.limit(MOST_JOBS))), digests_of(wanted)
    rows: list[Row] = db.among(select(*SPEC, cases.c.pk, cases.c.grader), cases.c.pk, sizes)
    own = max((sizes[row.pk] for row in rows if row.job in digests), default=0)
    found = [
        SimilarJob(name=row.job_name, digest=row.job, cases=sizes[row.pk])
        for row in sorted(rows, key=lambda row: -sizes[row.pk])
        if sizes[row.pk] > own and is_alike(definition_of(spec_of(row), row.grader), wanted)
    ]
    return Many[SimilarJob](items=tuple(found))


def is_alike(one: JobDefinition, other: JobDefinition) -> bool:
    """Two labels, such as yes and no, say too little of what is asked."""
    ours, theirs = (set(d.choices) or declared_fields(d.json_schema) for d in (one, other))
    if ours or theirs:
        if 2 * len(ours & theirs) < ALIKE * (len(ours) + len(theirs)):
            return False
        if len(ours & theirs) > 2 or one.instruction == other.instruction:
            return True
    a, b = (_words(d)[:MOST_WORDS] for d in (one, other))
    return bool(a) and SequenceMatcher(None, a, b).ratio() >= ALIKE


def _words(definition: JobDefinition) -> list[str]:
    return (definition.instruction or "").split()


def _parts(definition: JobDefinition) -> set[str]:
    described = definition.choices if isinstance(definition.choices, dict) else {}
    labels = (f"{one} {described.get(one, '')}" for one in definition.choices)
    parts = (*labels, *declared_fields(definition.json_schema))
    return {one.replace("_", " ").strip() or one for one in parts}
