"""Keeps a named user's text, and what was learned from it, out of answers that could quote it."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import select

from evomesh.config.settings import Settings
from evomesh.kinds.registry import kind_of
from evomesh.messages.work import TaskSpec
from evomesh_memory.database.schema import cases, grades, lessons, shown
from evomesh_memory.database.transaction import Reader, Row


@dataclass(frozen=True)
class Audience:
    """The task that a prompt is for."""

    user: str | None
    closed: bool = False

    @classmethod
    def of(cls, spec: TaskSpec, settings: Settings) -> Self:
        has_tools = settings.tool_servers(spec.tenant, spec.niche)
        return cls(spec.user, kind_of(spec.form).is_closed and not has_tools)

    @property
    def users(self) -> tuple[str | None, ...] | None:
        """Gives those whose cases it may be shown, or None for everyone's."""
        return None if self.closed else (None, self.user)

    def may_read(self, lesson: Row) -> bool:
        return self.closed or (lesson.user in (None, self.user) and not lesson.closed_only)


def was_shown_others_text(db: Reader, case: int, user: str | None) -> bool:
    """Tells whether a closed task's members read another user's text. Their replies may hold it."""
    items = select(shown.c.item).where(shown.c.case == case)
    written = (
        select(cases.c.user, lessons.c.closed_only)
        .join_from(lessons, grades, lessons.c.grade == grades.c.seq)
        .join(cases, grades.c.case == cases.c.pk)
        .where(lessons.c.uid.in_(items))
    )
    owners = db.column(select(cases.c.user).where(cases.c.uid.in_(items)))
    return bool({*owners} - {None, user}) or not all(map(Audience(user).may_read, db.all(written)))
