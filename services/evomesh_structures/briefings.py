"""Gives a team what memory attached to its task, and asks again if that may be out of date."""

import asyncio
import time
from typing import Self

from evomesh.bus import subjects
from evomesh.bus.connection import Bus
from evomesh.identities import MEMORY
from evomesh.messages.briefing import Briefing
from evomesh.messages.memory import RetrievalQuery, Retrieved
from evomesh.messages.work import Teamed

WAITED_SECONDS = 1.0  # until then, a task does without the grades that came after it


class LastNotice:
    """When a notice last came, or may have been missed. It errs on the late side."""

    def __init__(self, heard: asyncio.Event) -> None:
        self._heard, self._time = heard, time.time()

    def is_after(self, moment: float) -> bool:
        if self._heard.is_set():
            self._heard.clear()
            self._time = time.time()
        return self._time >= moment


class Briefings:
    def __init__(self, bus: Bus, revised: asyncio.Event, advanced: asyncio.Event) -> None:
        self._bus = bus
        self._revised, self._advanced = LastNotice(revised), LastNotice(advanced)

    @classmethod
    async def listening(cls, bus: Bus) -> Self:
        revised = await bus.notices(subjects.REVISED)
        return cls(bus, revised, await bus.notices(subjects.ADVANCED[MEMORY]))

    async def for_team(self, task: Teamed) -> Retrieved:
        briefing = task.briefing
        if briefing and _serves_all(briefing, task) and self._holds(task):
            return _handed_out(briefing, task)
        tried = frozenset(task.shown if task.refused else ())
        query = RetrievalQuery(spec=task.spec, team=task.team, plan=task.plan, tried=tried)
        return await self._bus.ask(subjects.RETRIEVE, query, seconds=30)

    def _holds(self, task: Teamed) -> bool:
        since = task.spec.submitted
        has_waited = time.time() - since > WAITED_SECONDS
        return not (
            self._revised.is_after(since) or (has_waited and self._advanced.is_after(since))
        )


def _serves_all(briefing: Briefing, task: Teamed) -> bool:
    """It has nothing personal, and not the next nearest cases, which later members are shown."""
    plan = task.plan
    needs_more = len(plan.without_controls(task.team)) > 1 and "examples" in plan.aids
    return briefing.personal.isdisjoint(task.team) and not (needs_more and briefing.has_more)


def _handed_out(briefing: Briefing, task: Teamed) -> Retrieved:
    members = {
        member: briefing.by_examples["examples" in task.plan.aids_at(place)]
        for place, member in enumerate(task.team)
        if briefing.by_examples
    }
    return Retrieved(guess=briefing.guess, members=members)
