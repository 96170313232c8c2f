"""The CoDream service's handlers."""

import logging

from evomesh.bus import subjects
from evomesh.messages.agent import Dreaming, DreamResult
from evomesh.messages.learning import Graded, Teaching
from evomesh.records import Competence, Lesson, Profile
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher, read_report
from evomesh.sessions.edge_leases import LeaseRefused, Leases
from evomesh.storage import pool, store, tables
from evomesh.storage.flags import is_forgotten
from evomesh.storage.token_budget import Budget
from evomesh.structures.seat import all_pairs
from evomesh_codream.transfer import correction, crystallized, recipients
from evomesh_codream.trigger import is_worth_a_dream

log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    dispatcher = SessionDispatcher(service)
    await dispatcher.listen()
    codream = CoDream(service, dispatcher)
    service.consume(subjects.CREDITED, codream.on_graded, at_once=4)
    service.consume(subjects.DREAM, codream.on_turn_to_dream)


class CoDream:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._settings = service.settings
        self._dispatcher = dispatcher
        self._leases = Leases(service, store.DREAM_LEASES)
        self._budget = Budget(service.redis, store.DREAMS, service.settings.limits)

    async def on_graded(self, graded: Graded) -> None:
        answered = graded.answered
        await self._budget.count_answer(answered.tokens.total if graded.first else 0)
        rules = self._settings.codream
        if not graded.teaches:
            await self._teach(graded, ())
        elif not (rules.enabled and await is_worth_a_dream(graded, rules)):
            await self._teach(graded, correction(graded) if graded.commented else ())
        elif answered.path == "recall":  # no model made an attempt to reflect on
            await self._teach(graded, correction(graded))
        elif answered.spec.unhurried and await self._budget.allows():
            await self._teach(graded, correction(graded) + await self._dream(graded))
        else:
            await self._teach(graded, correction(graded))
            if not (
                await self._affordable()
                and await self._bus.offer(subjects.DREAM, graded, graded.key)
            ):
                log.info("No room or budget to dream about task %s", answered.spec.id)

    async def on_turn_to_dream(self, graded: Graded) -> None:
        if not await self._affordable():
            return
        if (await self._bus.ask(subjects.COVERED, graded, seconds=60)).covered:
            log.info("A lesson already covers task %s", graded.answered.spec.id)
        elif lessons := await self._dream(graded):
            await self._teach(graded, lessons, late=True)

    async def _affordable(self) -> bool:
        share = None if self._settings.paper else self._settings.codream.token_share
        return await self._budget.allows(share)

    async def _dream(self, graded: Graded) -> tuple[Lesson, ...]:
        spec, active = graded.answered.spec, await pool.read_active(self._redis)
        team = tuple(member for member in graded.rewards if member in active)
        if not team or await is_forgotten(self._redis, spec.id):
            return ()
        work = Dreaming(graded=graded, principles=self._settings.codream.principles)
        try:
            async with self._leases.hold(
                graded.key, self._dispatcher.lease_for(team, all_pairs(team))
            ):
                session = await self._dispatcher.run_session(team, work)
        except LeaseRefused:
            return ()
        await self._budget.charge(session.tokens)
        lessons = crystallized(graded, read_report(session, DreamResult))
        log.info("The dream about task %s left %d lessons", spec.id, len(lessons))
        await self._bus.emit(
            "dream",
            task=spec.id,
            team=list(team),
            lessons=len(lessons),
            tokens=session.tokens.total,
        )
        return lessons

    async def _teach(self, graded: Graded, lessons: tuple[Lesson, ...], late: bool = False) -> None:
        pupils: tuple[str, ...] = ()
        if lessons:
            niche = graded.answered.spec.niche
            untried = Competence(value=self._settings.teams.prior)
            agents = await tables.AGENTS.fields(self._redis)
            profiles = await tables.PROFILES.some(self._redis, agents)
            competence = {a: profiles.get(a, Profile()).niches.get(niche, untried) for a in agents}
            paper, to_everyone = self._settings.paper, self._settings.codream.to_everyone
            pupils = recipients(graded, competence, paper=paper, to_everyone=to_everyone)
        teaching = Teaching(graded=graded, lessons=lessons, recipients=pupils, late=late)
        await self._bus.enqueue(subjects.TEACH, teaching, f"{graded.key}:{late}")
