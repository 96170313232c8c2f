"""Carries out an investigation: an examination or a probation, and the review that acts on it."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence

from evomesh.messages.monitoring import Investigation, Suspect
from evomesh.records import Agent
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh_meta_sag.detection import probation
from evomesh_meta_sag.detection.examination import Verdict, examination_test
from evomesh_meta_sag.detection.examiner import Examiner
from evomesh_meta_sag.loop.deploy import Deployer
from evomesh_meta_sag.loop.evaluate import Finding, room_for_quality
from evomesh_meta_sag.loop.review import Reviewer

log = logging.getLogger(__name__)


class Investigator:
    def __init__(
        self, service: Service, deployer: Deployer, examiner: Examiner, reviewer: Reviewer
    ) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._rules = service.settings.meta
        self._acting = service.settings.acting
        self._deployer = deployer
        self._examiner = examiner
        self._reviewer = reviewer
        self._under_examination: Counter[str] = Counter()

    async def carry_out(self, investigation: Investigation) -> Verdict | None:
        """Carries out the investigation, and gives the examination's verdict, if there is one."""
        if investigation.suspect is None:
            await self._reviewer.review(investigation.trigger, {})
        elif investigation.trigger == "probation":
            await self._try_again(investigation.suspect)
        else:
            return await self._examine(investigation, investigation.suspect)
        return None

    async def _examine(self, investigation: Investigation, suspect: Suspect) -> Verdict | None:
        examinees, controls = await self._sides(suspect)
        room = (
            room_for_quality(await self._deployer.graph())
            if suspect.fault == "wrong" and not suspect.stored
            else len(examinees)
        )
        if not (examinees and controls and room > 0):
            return None
        log.info("Examining the %s %s for %s", suspect.kind, suspect.name, suspect.fault)
        await self._bus.emit(
            "suspect", who=suspect.name, fault=suspect.fault, agents=list(examinees)
        )
        async with self._suspended(examinees, doubted=suspect.stored):
            test = examination_test(suspect, self._rules)
            test, error = await self._examiner.examine(suspect, examinees, controls, test)
            if test.verdict == "faulty":
                finding = probation.condemn(suspect, test, error, self._rules, time.time())
                await self._reviewer.review(
                    investigation.trigger, dict.fromkeys(examinees, finding)
                )
            else:
                end = "cleared" if test.verdict else "undecided"
                await self._bus.emit(end, who=suspect.name, passes=test.passes, losses=test.losses)
        return test.verdict

    async def _try_again(self, suspect: Suspect) -> None:
        agent, status = suspect.name, await tables.AGENT_STATUSES.get(self._redis, suspect.name)
        if status is None or status.isolation is None or status.state == "retired":
            return
        if status.isolation.next_try > time.time():  # it was offered or delivered twice
            return
        due = Finding(calls_for="probation", evidence="Its back-off has ended.")
        await self._reviewer.review("probation", {agent: due})
        _, controls = await self._sides(suspect)
        test = probation.probation_test(status.isolation)
        test, _ = await self._examiner.examine(suspect, [agent], controls, test, on_probation=True)
        finding = probation.judge_probation(status.isolation, test, self._rules, time.time())
        await self._reviewer.review("probation", {agent: finding})

    async def _sides(self, suspect: Suspect) -> tuple[list[str], list[Agent]]:
        """Picks who is examined, and the controls: agents on other endpoints, if there are any."""
        roster = await tables.AGENTS.all(self._redis)
        statuses = await tables.AGENT_STATUSES.some(self._redis, roster)
        active = [roster[agent] for agent in statuses if statuses[agent].state == "active"]
        active = [agent for agent in active if agent.model not in self._acting]
        if suspect.kind == "endpoint":
            model, examinees = suspect.name, [a.id for a in active if a.model == suspect.name]
        else:
            model = roster[suspect.name].model if suspect.name in roster else ""
            examinees = [a.id for a in active if a.id == suspect.name]
        others = [a for a in active if a.id not in examinees and not statuses[a.id].suspended]
        elsewhere = [a for a in others if a.model != model]
        return examinees, elsewhere or others

    @contextlib.asynccontextmanager
    async def _suspended(self, agents: Sequence[str], *, doubted: bool) -> AsyncIterator[None]:
        """Keeps the agents out of new teams meanwhile.

        Half the pool stays at work, or one agent if these have already failed a spot check.
        """
        self._under_examination += Counter(agents)
        try:
            await self._suspend(agents, doubted=doubted)
            yield
        finally:
            self._under_examination -= Counter(agents)
            await self.reinstate(agents)

    async def _suspend(self, agents: Sequence[str], *, doubted: bool) -> None:
        async with self._deployer.lock:
            statuses = await tables.AGENT_STATUSES.all(self._redis)
            working = [agent for agent, status in statuses.items() if status.takes_work]
            room = max(0, len(working) - (1 if doubted else (len(statuses) + 1) // 2))
            suspended = [agent for agent in agents if agent in working][:room]
            suspended += [a for a in agents if doubted and a in statuses and statuses[a].suspended]
            await self._deployer.write_statuses(
                {a: statuses[a].replace(suspended=True, doubted=doubted) for a in suspended}
            )

    async def reinstate(self, agents: Sequence[str]) -> None:
        """Ends the suspension of those that no examination holds, as after a restart."""
        async with self._deployer.lock:
            free = [agent for agent in agents if agent not in self._under_examination]
            statuses = await tables.AGENT_STATUSES.some(self._redis, free)
            back = {
                agent: s.replace(suspended=False, doubted=False)
                for agent, s in statuses.items()
                if s.suspended
            }
            if back:
                await self._deployer.write_statuses(back)
