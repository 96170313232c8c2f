"""Gives agents work: a task, a dream, or one question to one agent's model."""

import secrets
import time
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from evomesh.api.graph import Edge
from evomesh.bus import subjects
from evomesh.llm.structured import schema_of
from evomesh.messages.agent import Assignment, Consultation, Denial, Heartbeat, Report, Work
from evomesh.messages.graph import Lease
from evomesh.messages.work import Team
from evomesh.runtime.service import Service
from evomesh.sessions.session import OVERTIME_SECONDS, Session
from evomesh.task import Tokens
from evomesh.telemetry.task_context import current_task

Reply = TypeVar("Reply", bound=BaseModel)


class SessionDispatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._sessions: dict[str, Session] = {}

    async def listen(self) -> None:
        bus = self._service.bus
        await bus.subscribe(subjects.WORKING, self._on_heartbeat)
        await bus.subscribe(subjects.REPORTS[self._service.name], self._on_report)
        await bus.subscribe(subjects.DENIED, self._on_denial)

    def lease_for(self, team: Team, edges: list[Edge]) -> Lease:
        expires = time.time() + self._service.settings.task_seconds + 2 * OVERTIME_SECONDS
        return Lease(members=team, edges=tuple(edges), expires=expires)

    async def run_session(self, team: Team, work: Work, seconds: float | None = None) -> Session:
        """Gives the team its work, and returns the session once it has ended."""
        assignment = Assignment(
            session=secrets.token_hex(8),
            dispatcher=self._service.name,
            team=team,
            seconds=seconds or self._service.settings.task_seconds,
            work=work,
        )
        session = self._sessions[assignment.session] = Session(self._service, assignment)
        try:
            await session.run()
        finally:
            del self._sessions[assignment.session]
        return session

    async def consult(
        self,
        agent: str,
        request: str,
        reply: type[Reply],
        *,
        urgent: bool = False,
        model: str | None = None,
    ) -> tuple[Reply | None, Tokens]:
        """Asks one agent's model, or another through it. The reply is None if it is of no use."""
        work = Consultation(
            request=request,
            reply_schema=schema_of(reply),
            urgent=urgent,
            model=model,
            task=current_task.get(),
        )
        # A task is waiting for an urgent one, and can do without it.
        seconds = self._service.settings.task_seconds / 10 if urgent else None
        session = await self.run_session((agent,), work, seconds)
        return read_report(session, reply), session.tokens

    async def write(self, agent: str, request: str, model: str | None) -> tuple[str | None, Tokens]:
        """Asks for plain text, since small models garble code inside JSON."""
        work = Consultation(request=request, reply_schema=None, urgent=False, model=model)
        session = await self.run_session((agent,), work)
        report = session.reports.get(agent)
        return report.answer if report else None, session.tokens

    async def _on_heartbeat(self, heartbeat: Heartbeat, agent: str) -> None:
        for session in self._sessions.keys() & heartbeat.sessions:
            self._sessions[session].hear(agent)

    async def _on_report(self, report: Report, agent: str) -> None:
        if session := self._sessions.get(report.session):
            session.take_report(agent, report)

    async def _on_denial(self, denial: Denial, agent: str) -> None:
        for session in list(self._sessions.values()):
            await session.take_denial(agent, denial.receiver)


def read_report(session: Session, kind: type[Reply]) -> Reply | None:
    """Parses what the first member reported."""
    lead = session.assignment.team[0]
    if lead in session.lost:
        return None
    try:
        return kind.model_validate_json(session.reports[lead].answer or "")
    except ValidationError:
        return None
