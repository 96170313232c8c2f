"""Keeps each late grade's `counts` true to the feedback on its neighbours."""

from collections.abc import Collection, Iterator

from sqlalchemy import false, select

from evomesh.messages.work import PASSING_REWARD
from evomesh_memory.database.schema import cases
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.grades.fairness import Report, fairly_sampled

NEAR = 1000  # places that are further apart than this are looked at on their own


def recount(db: Writer, tenant: str, niche: str, places: Collection[int]) -> list[int]:
    """Gives the positions of the cases that have started or stopped counting."""
    rules, changed = db.settings.feedback, list[int]()
    covers = "all" if db.settings.paper else rules.covers
    query = select(*(cases.c[n] for n in ("pk", "place", "credit", "counts", "position"))).where(
        cases.c.tenant == tenant,
        cases.c.niche == niche,
        cases.c.place.is_not(None),
        cases.c.grade.is_not(None),
        cases.c.in_balance == false(),
    )
    place, reach = cases.c.place, 2 * rules.window
    for first, last in _stretches(places):
        before = db.all(query.where(place < first).order_by(place.desc()).limit(reach))[::-1]
        within = db.all(query.where(place.between(first, last)).order_by(place))
        after = db.all(query.where(place > last).order_by(place).limit(reach))
        reports = [_report(row) for row in (*before, *within, *after)]
        fair = fairly_sampled(reports, rules.window) if covers == "auto" else set()
        # The outer half of each side was read only to complete the inner half's windows.
        near = (*before[-rules.window :], *within, *after[: rules.window])
        flipped = [row for row in near if row.counts != (covers == "all" or row.place in fair)]
        db.update(
            cases, {r.pk: {"counts": not r.counts, "changed": db.next_seq()} for r in flipped}
        )
        changed += [row.position for row in flipped]
    return changed


def _report(row: Row) -> Report:
    return Report(row.place, row.credit >= PASSING_REWARD)


def _stretches(places: Collection[int]) -> Iterator[tuple[int, int]]:
    ordered = sorted(places)
    starts = [n for n, place in enumerate(ordered) if n == 0 or place - ordered[n - 1] > NEAR]
    for start, end in zip(starts, (*starts[1:], len(ordered)), strict=False):
        yield ordered[start], ordered[end - 1]
