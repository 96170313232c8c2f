"""Stores lessons and hands them out, and takes back those of a faulty agent."""

import time
from collections.abc import Mapping
from difflib import SequenceMatcher

from sqlalchemy import false, func, select

from evomesh.errors import UserError
from evomesh.messages.learning import FaultyAgent, Teaching
from evomesh.messages.requests import LessonRequest
from evomesh.records import AgentStatus, Vector
from evomesh.text import sha256_hex
from evomesh_memory.database.rows import VECTOR, trial_columns, vector_columns, vector_of
from evomesh_memory.database.schema import cases, grades, lesson_sources, lessons
from evomesh_memory.database.transaction import Row, Writer
from evomesh_memory.ledger.freezing import is_frozen
from evomesh_memory.ledger.lessons.live import (
    LIVE,
    advice_for,
    by_closeness,
    give,
    holders_of,
    item_id,
)
from evomesh_memory.ledger.privacy import Audience, was_shown_others_text

SAME_WORDS = 0.9
_TAUGHT_BY = select(
    *(cases.c[name] for name in ("pk", "tenant", "user", "niche", "job", "label", "scrubbed")),
    *VECTOR,
    grades.c.given,
).join_from(grades, cases, grades.c.case == cases.c.pk)


def teach(
    db: Writer, teaching: Teaching, words: Vector | None, statuses: Mapping[str, AgentStatus]
) -> None:
    """Stores a lesson, unless one of its cases has gone. `words` is the vector of its text."""
    case, trial = db.first(_TAUGHT_BY.where(grades.c.seq == teaching.grade)), teaching.trial
    others = db.among(_TAUGHT_BY, grades.c.seq, teaching.other_grades)
    if case is None or len(others) < len(teaching.other_grades) or _is_tainted(teaching, statuses):
        return
    sources = (case, *others)
    if teaching.authors and any(source.scrubbed for source in sources):
        return
    if trial and is_frozen(db, case.tenant):  # since its dream began
        return
    # A principle is found by the task that it came from, unless that taught no right answer.
    by_case = teaching.kind == "principle" and (case.label is not None or not teaching.authors)
    by_case |= teaching.kind in ("playbook", "program", "method")
    niche = None if teaching.kind == "insight" else case.niche
    uid = sha256_hex(f"{teaching.grade} {case.given} {teaching.kind} {teaching.text}")[:16]
    is_dreamt = bool(teaching.authors) and teaching.kind != "reflection"
    closed_only = is_dreamt and any(
        source.user not in (None, case.user) or was_shown_others_text(db, source.pk, case.user)
        for source in sources
    )
    receivers = set(() if trial and not trial.passed else teaching.recipients or ())
    for_all = teaching.recipients is None
    if teaching.kind == "playbook" and trial and trial.passed:  # it keeps the last one's holders
        for old in advice_for(db, case.tenant, niche, Audience(case.user, closed_only)):
            if (old.kind, old.job) == ("playbook", case.job):
                receivers |= holders_of(db, [old.uid])[old.uid]
                for_all |= old.for_all
    if receivers and not trial and (vector := vector_of(case) if by_case else words):
        # A lesson is a duplicate only of one that all its readers may read too.
        held = advice_for(db, case.tenant, niche, Audience(case.user, closed_only))
        alike = [
            row
            for row, cosine in by_closeness(held, vector)
            if cosine >= db.settings.memory.duplicate_cosine
            and (not by_case or _says_the_same(teaching.text, case.label, row))
        ]
        receivers = receivers.difference(
            *holders_of(db, [row.uid for row in alike], receivers).values()
        )
        receivers = set() if any(row.for_all for row in alike) else receivers
    is_wanted = receivers or trial or teaching.recipients is None or teaching.kind == "reflection"
    if is_wanted and not db.first(select(lessons.c.seq).where(lessons.c.uid == uid)):
        row = {"tenant": case.tenant, "uid": uid, "kind": teaching.kind, "niche": niche}
        row |= {"grade": teaching.grade, "text": teaching.text, "authors": teaching.authors}
        row |= {"time": time.time(), "for_all": for_all, "closed_only": closed_only}
        row |= trial_columns(trial) | vector_columns(None if by_case else words)
        [seq] = db.append(lessons, [row])
        db.insert(lesson_sources, [{"lesson": seq, "grade": one} for one in teaching.other_grades])
        give(db, case.tenant, uid, receivers)


def add_lesson(db: Writer, request: LessonRequest, words: Vector) -> str:
    """Stores the operator's own lesson, for every agent, and gives its id."""
    tenant, new = request.tenant, request.lesson
    uid = sha256_hex(f"{tenant}\n{new.niche}\n{new.text}")[:16]
    added = LIVE.where(
        lessons.c.tenant == tenant, lessons.c.kind == "added", lessons.c.niche == new.niche
    )
    if not db.first(added.where(lessons.c.uid == uid)):
        limit = db.settings.memory.capacity
        if db.value(added.with_only_columns(func.count())) >= limit:
            raise UserError(f"This niche already holds {limit} added lessons; delete one first.")
        row = {"tenant": tenant, "uid": uid, "kind": "added", "niche": new.niche, "text": new.text}
        more = {"authors": (), "time": time.time(), "for_all": True}
        db.append(lessons, [row | more | vector_columns(words)])
    return item_id("added", uid)


def retract_lessons(db: Writer, faulty: FaultyAgent) -> int:
    """Takes back the words that a faulty agent helped to write. Cases stay."""
    recent = [lessons.c.time >= faulty.since, lessons.c.retracted == false()]
    recent += [lessons.c.tenant == faulty.tenant] if faulty.tenant else []
    rows = db.all(select(lessons.c.seq, lessons.c.authors).where(*recent))
    tainted = {row.seq: {"retracted": True} for row in rows if faulty.agent in row.authors}
    db.update(lessons, tainted)
    return len(tainted)


def _is_tainted(teaching: Teaching, statuses: Mapping[str, AgentStatus]) -> bool:
    """Tells whether an author was cut off while the lesson was on its way."""
    isolations = (statuses[author].isolation for author in teaching.authors if author in statuses)
    return any(isolation and not isolation.drill for isolation in isolations)


def _says_the_same(text: str, label: str | None, held: Row) -> bool:
    """Tells whether two lessons have the same words and answer, which no case's vector shows."""
    likeness = SequenceMatcher(None, text.split(), held.text.split()).ratio()
    return label == held.label and likeness >= SAME_WORDS
