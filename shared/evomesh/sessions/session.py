"""Seeing one team through one try at its work. The members talk among themselves; this only
starts them, tells them whom not to wait for, and collects their reports."""

import asyncio
import contextlib
import time

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES
from evomesh.messages.agent import HEARTBEAT_SECONDS, Absence, Assignment, Dismissal, Report
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh.task import Tokens

SILENCE_SECONDS = 10 * HEARTBEAT_SECONDS
# A member's last message and its report travel by different subjects, so either may come first.
LAST_MESSAGE_SECONDS = 1.0
OVERTIME_SECONDS = 15


class Session:
    def __init__(self, service: Service, assignment: Assignment) -> None:
        self.assignment = assignment
        self.reports: dict[str, Report] = {}
        self.lost: dict[str, str] = {}  # member: why nothing that it says is used
        self._service = service
        self._last_heard = dict.fromkeys(assignment.team, time.monotonic())
        self._silent: set[str] = set()
        self._absent: set[str] = set()
        self._ended = asyncio.Event()

    async def run(self) -> None:
        deadline = time.monotonic() + self.assignment.seconds + OVERTIME_SECONDS
        try:
            body = self.assignment.model_dump_json().encode()
            for member in self.assignment.team:
                await self._service.bus.client.publish(subjects.ASSIGN.at(member), body)
            while self._awaited and time.monotonic() < deadline:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        await self._ended.wait()
                with contextlib.suppress(*OUTAGES):  # the team needs no store to go on
                    await self._notice_cuts()
                if self._awaited:
                    await self._notice_absences()
        finally:
            for member in set(self.assignment.team) - set(self.reports):
                self.lost.setdefault(member, "fell silent")
                await self._dismiss(member)

    @property
    def tokens(self) -> Tokens:
        return sum((report.tokens for report in self.reports.values()), Tokens())

    def hear(self, member: str) -> None:
        if member in self._awaited:
            self._last_heard[member] = time.monotonic()

    def take_report(self, member: str, report: Report) -> None:
        if member in self._awaited:
            self.hear(member)
            self.reports[member] = report
            if not self._awaited:
                self._ended.set()

    async def take_denial(self, sender: str, receiver: str) -> None:
        if {sender, receiver} <= set(self.assignment.team):
            await self._tell_absent(sender, receiver)

    @property
    def _awaited(self) -> set[str]:
        return set(self.assignment.team) - set(self.reports) - self._silent

    async def _notice_cuts(self) -> None:
        statuses = await self._service.reads.some(tables.AGENT_STATUSES, self.assignment.team)
        for member, status in statuses.items():
            if status.cut and member not in self.lost:
                self.lost[member] = "was cut off"
                await self._dismiss(member)

    async def _notice_absences(self) -> None:
        for member in set(self.assignment.team) - self._absent:
            quiet = time.monotonic() - self._last_heard[member]
            if member not in self.reports and quiet > SILENCE_SECONDS:
                self._silent.add(member)
            ended = member in self.reports and quiet > LAST_MESSAGE_SECONDS
            if ended or member in self._silent:
                self._absent.add(member)
                await self._tell_absent(member, *self._awaited)

    async def _tell_absent(self, member: str, *listeners: str) -> None:
        absence = Absence(session=self.assignment.session, member=member)
        for listener in listeners:
            await self._service.bus.publish(subjects.ABSENT, absence, listener)

    async def _dismiss(self, member: str) -> None:
        dismissal = Dismissal(session=self.assignment.session)
        await self._service.bus.publish(subjects.DISMISS, dismissal, member)
