"""One agent on the bus, under its own key. It has no other way to reach a teammate."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping

from nats.aio.subscription import Subscription

from evomesh.api.graph import InjectedFault, Probe
from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.bus.consumer import OUTAGES
from evomesh.messages.agent import (
    Absence,
    Assignment,
    Denial,
    Dismissal,
    Envelope,
    Heartbeat,
    Note,
    Report,
)
from evomesh.runtime.service import Service
from evomesh.telemetry.steps import taking_part
from evomesh_agents import handlers
from evomesh_agents.actor import Actor
from evomesh_agents.mailbox import Mailbox
from evomesh_agents.model_caller import ModelCaller, TimedEndpoint
from evomesh_agents.session import AgentSession
from evomesh_agents.tool_client import ToolClient

# A teammate's message can arrive just before the assignment that it belongs to.
UNCLAIMED_MAIL_SECONDS = 10

log = logging.getLogger(__name__)


class HostedAgent:
    def __init__(
        self,
        agent: str,
        endpoint: TimedEndpoint,
        others: Mapping[str, TimedEndpoint],
        service: Service,
    ) -> None:
        self.bus = Bus(agent, on_denied=self._on_denied, on_disconnect=self._leave_all)
        self.caller = ModelCaller(endpoint)
        self._endpoints = others
        self._tools = ToolClient(self.bus, service.settings)
        self._service = service
        self._assignments: Subscription | None = None
        self._sessions: dict[str, AgentSession] = {}
        self._mail: dict[str, Mailbox] = defaultdict(Mailbox)

    async def join(self, seed: str) -> None:
        me = self.bus.name
        settings = self._service.settings
        await self.bus.connect(settings.address("nats"), seed, settings.tls)
        await self.bus.subscribe(subjects.MESH, self._on_envelope, "*", me)
        # Shared, since two hosts run it for a moment while one hands it to the other.
        self._assignments = await self.bus.subscribe(
            subjects.ASSIGN, self._on_assignment, me, shared=True
        )
        await self.bus.subscribe(subjects.ABSENT, self._on_absence, me)
        await self.bus.subscribe(subjects.DISMISS, self._on_dismissal, me)
        await self.bus.subscribe(subjects.INJECT_FAULT, self._on_injected_fault, me)
        await self.bus.subscribe(subjects.PROBE, self._on_probe, me)
        await self.bus.subscribe(subjects.TOOL_REPLY, self._tools.on_reply, me)
        await self.bus.client.flush()

    async def wind_down(self) -> bool:
        """Stops taking work, and tells whether it has none left."""
        if self._assignments:
            assignments, self._assignments = self._assignments, None
            await assignments.drain()  # type: ignore[no-untyped-call]
        return not self._sessions

    async def beat(self) -> None:
        stale = time.monotonic() - UNCLAIMED_MAIL_SECONDS
        for session in self._mail.keys() - self._sessions.keys():
            if self._mail[session].opened < stale:
                del self._mail[session]
        if self._sessions:
            heartbeat = Heartbeat(sessions=tuple(self._sessions))
            await self.bus.publish(subjects.WORKING, heartbeat, self.bus.name)

    async def _on_assignment(self, assignment: Assignment, _: str) -> None:
        mail, work, caller = self._mail[assignment.session], assignment.work, self.caller
        if work.kind != "dreaming" and work.model:
            caller = ModelCaller(self._endpoints[work.model])
        if caller.endpoint.config.acts:
            caller = Actor(caller.endpoint, assignment, self._service)
        session = AgentSession(assignment, self.bus, caller, mail, self._tools, self._service.bus)
        self._sessions[assignment.session] = session
        self._service.spawn(self._take_part(session))

    async def _take_part(self, session: AgentSession) -> None:
        assignment, me = session.assignment, session.me
        try:
            with taking_part(me, assignment.work):
                report = await self._do(session)
            if assignment.session in self._sessions:
                await self.bus.publish(subjects.REPORTS[assignment.dispatcher], report, me)
        except OUTAGES as outage:  # its silence gets the task a new team
            log.warning("%s leaves its %s: %s", me, assignment.work.kind, outage)
        except Exception:  # a failure in one session must not end all agents' work
            log.exception("%s failed in its %s", me, assignment.work.kind)
        finally:
            self._sessions.pop(assignment.session, None)
            self._mail.pop(assignment.session, None)

    async def _do(self, session: AgentSession) -> Report:
        work = session.assignment.work
        if work.kind == "dreaming":
            return await handlers.dream(session, work)
        if work.kind == "consultation":
            return await handlers.advise(session, work)
        if session.me == session.assignment.team[0]:
            log.info("%s leads task %s", session.me, work.spec.id)
        return await handlers.solve(session, work)

    async def _on_envelope(self, envelope: Envelope, sender: str) -> None:
        self._mail[envelope.session].deliver(sender, envelope.note)

    async def _on_absence(self, absence: Absence, _: str) -> None:
        self._mail[absence.session].set_absent(absence.member)

    async def _on_dismissal(self, dismissal: Dismissal, _: str) -> None:
        if session := self._sessions.get(dismissal.session):
            session.dismiss()

    async def _on_injected_fault(self, injection: InjectedFault, _: str) -> None:
        self.caller.inject_fault(injection)

    async def _on_probe(self, probe: Probe, _: str) -> None:
        envelope = Envelope(task_id="probe", session="probe", note=Note())
        await self.bus.publish(subjects.MESH, envelope, self.bus.name, probe.receiver)

    async def _on_denied(self, subject: str) -> None:
        if subject.startswith("mesh."):
            denial = Denial(receiver=subject.rpartition(".")[2])
            await self.bus.publish(subjects.DENIED, denial, self.bus.name)

    async def _leave_all(self) -> None:
        """Leaves every session, since messages are lost while the broker is away.

        Its silence gets each task a new team.
        """
        while self._sessions:
            self._sessions.popitem()[1].dismiss()
