"""The CoDream service's handlers."""

import logging
from functools import partial

from evomesh.bus import subjects
from evomesh.bus.consumer import outlast_outages
from evomesh.errors import RemoteError
from evomesh.identities import TEAMS
from evomesh.messages.agent import Dreaming, DreamResult
from evomesh.messages.dreams import ClusterQuery, ProgramQuery
from evomesh.messages.learning import Graded, GradeRef, Teaching
from evomesh.messages.work import PASSING_REWARD, Team
from evomesh.records import Competence
from evomesh.runtime.follower import follow, on_grades
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher, read_report
from evomesh.sessions.edge_leases import LeaseRefused, Leases
from evomesh.storage import pool, store, tables
from evomesh.storage.token_budget import Budget
from evomesh.structures.seat import all_pairs
from evomesh_codream.backoff import read_backoff, write_backoff
from evomesh_codream.cluster_dream import ClusterDream, expected_tokens
from evomesh_codream.dreamer import Dreamer
from evomesh_codream.program_dream import dream_program
from evomesh_codream.transfer import critique, crystallized, recipients, spreads
from evomesh_codream.trigger import is_worth_a_dream
from evomesh_codream.tuning import Tuner
from evomesh_codream.versions import Replays

PROGRAM_TRIES = 3  # in one dream

log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    dispatcher = SessionDispatcher(service)
    await dispatcher.listen()
    codream = CoDream(service, dispatcher)
    await Replays(service, dispatcher, codream.budget).serve()
    if not service.settings.dormant:
        step = on_grades(service, codream.on_graded, codream.budget)
        await follow(service, step, behind=TEAMS, turns=store.DREAMS)
    await service.answer(subjects.TUNE, Tuner(service, dispatcher, codream.budget).tune)
    service.consume(subjects.DREAM, codream.on_queued_dream)


class CoDream:
    def __init__(self, service: Service, dispatcher: SessionDispatcher) -> None:
        self._service = service
        self._redis = service.redis
        self._bus = service.bus
        self._settings = service.settings
        self._dispatcher = dispatcher
        self._leases = Leases(service, store.DREAM_LEASES)
        self.budget = Budget(service.redis, store.DREAMS, service.settings.limits)

    async def on_graded(self, graded: Graded) -> bool:
        """Learns from a grade, and tells whether it has counted toward a dream."""
        answered, rules, ref = (
            graded.answered,
            self._settings.codream,
            GradeRef(grade=graded.grade, tenant=graded.answered.spec.tenant),
        )
        if not (graded.teaches and self._settings.learning) or answered.spec.is_private:
            return False
        if answered.spec.used_tools:  # a dream would read answers that may quote their results
            await self._teach(graded, critique(graded))
            return False
        is_due = rules.enabled and await is_worth_a_dream(graded, rules)
        if min(graded.rewards.values(), default=1) < PASSING_REWARD:
            await self._bus.ask(subjects.REVIEW_FAILURE, ref, seconds=60)
        if is_due or graded.commented:
            await self._teach(graded, critique(graded))
        # Memory's own answer leaves no attempt to reflect on.
        if not (is_due and answered.team):
            return False
        if await self._has_waited(graded):
            await self._dream_or_queue(graded, ref)
        return True

    async def _dream_or_queue(self, graded: Graded, ref: GradeRef) -> None:
        if graded.unhurried and await self.budget.of(ref.tenant).allows():
            await self._dream(graded)
        elif not (
            await self._affordable(graded)
            and await self._bus.offer(subjects.DREAM, ref, str(ref.grade))
        ):
            log.info("No room or budget to dream about task %s", graded.answered.spec.id)

    async def on_queued_dream(self, ref: GradeRef) -> None:
        for graded in (await self._bus.ask(subjects.GRADE, ref, seconds=30)).items:
            if not await self._affordable(graded):
                return
            if (await self._bus.ask(subjects.REVIEW_FAILURE, ref, seconds=60)).covered:
                log.info("A lesson already covers task %s", graded.answered.spec.id)
            else:
                await self._dream(graded)

    async def _has_waited(self, graded: Graded) -> bool:
        """Counts a failure toward its job's next dream, and tells whether that is due."""
        if not self._settings.rules.rations_learning:
            return True
        spec, tokens = graded.answered.spec, graded.answered.tokens.total
        if (backoff := await read_backoff(self._redis, spec)).wait:
            await write_backoff(self._redis, spec, backoff := backoff.after_failure(tokens))
        return not backoff.wait

    async def _affordable(self, graded: Graded) -> bool:
        budget = self.budget.of(graded.answered.spec.tenant)
        if not self._settings.rules.rations_learning:
            return await budget.allows()
        return await budget.allows(self._settings.codream.token_share, expected_tokens(graded))

    async def _dream(self, graded: Graded) -> None:
        active = await pool.read_active(self._redis, besides=self._settings.acting)
        if team := tuple(member for member in graded.rewards if member in active):
            dream = (
                self._dream_over_cluster
                if self._settings.rules.tries_lessons
                else self._dream_as_team
            )
            await dream(graded, team)

    async def _dream_as_team(self, graded: Graded, team: Team) -> None:
        spec = graded.answered.spec
        work = Dreaming(graded=graded, principles=self._settings.codream.principles)
        lease = self._dispatcher.lease_for(team, all_pairs(team))
        try:
            async with self._leases.hold(f"{spec.key}:{graded.grade}", lease):
                session = await self._dispatcher.run_session(team, work)
        except LeaseRefused:
            return
        await outlast_outages(lambda: self.budget.of(spec.tenant).charge(session.tokens))
        lesson = crystallized(graded, read_report(session, DreamResult))
        await self._end_dream(graded, team, lesson, session.tokens.total)

    async def _dream_over_cluster(self, graded: Graded, team: Team) -> None:
        """Tries programs first, since their trials take no tokens, and else edits the playbook."""
        spec, worst = graded.answered.spec, min(team, key=graded.rewards.__getitem__)
        backoff = await read_backoff(self._redis, spec)
        dreamer = await Dreamer.of(self._service, self._dispatcher, self.budget, spec)
        if backoff.wait or dreamer is None:
            return
        for _ in range(PROGRAM_TRIES):
            if (trial := await dream_program(dreamer, ProgramQuery(spec=spec))) is None:
                break
            if trial.passed:
                await self._announce(graded, (dreamer.agent,), 1, dreamer.tokens)
                return
        query, before = ClusterQuery(grade=graded.grade, agent=worst), dreamer.tokens
        for cluster in (await self._bus.ask(subjects.CLUSTER, query, seconds=60)).items:
            lesson = await ClusterDream(dreamer, worst).run(cluster)
            after = backoff.after_dream(dreamer.tokens - before, passed=spreads(lesson))
            await outlast_outages(partial(write_backoff, self._redis, spec, after))
            await self._end_dream(graded, (worst,), lesson, dreamer.tokens)

    async def _end_dream(
        self, graded: Graded, team: Team, lesson: Teaching | None, tokens: int
    ) -> None:
        try:
            await outlast_outages(lambda: self._teach(graded, lesson))
        except RemoteError as error:  # another try would pay for the dream again
            await self._service.record_dead_letter(subjects.TEACH.pattern, error)
            return
        await self._announce(graded, team, int(spreads(lesson)), tokens)

    async def _announce(self, graded: Graded, team: Team, count: int, tokens: int) -> None:
        spec = graded.answered.spec
        log.info("The dream about task %s left %d lessons", spec.id, count)
        await self._bus.emit(
            "dream", spec.tenant, task=spec.id, team=list(team), lessons=count, tokens=tokens
        )

    async def _teach(self, graded: Graded, lesson: Teaching | None) -> None:
        if lesson is None:
            return
        if lesson.recipients is not None:
            spec, settings = graded.answered.spec, self._settings
            record = await tables.read_record(self._redis, spec.tenant, spec.niche)
            untried = Competence(value=settings.teams.prior)
            agents = await tables.AGENTS.fields(self._redis)
            competence = {agent: record.competence.get(agent, untried) for agent in agents}
            receivers = recipients(
                graded, competence, settings.rules, to_everyone=settings.codream.to_everyone
            )
            lesson = lesson.replace(recipients=receivers)
        await self._bus.ask(subjects.TEACH, lesson, seconds=60)
