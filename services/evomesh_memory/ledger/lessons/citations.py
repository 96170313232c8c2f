"""Finds the answers that a case or a lesson was behind, whether or not they were graded."""

from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import BigInteger, ColumnElement, bindparam, func, select

from evomesh.task import Result
from evomesh_memory.database.schema import cases, citations, shown
from evomesh_memory.database.transaction import Reader, Row, Writer

_CITE = citations.insert().from_select(
    ["case", "source"],
    select(bindparam("answer", type_=BigInteger), cases.c.pk).where(
        cases.c.tenant == bindparam("tenant"),
        cases.c.id == bindparam("id"),
        cases.c.grade.is_not(None),
    ),
)
_SHOWN = select(shown.c.item, func.count()).group_by(shown.c.item)
_CITED = (
    select(cases.c.uid, func.count())
    .join(citations, citations.c.source == cases.c.pk)
    .group_by(cases.c.uid)
)


def store_citations(db: Writer, ends: Sequence[tuple[Row, Result]]) -> None:
    """Notes the cases behind memory's own answers, which have no prompt to be shown in."""
    rows = [
        {"answer": row.pk, "tenant": row.tenant, "id": case}
        for row, result in ends
        if result.path == "recall"
        for case in set(result.cases)
    ]
    if rows:
        db.connection.execute(_CITE, rows)


def count_answers(db: Reader, uids: Collection[str]) -> Counter[str]:
    in_prompts = Counter(dict(db.among(_SHOWN, shown.c.item, uids)))
    return in_prompts + Counter(dict(db.among(_CITED, cases.c.uid, uids)))


def drew_on(uids: Collection[str]) -> ColumnElement[bool]:
    """Matches the tasks whose answers any of these cases or lessons was behind."""
    source = cases.alias()
    cited = select(citations.c.case).join(source, citations.c.source == source.c.pk)
    in_prompts = select(shown.c.case).where(shown.c.item.in_(uids))
    return cases.c.pk.in_(in_prompts.union(cited.where(source.c.uid.in_(uids))))
