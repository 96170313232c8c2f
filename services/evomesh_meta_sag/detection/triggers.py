"""The triggers: what meta_sag hears, and the investigations that it opens."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Iterable, Mapping
from weakref import WeakValueDictionary

from evomesh.api.graph import Trigger
from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES, outlast_outages
from evomesh.distrust import cut_reason
from evomesh.messages.learning import FaultyAgent, Graded
from evomesh.messages.monitoring import (
    Distrusted,
    Investigation,
    Observation,
    Observations,
    SpotCheck,
    Suspect,
    Vetting,
)
from evomesh.records import Agent, AgentStatus, Isolation
from evomesh.runtime.service import Service
from evomesh.storage import tables
from evomesh_meta_sag.detection.baseline_store import BaselineStore
from evomesh_meta_sag.detection.examiner import Examiner
from evomesh_meta_sag.detection.investigations import Investigator
from evomesh_meta_sag.detection.probation import back_off
from evomesh_meta_sag.detection.screening import Screen
from evomesh_meta_sag.detection.watcher import Watcher
from evomesh_meta_sag.loop.evaluate import Activity

FAILED_CHECK = "failed:"  # before a model's name, it names the examination that follows


class Triggers:
    def __init__(
        self,
        service: Service,
        activity: Activity,
        examiner: Examiner,
        investigator: Investigator,
        watcher: Watcher,
    ) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._rules = service.settings.meta
        self._marks = service.settings.rules.contains_faults
        self._adapts = service.settings.topology == "adaptive"
        self._screens = self._adapts and self._rules.evaluate
        self._activity = activity
        self._examiner = examiner
        self._investigator = investigator
        self._watcher, self._watches = watcher, service.settings.watches
        self._checking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._doubts: set[asyncio.Future[None]] = set()
        self._screen = Screen(self._rules.suspect_at)
        self.baselines = BaselineStore(service, self._screen, watcher.watch)
        self._open: set[str] = set()
        self._known: dict[str, AgentStatus] = {}
        self._following = asyncio.Lock()
        self._sessions = 0

    async def on_sessions(self, news: Observations) -> None:
        for observation in news.sessions:
            # A redelivery would count the earlier ones again, and a fault will show again anyway.
            with contextlib.suppress(*OUTAGES):
                await self._on_session(observation)

    async def _on_session(self, observation: Observation) -> None:
        if not observation.spec.drill:
            self._activity.add(observation)
            self._sessions += 1
            if self._rules.every and self._sessions % self._rules.every == 0:
                await self.ask_for_review("periodic")
        if self._screens:
            await self._suspect("fault", self._screen.hear_session(observation))
            await self._call_for(await self._watcher.on_session(observation))
            waits = (self._activity.waits_for([a], since_sharing=True) for a in observation.crowded)
            if max(waits, default=0) >= self._rules.bottleneck_waits:
                await self.ask_for_review("backlog")

    async def on_graded(self, graded: Graded) -> None:
        is_new = graded.position > self.baselines.position
        if self._screens and is_new and graded.counts and graded.answered.path != "recall":
            team = graded.answered.plan.without_controls(graded.answered.team)
            agents = await tables.AGENTS.some(self._redis, team)
            if await self._predates_a_model(graded, agents.values()):
                return
            models = {agent.id: agent.model for agent in agents.values()}
            self.baselines.position = graded.position
            suspects = self._screen.hear_grade(graded, models)
            checks = self._watcher.on_graded(graded)
            await outlast_outages(lambda: self._suspect("drift", suspects))
            await outlast_outages(lambda: self._call_for(checks))

    async def on_vetting(self, vetting: Vetting) -> Distrusted:
        """Replies once every doubt is settled, so that no fault spreads while it is checked."""
        if vetting.check:
            await self._check(vetting.check)
        if self._doubts:
            await asyncio.wait(self._doubts)
        if not any(name.startswith(FAILED_CHECK) for name in self._open):
            return Distrusted(agents=())
        roster = (await tables.AGENTS.all(self._redis)).values()
        return Distrusted(
            agents=tuple(a.id for a in roster if FAILED_CHECK + a.model in self._open)
        )

    async def _check(self, check: SpotCheck) -> None:
        """Holds a check. If the model fails it, every other model is checked too."""
        settled = asyncio.get_running_loop().create_future()
        if check.cause == "doubt":
            self._doubts.add(settled)
        try:
            if await self._fails(check):
                await asyncio.gather(*map(self._fails, await self._watcher.sweep(check)))
        finally:
            self._doubts.discard(settled)
            settled.set_result(None)

    async def _fails(self, check: SpotCheck) -> bool:
        """Opens an examination if the model fails. One that awaits its verdict is not asked."""
        async with self._checking.setdefault(check.model, asyncio.Lock()):
            if FAILED_CHECK + check.model in self._open:
                return False
            if suspect := await self._watcher.check(check):
                await self._investigate(Investigation(trigger="drift", suspect=suspect))
            return suspect is not None

    async def _predates_a_model(self, graded: Graded, team: Iterable[Agent]) -> bool:
        spec = graded.answered.spec
        if not any(step.operator == "remodel" for one in team for step in one.lineage):
            return False
        since = (await tables.read_record(self._redis, spec.tenant, spec.niche)).remodelled
        return any(spec.submitted < since.get(member, 0) for member in graded.answered.team)

    async def on_investigation(self, investigation: Investigation) -> None:
        suspect = investigation.suspect
        self._open.add(_name(investigation))
        try:
            if investigation.check:
                await self._check(investigation.check)
                return
            verdict = await self._investigator.carry_out(investigation)
            if suspect and investigation.trigger != "probation":
                await self._watcher.after_examination(suspect, verdict)
            await self.follow_statuses()
        finally:  # one that ends as a dead letter must not bar the next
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
        async with self._following:  # or one would act on statuses that the other has outdated
            return await self._follow(await tables.AGENT_STATUSES.all(self._redis))

    async def _follow(self, statuses: Mapping[str, AgentStatus]) -> bool:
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
                await self._offer_probation(agent, isolation)
        return any(status.isolation or status.suspended for status in statuses.values())

    async def _offer_probation(self, agent: str, isolation: Isolation) -> None:
        """Opens a probation on newly graded tasks, or on stored cases if new tasks have none."""
        suspect = Suspect(
            kind="agent",
            name=agent,
            fault=isolation.fault,
            since=isolation.since,
            drill=isolation.drill,
        )
        waited = back_off(isolation.strikes, self._rules, drill=isolation.drill)
        on_stored = [suspect.replace(stored=True)] * (isolation.fault == "wrong" and self._watches)
        for one in (suspect, *on_stored):
            if await self._examiner.can_examine(one, since=isolation.next_try - waited):
                await self._investigate(Investigation(trigger="probation", suspect=one))
                return

    async def _on_new_state(self, agent: str, status: AgentStatus) -> None:
        self._screen.forget(agent)
        isolation = status.isolation
        if status.state == "retired":
            await self._bus.enqueue(subjects.RETIRE, FaultyAgent(agent=agent), secrets.token_hex(8))
        elif isolation and not isolation.drill:
            marks = status.is_cut_as_wrong and not isolation.strikes and self._marks
            reason = cut_reason(agent) if marks else None
            faulty = FaultyAgent(agent=agent, since=isolation.since, review_reason=reason)
            await self._bus.enqueue(subjects.RETRACT, faulty, secrets.token_hex(8))

    async def _suspect(self, trigger: Trigger, suspects: list[Suspect]) -> None:
        agents = await tables.AGENTS.some(
            self._redis, (s.name for s in suspects if s.kind == "agent")
        )
        for suspect in suspects:
            model = agents[suspect.name].model if suspect.name in agents else None
            if suspect.kind == "endpoint" or f"endpoint:{model}" not in self._open:
                await self._investigate(Investigation(trigger=trigger, suspect=suspect))

    async def _call_for(self, checks: Iterable[SpotCheck]) -> None:
        for check in checks:
            await self._investigate(Investigation(trigger="drift", check=check))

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
    if suspect := investigation.suspect:
        follows_check = suspect.stored and suspect.kind == "endpoint"
        return FAILED_CHECK + suspect.name if follows_check else f"{suspect.kind}:{suspect.name}"
    return f"check:{investigation.check.model}" if investigation.check else investigation.trigger
