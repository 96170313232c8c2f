"""The triggers: what meta_sag hears, and the investigations that it opens."""

import secrets
import time
from collections.abc import Iterable

from evomesh.api.graph import Trigger
from evomesh.bus import subjects
from evomesh.messages.learning import FaultyAgent, Graded
from evomesh.messages.monitoring import Investigation, Observation, Observations, Suspect
from evomesh.records import Agent, AgentStatus
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh_meta_sag.detection.examiner import Examiner
from evomesh_meta_sag.detection.investigations import Investigator
from evomesh_meta_sag.detection.probation import back_off
from evomesh_meta_sag.detection.screening import Screen
from evomesh_meta_sag.loop.evaluate import Activity


class Triggers:
    def __init__(
        self, service: Service, activity: Activity, examiner: Examiner, investigator: Investigator
    ) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._rules = service.settings.meta
        self._adapts = service.settings.topology == "adaptive"
        self._screens = self._adapts and self._rules.evaluate
        self._activity = activity
        self._examiner = examiner
        self._investigator = investigator
        self._screen = Screen(self._rules.suspect_at)
        self._open: set[str] = set()
        self._known: dict[str, AgentStatus] = {}
        self._sessions = 0

    async def on_sessions(self, news: Observations) -> None:
        for observation in news.sessions:
            await self._on_session(observation)

    async def _on_session(self, observation: Observation) -> None:
        if not observation.spec.drill:
            self._activity.add(observation)
            self._sessions += 1
            if self._rules.every and self._sessions % self._rules.every == 0:
                await self.ask_for_review("periodic")
        if self._screens:
            await self._suspect("fault", self._screen.hear_session(observation))
            waits = (self._activity.waits_for([a], since_sharing=True) for a in observation.crowded)
            if max(waits, default=0) >= self._rules.bottleneck_waits:
                await self.ask_for_review("backlog")

    async def on_graded(self, graded: Graded) -> None:
        if self._screens and graded.counts and graded.answered.path != "recall":
            team = graded.answered.plan.without_controls(graded.answered.team)
            agents = await tables.AGENTS.some(self._redis, team)
            if await self._predates_a_model(graded, agents.values()):
                return
            models = {agent.id: agent.model for agent in agents.values()}
            await self._suspect("drift", self._screen.hear_grade(graded, models))

    async def _predates_a_model(self, graded: Graded, team: Iterable[Agent]) -> bool:
        spec = graded.answered.spec
        if not any(step.operator == "remodel" for one in team for step in one.lineage):
            return False
        since = (await tables.read_record(self._redis, spec.tenant, spec.niche)).remodelled
        return any(spec.submitted < since.get(member, 0) for member in graded.answered.team)

    async def on_investigation(self, investigation: Investigation) -> None:
        suspect = investigation.suspect
        self._open.add(_name(investigation))
        verdict = await self._investigator.carry_out(investigation)
        await self.follow_statuses()
        self._open.discard(_name(investigation))
        if suspect:
            self._screen.start_over(suspect, passed=verdict == "sound")
        if suspect and verdict == "faulty" and suspect.kind == "agent" and not suspect.drill:
            # Others on its endpoint may be next.
            for agent in (await tables.AGENTS.some(self._redis, [suspect.name])).values():
                await self._suspect(
                    investigation.trigger, [suspect.replace(kind="endpoint", name=agent.model)]
                )

    def after_rollback(self) -> None:
        """Starts afresh, since grades may have been wrong and retracted lessons may be back."""
        self._screen.drop_grades()
        self._known.update(dict.fromkeys(self._known, AgentStatus()))

    async def ask_for_review(self, trigger: Trigger) -> None:
        await self._investigate(Investigation(trigger=trigger))

    async def follow_statuses(self) -> bool:
        """Does what each agent's state calls for, and says whether any calls for more.

        It can be repeated, so a restart loses nothing.
        """
        statuses = await tables.AGENT_STATUSES.all(self._redis)
        if suspended := [agent for agent, status in statuses.items() if status.suspended]:
            await self._investigator.reinstate(suspended)
        for agent in self._known.keys() - statuses.keys():
            self._screen.forget(agent)
            del self._known[agent]
        for agent, status in statuses.items():
            if agent not in self._known and self._sessions:
                await self.ask_for_review("new agent")
            if status.state != self._known.get(agent, AgentStatus()).state:
                await self._on_new_state(agent, status)
            self._known[agent] = status
            isolation = status.isolation
            if isolation and status.state != "retired" and isolation.next_try <= time.time():
                suspect = Suspect(
                    kind="agent",
                    name=agent,
                    fault=isolation.fault,
                    since=isolation.since,
                    drill=isolation.drill,
                )
                waited = back_off(isolation.strikes, self._rules, drill=isolation.drill)
                if await self._examiner.can_examine(suspect, since=isolation.next_try - waited):
                    await self._investigate(Investigation(trigger="probation", suspect=suspect))
        return any(status.isolation or status.suspended for status in statuses.values())

    async def _on_new_state(self, agent: str, status: AgentStatus) -> None:
        self._screen.forget(agent)
        isolation = status.isolation
        if status.state == "retired":
            await self._bus.enqueue(subjects.RETIRE, FaultyAgent(agent=agent), secrets.token_hex(8))
        elif isolation and not isolation.drill:
            faulty = FaultyAgent(agent=agent, since=isolation.since)
            await self._bus.enqueue(subjects.RETRACT, faulty, secrets.token_hex(8))

    async def _suspect(self, trigger: Trigger, suspects: list[Suspect]) -> None:
        agents = await tables.AGENTS.some(
            self._redis, (s.name for s in suspects if s.kind == "agent")
        )
        for suspect in suspects:
            model = agents[suspect.name].model if suspect.name in agents else None
            if suspect.kind == "endpoint" or f"endpoint:{model}" not in self._open:
                await self._investigate(Investigation(trigger=trigger, suspect=suspect))

    async def _investigate(self, investigation: Investigation) -> None:
        name = _name(investigation)
        if (self._adapts or investigation.trigger == "probation") and name not in self._open:
            self._open.add(name)
            try:
                await self._bus.enqueue(subjects.INVESTIGATION, investigation, secrets.token_hex(8))
            except BaseException:
                self._open.discard(name)
                raise


def _name(investigation: Investigation) -> str:
    """Names an investigation. Only one of a name is open at a time."""
    return (
        f"{investigation.suspect.kind}:{investigation.suspect.name}"
        if investigation.suspect
        else investigation.trigger
    )
