"""The teams service's handlers."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from random import Random

from evomesh.bus import subjects
from evomesh.config.timing import timing
from evomesh.errors import DaySpent, Unavailable
from evomesh.identities import MEMORY
from evomesh.messages.admin import Erasure, Receipt
from evomesh.messages.graph import Lease
from evomesh.messages.plan import Plan
from evomesh.messages.work import TEAM_SIZE, Accepted, Finished, TaskSpec, Team, Teamed
from evomesh.records import NicheRecord
from evomesh.runtime.follower import BACKSTOP_SECONDS, follow
from evomesh.runtime.service import Service
from evomesh.storage import pool, store, token_budget
from evomesh.storage.outages import read_outages
from evomesh.storage.tables import AGENT_STATUSES, AGENTS, niche_key, profiles_of
from evomesh.structures.registry import structure_named
from evomesh.task import Route
from evomesh_teams.actors import pick_actor
from evomesh_teams.eligibility import active_agents, drill_team, find_eligible
from evomesh_teams.formation import candidates_for
from evomesh_teams.load_sharing import share_out
from evomesh_teams.outages import Wait, all_down, wait_for_model
from evomesh_teams.policy.job_policy import model_tags
from evomesh_teams.policy.planning import ANY_MODEL
from evomesh_teams.records import NicheRecords
from evomesh_teams.routing import Router
from evomesh_teams.shrinkage import share_evidence
from evomesh_teams.staffing import Staff, fill_seats
from evomesh_teams.store import FormationState, TeamStore
from evomesh_teams.topology_fit import TopologyFit
from evomesh_teams.waiting_tasks import WaitingTasks
from evomesh_teams.ways import WayFinder, Ways, own_way, tuned_first, way_in_seat

ALL_ISOLATED = "Every agent is isolated; restore one with `evomesh restore AGENT`."

NO_EDGES = Lease(members=(), edges=(), expires=0)  # asked for only to hear if meta_sag is there

log = logging.getLogger(__name__)


async def start(service: Service) -> None:
    records = NicheRecords(service)
    team_store = TeamStore(service, records)
    await team_store.draws.open()
    teams = Teams(service, team_store)

    async def erase(erasure: Erasure) -> Receipt:
        await teams.waiting.erase(erasure.tasks)
        await records.erase(erasure.niches)
        return Receipt()

    for queue in (subjects.ACCEPTED, subjects.IN_TURN):
        service.consume(queue, teams.on_task, at_once=min(8, service.settings.capacity))
    if not service.settings.dormant:
        service.every(
            BACKSTOP_SECONDS, teams.release_waiting, teams.has_waiting, while_busy=timing.release
        )
    await follow(service, records.advance, behind=MEMORY)
    await service.answer(subjects.ERASE, erase, service.name)


class Teams:
    def __init__(self, service: Service, team_store: TeamStore) -> None:
        self._redis = service.redis
        self._bus = service.bus
        self._settings = service.settings
        self._store = team_store
        self._router = Router(service.settings)
        self._ways = WayFinder(service.settings, service.bus)
        self._tags = model_tags(service.settings)
        self.waiting = WaitingTasks(service.redis)
        self.has_waiting = asyncio.Event()
        # Tasks in flight count as taken, or one scout would be picked for all of them.
        self._taken: dict[str, dict[str, int]] = {}  # by agent and `niche_key`

    async def on_task(self, task: Accepted) -> None:
        pool_state = await self._store.pool_state(task.spec)
        try:
            token_budget.check_day(
                pool_state.tokens_today, self._settings.limits.of(task.spec.tenant)
            )
            outcome = await self._staff(task, pool_state)
        except DaySpent as spent:
            outcome = task.failed("limit", str(spent))
        except Unavailable:
            self._store.return_draw(task.spec)
            raise
        if isinstance(outcome, Teamed):
            await self._bus.enqueue(subjects.TEAMED, outcome, outcome.key)
            log.info("Task %s goes to %s (%s)", task.spec.id, ", ".join(outcome.team), outcome.path)
        elif isinstance(outcome, Wait):
            await self.waiting.add(outcome)
            self.has_waiting.set()
            self._store.return_draw(task.spec)
            log.info("Task %s waits for a model", task.spec.id)
        else:
            await self._bus.enqueue(subjects.FINISHED, outcome, outcome.key)

    async def release_waiting(self) -> bool:
        """Queues the tasks whose wait is over. Returns whether any were waiting."""
        if any_wait := await self.waiting.any():
            roster, statuses = await store.read_together(self._redis, AGENTS, AGENT_STATUSES)
            models = {agent.model for agent in active_agents(roster, statuses)}
            down = await read_outages(self._redis, self._settings.founders())
            await self.waiting.release(
                lambda task: self._bus.enqueue(subjects.ACCEPTED, task, task.key),
                time.time(),
                recovered=not all_down(models, down),
            )
        return any_wait

    async def _staff(self, task: Accepted, pool_state: FormationState) -> Teamed | Finished | Wait:
        models = {agent.model for agent in active_agents(pool_state.roster, pool_state.statuses)}
        seconds = 3600 * self._settings.limits.outage_hours
        if wait := wait_for_model(task, models, pool_state.outages, seconds, time.time()):
            return wait
        wrong = () if task.spec.drill else pool_state.wrong
        eligible = find_eligible(
            task, pool_state.roster, pool_state.statuses, pool_state.hosted, wrong
        )
        if not eligible.agents:
            outages = " ".join(task.outages.values())
            return task.failed("endpoint" if outages else "no_agents", outages or ALL_ISOLATED)
        if len(self._taken) > 2 * len(pool_state.roster):
            self._taken = {
                agent: self._taken[agent] for agent in self._taken.keys() & pool_state.roster
            }
        task = task.replace(must_fit=await self._is_graph_fixed(task))
        team, plan = await self._form(task, eligible.agents, pool_state)
        path: Route = "solo" if len(team) == 1 and plan.structures == ("cascade",) else "team"
        known = pool_state.records.get(task.spec.niche, NicheRecord()).competence
        profile = tuple(known[m].value if m in known else self._settings.teams.prior for m in team)
        if any(pool_state.roster[member].persona for member in team):
            task = task.replace(briefing=None)  # it holds no persona
        return Teamed(
            **dict(task),
            team=team,
            path=path,
            plan=plan,
            team_profile=profile,
            may_move=eligible.may_move,
        )

    async def _is_graph_fixed(self, task: Accepted) -> bool:
        if self._settings.topology != "adaptive":
            return True
        return task.must_fit and not await self._meta_sag_is_back()

    async def _meta_sag_is_back(self) -> bool:
        try:
            await self._bus.ask(subjects.LEASE, NO_EDGES, seconds=0.5)
        except Unavailable:
            return False
        return True

    async def _form(
        self, task: Accepted, agents: list[str], pool_state: FormationState
    ) -> tuple[Team, Plan]:
        spec, settings, acting = task.spec, self._settings, self._settings.acting
        everyone = [pool_state.roster[agent] for agent in agents]
        agents = [agent.id for agent in everyone if agent.model not in acting]
        if spec.drill:
            if task.must_fit:
                raise Unavailable("A drill waits for the meta_sag service.")
            return drill_team(spec.drill, agents), Plan(structures=("voting",))
        rng = Random(f"{settings.seed} {pool_state.draw}")
        actor = next((agent for agent in task.actors if agent in agents), None)
        wants_team = (spec.structure or settings.structure or not settings.solo) and agents
        if acting and not (actor or wants_team):
            record = pool_state.records.get(spec.niche, NicheRecord())
            actor = pick_actor(everyone, acting, record, rng)
        if actor:
            model = self._tags.get(pool_state.roster[actor].model, "gone")
            return (actor,), Plan(structures=("cascade",), models=(model,))
        ways = tuned_first(await self._ways.of(spec), task.briefing)
        plan = self._router.plan(task, agents, ways, pool_state, rng)
        if task.refused and plan.structures:  # a named structure, like the paper's, is kept
            plan = Plan(structures=("cascade",), models=plan.models[:1] or (ANY_MODEL,))
        staff = self._candidates(spec, agents, ways, pool_state)
        edges = await pool.read_edges(self._redis) if task.must_fit else None

        def form(seats: Sequence[str], structure: str) -> Team:
            fit = TopologyFit(structure_named(structure), edges)
            fits = partial(fit.can_grow, size=len(seats), agents=agents) if task.must_fit else None
            return fill_seats(seats, staff, fits, settings.teams, rng)

        seats = plan.models[: len(agents)]
        team = form(seats, plan.structures[0]) if seats else ()
        if not team or len(team) < len(seats):  # there is no plan, or the graph does not allow it
            structure = spec.structure or settings.structure or "voting"
            size = TopologyFit(structure_named(structure), edges).largest_size(agents)
            if size < min(TEAM_SIZE, len(agents)) and settings.topology == "adaptive":
                raise Unavailable(
                    "The meta_sag service is away, and no team fits the edges that stand."
                )
            team = form((ANY_MODEL,) * size, structure)
            if seats:
                plan = Plan(structures=(structure,), aids=plan.aids)
        if not task.must_fit:
            team = share_out(team, pool_state.statuses, agents, pool_state.draw)
        here = niche_key(spec.tenant, spec.niche)
        for candidate in staff.candidates:
            if candidate.id in team:
                self._taken.setdefault(candidate.id, {})[here] = candidate.seats + 1
        planned = zip_longest(team, plan.models[: len(team)])
        taken = (way_in_seat(pool_state.roster[member], seat, ways) for member, seat in planned)
        return team, plan.replace(models=tuple(taken))

    def _candidates(
        self, spec: TaskSpec, agents: list[str], ways: Ways, pool_state: FormationState
    ) -> Staff:
        roster, weights = pool_state.roster, self._settings.teams
        niche, here = spec.niche, niche_key(spec.tenant, spec.niche)
        profiles = profiles_of(agents, pool_state.records)
        candidates = candidates_for(niche, agents, profiles, weights.prior)
        for candidate in candidates:
            candidate.role = pool_state.statuses[candidate.id].role
            candidate.seats = max(candidate.tasks, self._taken.get(candidate.id, {}).get(here, 0))
        return Staff(
            share_evidence(candidates, roster, weights)
            if self._settings.rules.long_average
            else candidates,
            {agent: own_way(roster[agent], ways) for agent in agents},
            pool_state.records.get(niche, NicheRecord()).synergy,
        )
