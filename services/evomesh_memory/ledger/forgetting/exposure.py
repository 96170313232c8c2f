"""Follows a forgotten task's terms to the later tasks whose prompts held them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select

from evomesh.kinds.registry import kind_of
from evomesh_memory.database.schema import cases, grades, lesson_sources, lessons, shown
from evomesh_memory.database.transaction import Reader, Row, Writer, chunks
from evomesh_memory.ledger.forgetting.particulars import (
    Particulars,
    digest_of,
    grades_of,
    inputs_of,
)
from evomesh_memory.ledger.forgetting.terms import terms_among, terms_of

Exposure = Mapping[int, Set[str]]  # by case: the forgotten tasks' terms that it was shown
_COLUMNS = ("pk", "uid", "tenant", "id", "digest", "spec", "result", "teamwork")
_CASES = select(*(cases.c[name] for name in _COLUMNS))


@dataclass(frozen=True)
class AnsweredCase:
    case: Row
    grades: Sequence[Row]

    @cached_property
    def terms(self) -> set[str]:
        """Gives those of its answers and calls. A closed answer can quote nothing."""
        answers = () if kind_of(self.case.spec.form).is_closed else set(self._answers())
        attempts = self.case.teamwork.attempts.values() if self.case.teamwork else ()
        calls = (json.dumps(c.arguments, ensure_ascii=False) for a in attempts for c in a.calls)
        return {term for text in (*answers, *calls) if text for term in terms_of(text)}

    def _answers(self) -> Iterator[str | None]:
        if result := self.case.result:
            yield from (result.answer, result.partial, *(one.answer for one in result.alternatives))
        if work := self.case.teamwork:
            yield from (work.answer, *(own.answer for own in work.attempts.values()))
            yield work.assessment.overruled if work.assessment else None
        for grade in self.grades:  # a label or a correction may be completed from the answer
            yield grade.scores.correction if grade.scores else None
            if grade.feedback and grade.feedback.key:
                yield from grade.feedback.key.references


def follow(
    db: Writer, particulars: Particulars, items: Mapping[str, Set[str]], cited: Exposure
) -> Exposure:
    """Finds the tasks that were shown these items, and in turn those shown a quotation of one.

    `items` has the terms of each deleted case and lesson, by its uid. `cited` has the tasks that
    memory answered from those cases, which count only if they quote one.
    """
    exposure = defaultdict(set, _take_due(db, particulars, set().union(*items.values())))
    for one in read_readers(db, cited):
        if particulars.among(one.terms & cited[one.case.pk]):
            exposure[one.case.pk] |= cited[one.case.pk]
    own = select(shown).join(cases).where(cases.c.tenant == particulars.tenant)
    grown = set(exposure)
    while items or grown:
        for key, item in db.among(own, shown.c.item, items):
            if key not in exposure or not items[item] <= exposure[key]:
                exposure[key] |= items[item]
                grown.add(key)
        said: dict[str, set[str]] = defaultdict(set)
        for one in read_readers(db, grown):
            said[one.case.uid] = one.terms & exposure[one.case.pk]
        for lesson in lessons_of(db, grown):
            said[lesson.uid] |= terms_of(lesson.text) & exposure[lesson.case]
        particular = particulars.among(set().union(*said.values()))
        items, grown = {uid: terms for uid, terms in said.items() if terms & particular}, set()
    return exposure


def note_borrowed(db: Writer, said: Exposure) -> None:
    """Notes the terms that answers keep only because a third task holds them too."""
    keys = [key for key in said if said[key]]
    borrowed = {
        (key, digest_of(term))
        for key, text in inputs_of(db, keys)
        for term in said[key] - terms_among(text, said[key])
    }
    borrowed -= {(row.case, row.item) for row in db.among(select(shown), shown.c.case, keys)}
    db.insert(shown, [{"case": key, "item": digest} for key, digest in borrowed])


def _take_due(db: Writer, particulars: Particulars, terms: Set[str]) -> dict[int, set[str]]:
    """Gives the borrowed terms that no task holds any more, by case, and drops their notes."""
    by_digest = {digest_of(term): term for term in terms}
    is_own = shown.c.case.in_(select(cases.c.pk).where(cases.c.tenant == particulars.tenant))
    notes = db.among(select(shown).where(is_own), shown.c.item, by_digest)
    due = particulars.among({by_digest[note.item] for note in notes})
    for some in chunks(due):
        db.run(shown.delete().where(is_own, shown.c.item.in_([*map(digest_of, some)])))
    by_case = defaultdict(set)
    for note in notes:
        if by_digest[note.item] in due:
            by_case[note.case].add(by_digest[note.item])
    return by_case


def read_readers(db: Reader, keys: Collection[int]) -> list[AnsweredCase]:
    given = grades_of(db, keys)
    return [AnsweredCase(case, given[case.pk]) for case in db.among(_CASES, cases.c.pk, keys)]


def lessons_of(db: Reader, keys: Collection[int]) -> list[Row]:
    """Gives what was made from these cases, once for each of them."""
    named = select(lessons.c.seq, lessons.c.uid, lessons.c.text, grades.c.case)
    first = named.join_from(lessons, grades, lessons.c.grade == grades.c.seq)
    others = named.join_from(lessons, lesson_sources).join(
        grades, lesson_sources.c.grade == grades.c.seq
    )
    return [row for made in (first, others) for row in db.among(made, grades.c.case, keys)]
