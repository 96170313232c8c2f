"""Lists, finds and deletes graded cases."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, func, or_, select

from evomesh.answers.parse.json_text import parse_json
from evomesh.api.cases import CasePage, CaseView
from evomesh.api.control import Forgotten
from evomesh.errors import NotFound
from evomesh.kinds.registry import kind_of
from evomesh.messages.requests import CaseQuery, Named
from evomesh.task import Task
from evomesh_memory.database.caseless import caseless_pattern
from evomesh_memory.database.rows import SPEC, spec_of
from evomesh_memory.database.schema import cases, grades
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.forgetting.erasing import TO_ERASE, erase_cases, shared_id
from evomesh_memory.ledger.named_jobs import of_job

LONGEST_WORD = 200  # PostgreSQL refuses a pattern that is too complex
_GRADED = select(
    *(cases.c[n] for n in ("pk", "uid", "tenant", "label", "result", "credit", "grader", "key")),
    cases.c.doubt,
    *(*SPEC, grades.c.source, grades.c.batch, grades.c.given, grades.c.given_by),
).join_from(cases, grades, cases.c.grade == grades.c.seq)


def list_cases(db: Reader, request: CaseQuery) -> CasePage:
    wanted, query = request.filter, matching(db, request)
    total = db.value(query.with_only_columns(func.count()))
    query = query if wanted.before is None else query.where(cases.c.pk < wanted.before)
    rows = db.all(query.order_by(cases.c.pk.desc()).limit(wanted.limit + 1))
    page = rows[: wanted.limit]
    more = len(rows) > len(page)
    return CasePage(
        cases=tuple(map(view_of, page)), total=total, next=page[-1].pk if more else None
    )


def matching(db: Reader, request: CaseQuery) -> Select[Any]:
    wanted = request.filter
    query = _GRADED.where(
        cases.c.tenant == request.tenant, *holds_words(wanted.search, cases.c.prompt, cases.c.id)
    )
    query = query.where(*of_job(db, request.tenant, wanted.job))
    query = query.where(cases.c.doubt.is_not(None)) if wanted.doubted else query
    for column, value in (
        (cases.c.niche, wanted.niche),
        (cases.c.label, wanted.label),
        (grades.c.batch, wanted.batch),
    ):
        query = query if value is None else query.where(column == value)
    return query


def holds_words(search: str, *columns: ColumnElement[Any]) -> list[ColumnElement[bool]]:
    """Gives the conditions that each word is in one of the columns, whatever its case."""
    words = search.replace("\0", " ").split()[:20]
    patterns = (caseless_pattern(word[:LONGEST_WORD]) for word in words)
    return [or_(*(column.regexp_match(pattern) for column in columns)) for pattern in patterns]


def read_case(db: Reader, wanted: Named) -> CaseView:
    return view_of(find_case(db, wanted))


def delete_case(db: Writer, wanted: Named) -> Forgotten:
    [case] = db.all(TO_ERASE.where(cases.c.pk == find_case(db, wanted).pk))
    erased = erase_cases(db, wanted.tenant, [case])
    return Forgotten(tasks=(case.id,), done=False, erased_answers=erased)


def find_case(db: Reader, wanted: Named) -> Row:
    """Finds a graded case by its uid, or by its task's id if no other case has that."""
    own: Select[Any] = _GRADED.where(cases.c.tenant == wanted.tenant)
    name = wanted.name.replace("\0", " ")
    by_id = own.where(cases.c.id == name).limit(10)
    found: Sequence[Row] = db.all(own.where(cases.c.uid == name)) or db.all(by_id)
    if not found:
        raise NotFound(f"No graded case has the id {name[:128]!r}.")
    if len(found) > 1:
        raise shared_id(name, found)
    return found[0]


def view_of(row: Row) -> CaseView:
    spec = spec_of(row)
    form = spec.form
    is_json = kind_of(form).is_json and row.label is not None
    reference = parse_json(row.label) if is_json else row.label
    task = Task(
        id=spec.id,
        prompt=spec.prompt,
        instruction=spec.instruction,
        earlier_turns=spec.earlier_turns,
        niche=spec.niche,
        user=spec.user,
        reference=None if row.doubt == "retired" else reference,
        grader=row.grader,
        choices=form.stated_choices,
        json_schema=form.json_schema,
        tools=form.tools,
        tests=row.key.tests if row.key else (),
    )
    return CaseView(
        id=spec.id,
        uid=row.uid,
        niche=spec.niche,
        job=spec.job,
        job_name=spec.job_name,
        task=task,
        label=row.label,
        doubt=row.doubt,
        answer=row.result and row.result.answer,
        reward=row.result and row.credit,
        source=row.source,
        given_by=row.given_by,
        batch=row.batch,
        time=row.given,
    )
