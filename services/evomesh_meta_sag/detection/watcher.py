"""Carries out the watch: holds its spot checks, and keeps the operator told of its alerts."""

import asyncio
import logging
import secrets
import time
from collections import Counter
from weakref import WeakValueDictionary

from evomesh.api.status import Incident
from evomesh.bus import subjects
from evomesh.kinds.registry import kind_of
from evomesh.messages.learning import FaultyAgent, Graded
from evomesh.messages.monitoring import Agreement, Observation, SpotCheck, Suspect
from evomesh.messages.work import PASSING_REWARD
from evomesh.records import Agent
from evomesh.runtime.service import Service
from evomesh.storage import store, tables
from evomesh.storage.alerts import ALERTS, alert_key
from evomesh.storage.incidents import add_incident
from evomesh_meta_sag.detection.agreement import Pairing
from evomesh_meta_sag.detection.examination import Verdict, examination_test
from evomesh_meta_sag.detection.examiner import LONGEST_CHECK, LONGEST_EXAM, Examiner
from evomesh_meta_sag.detection.spot_checks import check_test, recovery_test
from evomesh_meta_sag.detection.watch import Watch

RELAPSES_TO_EXAMINE = 10  # by then another model may be able to take over

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, service: Service, examiner: Examiner) -> None:
        self._redis, self._bus = service.redis, service.bus
        self._rules, self._watches = service.settings.meta, service.settings.watches
        self._examiner, self._acting = examiner, service.settings.acting
        self.watch = Watch(self._rules, examiner.allowance)
        self._told = dict(self.watch.alerts)
        self._telling = asyncio.Lock()
        self._at_home: WeakValueDictionary[Pairing, asyncio.Lock] = WeakValueDictionary()
        self._relapses: Counter[Pairing] = Counter()

    async def resume(self) -> None:
        """Takes up the stored alerts. With watching turned off, nothing could ever end them."""
        stored = (await ALERTS.all(self._redis)).values()
        self._told = {Pairing(alert.tenant, alert.model): alert for alert in stored}
        self.watch.alerts = dict(self._told) if self._watches else {}
        await self._tell()

    async def on_session(self, session: Observation) -> list[SpotCheck]:
        if not self._watches or session.spec.drill:
            return []
        checks = self.watch.hear_session(session)
        await self._tell()
        return checks

    def on_graded(self, graded: Graded) -> list[SpotCheck]:
        """Counts a grade. It calls for a check only where no other model took part to compare."""
        work, spec = graded.answered, graded.answered.spec
        if not self._watches or spec.drill:
            return []
        rewards = {
            work.attempts[member].model: graded.own_rewards[member]
            for member in reversed(work.plan.without_controls(work.team))
            if member in graded.own_rewards and work.attempts[member].answer is not None
        }
        checks = [
            self.watch.hear_grade(
                spec,
                model,
                Agreement(
                    source="references",
                    agrees=reward >= PASSING_REWARD,
                    luck=kind_of(spec.form).luck,
                ),
            )
            for model, reward in rewards.items()
        ]
        return [check for check in checks if check and len(rewards) == 1]

    async def check(self, check: SpotCheck) -> Suspect | None:
        """Asks the model stored cases, and gives it as a suspect if it fails too many."""
        who, began = Pairing(check.tenant, check.model), time.time()
        if check.cause == "doubt" and not self._examiner.allowance.has_tokens:
            return None
        record = self.watch.record(who, began)
        is_failing = self.watch.is_failing(who)
        test = (
            recovery_test(record.accuracy)
            if is_failing
            else check_test(check, record.accuracy, self._rules)
        )
        agents, most = await self._agents(who.model), LONGEST_EXAM if is_failing else LONGEST_CHECK
        suspect = Suspect(
            kind="endpoint",
            name=who.model,
            fault="wrong",
            since=began,
            usual=record.accuracy,
            tenant=who.tenant,
            stored=True,
        )
        if is_failing and not await self._examiner.has_cases(who.tenant, stored=True):
            suspect = suspect.replace(stored=False)  # a judge's cases can only be recent ones
            if not await self._examiner.has_cases(who.tenant, stored=False):
                self.watch.alerts.pop(who, None)  # its grounds were forgotten, or rolled back
        test = await self._examiner.examine_alone(suspect, agents, test, most)
        self.watch.hear_test(who, test, began)
        await self._tell()
        if test.verdict != "faulty":
            return None
        self._relapses[who] += is_failing
        if is_failing and self._relapses[who] % RELAPSES_TO_EXAMINE:
            return None
        alert = self.watch.alerts.get(who)
        return suspect.replace(since=alert.since if alert else record.last_good(test.luck))

    async def after_examination(self, suspect: Suspect, verdict: Verdict | None) -> None:
        """Acts on a verdict. A model that it leaves at work may still be wrong for this tenant."""
        if not (self._watches and suspect.tenant) or suspect.drill or suspect.fault != "wrong":
            return
        is_model = suspect.kind == "endpoint"
        model = suspect.name if is_model else (await self._working()).get(suspect.name)
        if verdict == "faulty" and is_model:
            self.watch.was_cut(suspect.name)
        elif verdict != "faulty" and model:
            who = Pairing(suspect.tenant, model)
            async with self._at_home.setdefault(who, asyncio.Lock()):
                if not self.watch.is_failing(who):
                    of_model = suspect.replace(kind="endpoint", name=model)
                    await self._examine_at_home(who, of_model, verdict)
        await self._tell()

    async def _examine_at_home(
        self, who: Pairing, suspect: Suspect, verdict: Verdict | None
    ) -> None:
        """Lets the tenant's own cases decide for it: with controls if it can, or else alone."""
        agents, began = await self._agents(who.model), time.time()
        test = untaken = examination_test(suspect, self._rules)
        controls = await self._controls(who)
        if controls and await self._examiner.is_shared(suspect):
            test, _ = await self._examiner.examine(suspect, agents, controls, test, at_home=True)
            verdict = test.verdict
        if suspect.stored and verdict == "sound":
            self.watch.cleared(who, began)
        elif suspect.stored and verdict is None:
            test = await self._examiner.examine_alone(suspect, agents, untaken)
            self.watch.hear_test(who, test, began)
        if test.verdict == "faulty":
            alert = self.watch.failed(who, test, suspect.since, alone=verdict is None)
            await self._tell()  # first, so that no answer falls between it and the marks
            for agent in agents:
                faulty = FaultyAgent(
                    agent=agent, since=alert.since, review_reason=alert.reason, tenant=who.tenant
                )
                await self._bus.enqueue(subjects.RETRACT, faulty, secrets.token_hex(8))

    async def sweep(self, failed: SpotCheck) -> list[SpotCheck]:
        """Gives a check for each other model that is at work."""
        models = sorted({*(await self._working()).values()} - {failed.model})
        return [failed.replace(model=model, cause="sweep") for model in models]

    async def _agents(self, model: str) -> list[str]:
        return [agent for agent, its in (await self._working()).items() if its == model]

    async def _controls(self, who: Pairing) -> list[Agent]:
        others = [agent for agent, its in (await self._working()).items() if its != who.model]
        return list((await tables.AGENTS.some(self._redis, others)).values())

    async def _working(self) -> dict[str, str]:
        roster, statuses = await store.read_together(
            self._redis, tables.AGENTS, tables.AGENT_STATUSES
        )
        active = (roster[a] for a in roster if a in statuses and statuses[a].state == "active")
        return {agent.id: agent.model for agent in active if agent.model not in self._acting}

    async def _tell(self) -> None:
        """Stores the alerts that have changed, and announces them."""
        async with self._telling:
            if (alerts := dict(self.watch.alerts)) == self._told:
                return
            raised = [alert for who, alert in alerts.items() if self._told.get(who) != alert]
            ended = [who for who in self._told if who not in alerts]
            async with self._redis.pipeline() as transaction:
                ALERTS.put(transaction, {alert_key(one.tenant, one.model): one for one in raised})
                ALERTS.remove(transaction, (alert_key(*who) for who in ended))
                await transaction.execute()
            turned, self._told = alerts.keys() ^ self._told.keys(), alerts
            for who in turned:
                incident = Incident(kind="alert", **who._asdict(), ended=who in ended)
                await add_incident(self._redis, incident)
            for alert in raised:
                log.warning("%s (tenant %s)", alert.reason, alert.tenant)
                await self._bus.emit("alert", alert.tenant, model=alert.model, reason=alert.reason)
            for who in ended:
                log.info("The alert about model '%s' has ended (tenant %s)", who.model, who.tenant)
                await self._bus.emit("alert_ended", who.tenant, model=who.model)
