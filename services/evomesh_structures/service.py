"""The structures service's handlers."""

import contextlib
import logging
from collections.abc import Mapping
from functools import partial

from evomesh.bus import subjects
from evomesh.bus.consumer import OUTAGES, outlast_outages
from evomesh.errors import Unavailable
from evomesh.identities import TEAMS
from evomesh.messages.agent import Report, Solving
from evomesh.messages.memory import Retrieved
from evomesh.messages.monitoring import Observation
from evomesh.messages.work import Accepted, Answered, Team, Teamed, recalled_answer
from evomesh.runtime.follower import follow, on_grades
from evomesh.runtime.service import Service
from evomesh.sessions.dispatcher import SessionDispatcher
from evomesh.sessions.edge_leases import LeaseRefused, Leases
from evomesh.storage import store
from evomesh.structures.registry import ALONE
from evomesh.structures.seat import Structure
from evomesh_structures.agreement import agreements, with_backers
from evomesh_structures.briefings import Briefings
from evomesh_structures.checking import checked
from evomesh_structures.concurrency import AgentLimiter
from evomesh_structures.containment import contained
from evomesh_structures.outcome import conclude, for_new_team, observe
from evomesh_structures.reporter import SessionReporter
from evomesh_structures.selector import StructureSelector
from evomesh_structures.trace import start_of, with_trace

MAX_COLLAPSES = 10

log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    dispatcher = SessionDispatcher(service)
    await dispatcher.listen()
    selector = StructureSelector(service, dispatcher)
    runner = TaskRunner(service, dispatcher, selector, await Briefings.listening(service.bus))
    service.consume(subjects.TEAMED, runner.on_team, at_once=service.settings.capacity)
    if not service.settings.dormant:
        step = on_grades(service, selector.learn, selector.budget)
        await follow(service, step, behind=TEAMS, turns=store.LEADLEARN)


class TaskRunner:
    """Sees a team through its task."""

    def __init__(
        self,
        service: Service,
        dispatcher: SessionDispatcher,
        selector: StructureSelector,
        briefings: Briefings,
    ) -> None:
        self._briefings = briefings
        self._service = service
        self._bus = service.bus
        self._settings = service.settings
        self._dispatcher = dispatcher
        self._selector = selector
        self._leases = Leases(service, store.TEAM_LEASES)
        self._reporter = SessionReporter(service)
        self._limiter = AgentLimiter(service.settings.agent_tasks_at_once)

    async def on_team(self, task: Teamed) -> None:
        async with self._limiter.seat(task.team) as crowded:
            found = await self._briefings.for_team(task)
            if not found.wanted:
                return
            outcome: Answered | Accepted
            seen = None
            reports: Mapping[str, Report] = {}
            if found.recalled:  # memory has learned enough while the task was waiting
                outcome = recalled_answer(task, found.recalled)
            else:
                structure = ALONE
                if task.path == "team":
                    structure, tokens = await self._selector.choose(task)
                    task = task.replace(tokens=task.tokens + tokens)
                outcome, seen, reports = await self._work(task, structure, found, crowded)
        if seen and isinstance(outcome, Answered):
            outcome = await with_backers(outcome, found.guess)
            seen = seen.replace(agreements=await agreements(outcome))
        if seen:
            with contextlib.suppress(*OUTAGES):
                await self._reporter.note(seen)
        if task.spec.check and isinstance(outcome, Answered):
            outcome = await checked(self._service, task, outcome, reports, found.guess)
        if seen and isinstance(outcome, Answered):
            outcome = await outlast_outages(partial(contained, self._service, task, outcome))
        await outlast_outages(lambda: self._pass_on(outcome))

    async def _pass_on(self, outcome: Answered | Accepted) -> None:
        if isinstance(outcome, Answered):
            await self._bus.enqueue(subjects.UNASSESSED, outcome, outcome.spec.key)
        elif outcome.collapses < MAX_COLLAPSES:
            log.info("Task %s goes back for a new team", outcome.spec.id)
            await self._bus.enqueue(subjects.ACCEPTED, outcome, outcome.key)
        else:
            failed = outcome.failed("no_agents", f"{MAX_COLLAPSES} teams in a row fell apart.")
            await self._bus.enqueue(subjects.FINISHED, failed, failed.key)

    async def _work(
        self, task: Teamed, structure: Structure, found: Retrieved, crowded: Team
    ) -> tuple[Answered | Accepted, Observation | None, Mapping[str, Report]]:
        spec, started = task.spec, start_of(task, structure)
        work = Solving(
            spec=spec,
            path=task.path,
            structure=structure.name,
            memory=found.members,
            rounds=self._settings.rounds,
            plan=task.plan,
            refusals=task.refusals,
            allowance=(self._settings.limits.task_tokens - task.tokens.total) // len(task.team),
            timeout_scale=1 if task.may_move or spec.drill else None,
        )
        lease = self._dispatcher.lease_for(task.team, structure.edges(task.team))
        try:
            async with self._leases.hold(spec.key, lease.replace(started=started)):
                await self._bus.emit(
                    "started",
                    spec.tenant,
                    task=spec.id,
                    team=list(task.team),
                    structure=structure.name,
                )
                session = await self._dispatcher.run_session(task.team, work)
        except LeaseRefused:
            return for_new_team(task), None, {}
        except Unavailable:  # meta_sag is away, so the task must do with the edges that stand
            return for_new_team(task).replace(must_fit=True), None, {}
        reports, lost = session.reports, session.lost
        task = with_trace(task, started, found, reports, lost)
        log.info("Task %s: %s has ended", spec.id, structure.name)
        outcome = await conclude(task, structure.name, found, reports, lost)
        return outcome, observe(task, reports, lost, crowded), reports
