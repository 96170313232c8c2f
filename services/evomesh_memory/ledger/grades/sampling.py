"""Keeps each late grade's `counts` true to the feedback on its neighbours."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Select, false, select

from evomesh.messages.work import PASSING_REWARD
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Reader, Row, Writer
from evomesh_memory.ledger.grades.fairness import LateGrade, fairly_sampled

_COLUMNS = ("pk", "place", "audit", "credit", "counts", "position")
NEAR = 1000  # places that are further apart than this are looked at on their own


def recount(db: Writer, tenant: str, niche: str, places: Collection[int]) -> list[int]:
    """Decides again which grades count, and gives the positions of the cases that changed."""
    if not places:
        return []
    rules, changed = db.settings.feedback, list[int]()
    covers = rules.covers if db.settings.rules.samples_fairly else "all"
    here = (cases.c.tenant == tenant, cases.c.niche == niche, cases.c.place.is_not(None))
    everyone = select(*(cases.c[name] for name in _COLUMNS)).where(
        *here, cases.c.grade.is_not(None), cases.c.in_balance == false()
    )
    audits, window = everyone.where(cases.c.audit.is_not(None)), rules.window
    plain = select(cases.c.place).where(*here, cases.c.audit.is_(None))
    has_audits = len(db.among(plain, cases.c.place, places)) < len(set(places))
    for first, last in _stretches(places):
        near = _around(db, everyone, first, last, window)
        if has_audits:
            near += _around(db, audits, first, last, window)
        if not near:
            continue
        first, last = min(row.place for row in near), max(row.place for row in near)
        rows, fair = _around(db, everyone, first, last, window), set[int]()
        if covers == "auto":
            audited = {row.audit: row for row in _around(db, audits, first, last, window)}
            reports = [LateGrade(row.place, _confirms(row), row.audit is not None) for row in rows]
            answered = [LateGrade(number, _confirms(row)) for number, row in audited.items()]
            fair = fairly_sampled(reports, window)
            fair |= {audited[number].place for number in fairly_sampled(answered, window)}
        # The rows beyond these were read only to complete the others' windows.
        inner = (row for row in rows if first <= row.place <= last)
        flipped = [row for row in inner if row.counts != (covers == "all" or row.place in fair)]
        db.update(
            cases, {r.pk: {"counts": not r.counts, "changed": db.next_seq()} for r in flipped}
        )
        changed += [row.position for row in flipped]
    return changed


def _around(db: Reader, query: Select[Any], first: int, last: int, reach: int) -> list[Row]:
    """Gives the rows between two places in order, and `reach` more on each side."""
    place = cases.c.place
    return [
        *db.all(query.where(place < first).order_by(place.desc()).limit(reach))[::-1],
        *db.all(query.where(place.between(first, last)).order_by(place)),
        *db.all(query.where(place > last).order_by(place).limit(reach)),
    ]


def _confirms(row: Row) -> bool:
    return bool(row.credit >= PASSING_REWARD)


def _stretches(places: Collection[int]) -> Iterator[tuple[int, int]]:
    ordered = sorted(places)
    starts = [n for n, place in enumerate(ordered) if n == 0 or place - ordered[n - 1] > NEAR]
    for start, end in zip(starts, (*starts[1:], len(ordered)), strict=False):
        yield ordered[start], ordered[end - 1]
