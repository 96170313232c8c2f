"""Competence, synergy and the paths' records in Redis."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from redis.asyncio import Redis
from redis.asyncio.client import Pipeline

from evomesh.admin.marks import Marks
from evomesh.config.settings import Settings
from evomesh.data import Data
from evomesh.messages.admin import Receipt
from evomesh.messages.learning import Graded
from evomesh.messages.work import TaskSpec
from evomesh.records import Agent, AgentStatus, Competence, Operation, PathRecord, Profile, Synergy
from evomesh.storage import pool, store, token_budget
from evomesh.storage.flags import forgotten_key
from evomesh.storage.outages import outage_key, outages_from
from evomesh.storage.tables import AGENT_STATUSES, AGENTS, PATHS, PROFILES, SYNERGIES
from evomesh_teams.competence import (
    amend_competence,
    amend_synergy,
    credit,
    read_synergy,
    update_competence,
    update_synergy,
    withdraw_competence,
)
from evomesh_teams.inheritance import inherit
from evomesh_teams.routing import amend_paths, update_paths

DRAWS_KEY = store.COMPETENCE.key("draws")


class Credited(Data):
    """What one task has been counted as."""

    first_revision: int
    revision: int
    rewards: dict[str, float]
    reward: float
    recall_reward: float | None


@dataclass(frozen=True)
class PoolState:
    roster: Mapping[str, Agent]
    statuses: Mapping[str, AgentStatus]
    profiles: Mapping[str, Profile]
    hosted: set[str]
    paths: PathRecord
    tokens_today: list[str | None]
    draw: int
    forgotten: bool
    outages: Mapping[str, str]


class TeamStore:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._settings = settings
        self.marks = Marks(store.COMPETENCE, "credited", Credited, settings.retention.mark_seconds)

    async def pool_state(self, spec: TaskSpec) -> PoolState:
        """All that the choice of an anchor and a path needs, in one round trip."""
        reads = self._redis.pipeline()
        for table in (AGENTS, AGENT_STATUSES, PROFILES):
            reads.hgetall(table.key)
        reads.zrangebyscore(pool.HOSTED_KEY, time.time(), "+inf")
        reads.hget(PATHS.key, spec.niche)
        reads.mget(forgotten_key(spec.id), *token_budget.day_keys())
        models = self._settings.founders()
        reads.mget(map(outage_key, models))
        reads.incr(DRAWS_KEY)
        (
            roster,
            statuses,
            profiles,
            hosted,
            paths,
            (forgotten, *tokens),
            outages,
            draw,
        ) = await reads.execute()
        return PoolState(
            roster=AGENTS.rows(roster),
            statuses=AGENT_STATUSES.rows(statuses),
            profiles=PROFILES.rows(profiles),
            hosted=set(hosted),
            paths=PATHS.parse(paths) if paths else PathRecord(),
            tokens_today=tokens,
            draw=draw,
            forgotten=bool(forgotten),
            outages=outages_from(models, outages),
        )

    async def return_draw(self) -> None:
        """For a task that has to wait, so that a seeded run draws the same however long it does."""
        await self._redis.decr(DRAWS_KEY)

    async def synergy_with(
        self, anchor: str, agents: Sequence[str], niche: str
    ) -> dict[str, float]:
        pairs = {_pair(anchor, agent, niche): agent for agent in agents}
        known = await SYNERGIES.some(self._redis, pairs)
        return {pairs[pair]: read_synergy(known[pair], self._settings.teams) for pair in known}

    async def learn(self, graded: Graded) -> bool:
        """A task counts once, and a later grade amends that count. True for its first grade."""
        spec, rewards = graded.answered.spec, credit(graded, self._settings.preset)

        async def change(transaction: Pipeline) -> bool:
            mark = await self.marks.read(transaction, spec.key)
            earlier = mark.value
            first = earlier.first_revision if earlier else graded.revision
            if earlier.revision >= graded.revision if earlier else not graded.counts:
                return graded.revision == first
            counted = earlier.rewards if earlier else {}
            profiles = await self._credit(transaction, spec, rewards, counted)
            synergies = await self._synergies(transaction, graded, list(rewards), earlier)
            paths = await self._paths(transaction, graded, earlier)
            store.begin_writes(transaction)
            credited = Credited(
                first_revision=first,
                revision=graded.revision,
                rewards=rewards,
                reward=graded.reward,
                recall_reward=graded.recall_reward,
            )
            mark.write(transaction, credited)
            PROFILES.put(transaction, profiles)
            SYNERGIES.put(transaction, synergies)
            PATHS.put(transaction, paths)
            return earlier is None

        return await store.transact(self._redis, change, self.marks.history_key, PROFILES.key)

    async def hand_down(self, operation: Operation) -> Receipt:
        async def change(transaction: Pipeline) -> None:
            own = await PROFILES.get(transaction, operation.agent) or Profile()
            other = await PROFILES.get(transaction, operation.other or "") or Profile()
            store.begin_writes(transaction)
            PROFILES.put(
                transaction, {operation.agent: inherit(operation, own, other, time.time())}
            )

        await store.transact(self._redis, change, PROFILES.key)
        return Receipt()

    async def _credit(
        self, redis: Redis, spec: TaskSpec, rewards: dict[str, float], counted: dict[str, float]
    ) -> dict[str, Profile]:
        rules, preset = self._settings.teams, self._settings.preset
        profiles = await PROFILES.some(redis, counted | rewards)
        for agent in counted | rewards:
            profile = profiles.get(agent, Profile())
            if spec.submitted < profile.remodelled:
                continue
            old = profile.niches.get(spec.niche, Competence(value=rules.prior))
            if agent not in counted:
                new = update_competence(old, rewards[agent], rules, preset)
            elif agent in rewards:
                new = amend_competence(old, rewards[agent] - counted[agent], rules, preset)
            else:
                new = withdraw_competence(old, counted[agent], rules, preset)
            profiles[agent] = profile.replace(niches=profile.niches | {spec.niche: new})
        return profiles

    async def _synergies(
        self, redis: Redis, graded: Graded, team: list[str], earlier: Credited | None
    ) -> dict[str, Synergy]:
        rules, niche = self._settings.teams, graded.answered.spec.niche
        members = earlier.rewards if earlier else team
        pairs = [_pair(one, other, niche) for one, other in combinations(members, 2)]
        known = await SYNERGIES.some(redis, pairs)
        if earlier:
            return {
                p: amend_synergy(known[p], graded.reward - earlier.reward, rules) for p in known
            }
        untried = Synergy(value=rules.prior)
        return {p: update_synergy(known.get(p, untried), graded.reward, rules) for p in pairs}

    async def _paths(
        self, redis: Redis, graded: Graded, earlier: Credited | None
    ) -> dict[str, PathRecord]:
        spec = graded.answered.spec
        if spec.form.kind != "choice":
            return {}
        record = await PATHS.get(redis, spec.niche) or PathRecord()
        if earlier:
            return {spec.niche: amend_paths(record, graded, earlier.reward, earlier.recall_reward)}
        return {spec.niche: update_paths(record, graded, self._settings.paths)}


def _pair(one: str, other: str, niche: str) -> str:
    return ":".join((*sorted((one, other)), niche))
